kernel void contend(global const uint *values, global uint *totals, global uint *tickets)
{
    local uint group_total;
    uint value = values[get_global_id(0)];
    if (get_local_id(0) == 0)
        group_total = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&group_total, value);
    atomic_max(totals + 1, value);
    atomic_min(totals + 2, value);
    atomic_xor(totals + 3, value);
    tickets[get_global_id(0)] = atomic_inc(totals + 4);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        uint seen = totals[0], before;
        while ((before = atomic_cmpxchg(totals, seen, seen + group_total)) != seen)
            seen = before;
    }
}
