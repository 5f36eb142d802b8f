kernel void reverse_groups(global uint *values)
{
    size_t first = get_group_id(0) * get_local_size(0);
    uint opposite = values[first + get_local_size(0) - 1 - get_local_id(0)];
    barrier(CLK_GLOBAL_MEM_FENCE);
    values[get_global_id(0)] = opposite;
}
