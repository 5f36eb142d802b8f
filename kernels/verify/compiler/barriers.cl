// Barriers in a loop whose length differs by group, under a condition, and over global memory.
kernel void pass_around(global uint *values, global uint *scratch)
{
    local uint ring[GROUP];
    uint lane = get_local_id(0), group = get_group_id(0), value = values[get_global_id(0)];
    for (uint turn = 0; turn <= group % 5; turn++) {
        ring[lane] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        value = value * 3 + ring[(lane + 1) % GROUP];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (group % 2) {
        scratch[get_global_id(0)] = value;
        barrier(CLK_GLOBAL_MEM_FENCE);
        value = scratch[group * GROUP + GROUP - 1 - lane];
    }
    values[get_global_id(0)] = value;
}
