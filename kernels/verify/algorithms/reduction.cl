// A strided sum in each work item, then a tree in local memory.
kernel void reduce(global const float *values, uint count, global float *sums)
{
    local float partial[GROUP];
    uint lane = get_local_id(0);
    float sum = 0;
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        sum += values[i];
    partial[lane] = sum;
    for (uint width = GROUP / 2; width; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < width)
            partial[lane] += partial[lane + width];
    }
    if (lane == 0)
        sums[get_group_id(0)] = partial[0];
}
