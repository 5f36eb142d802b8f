// The Haar wavelet transform, by halved sums and differences. Each group takes two samples a work item down to one
// mean. A level's n differences go to coefficients[n] onwards, so the coarsest come first.
kernel void haar(global const float *samples, global float *coefficients, global float *means)
{
    local float own[2 * GROUP];
    uint lane = get_local_id(0), group = get_group_id(0);
    vstore2(vload2(get_global_id(0), samples), lane, own);
    for (uint width = get_local_size(0); width; width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        float2 pair = vload2(lane, own);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < width) {
            own[lane] = 0.5f * (pair.x + pair.y);
            coefficients[(get_num_groups(0) + group) * width + lane] = 0.5f * (pair.x - pair.y);
        }
    }
    if (lane == 0)
        means[group] = own[0];
}
