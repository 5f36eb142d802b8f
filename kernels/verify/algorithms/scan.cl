// An exclusive prefix sum within each group, by doubling; `totals` gets each group's sum.
kernel void scan_groups(global uint *values, uint count, global uint *totals)
{
    local uint sums[GROUP];
    uint lane = get_local_id(0), i = get_global_id(0), own = i < count ? values[i] : 0;
    sums[lane] = own;
    for (uint reach = 1; reach < GROUP; reach *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint behind = lane >= reach ? sums[lane - reach] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[lane] += behind;
    }
    if (i < count)
        values[i] = sums[lane] - own;
    if (lane == GROUP - 1)
        totals[get_group_id(0)] = sums[lane];
}

kernel void add_offsets(global uint *values, uint count, global const uint *offsets)
{
    if (get_global_id(0) < count)
        values[get_global_id(0)] += offsets[get_group_id(0)];
}
