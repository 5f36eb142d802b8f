// Batcher's bitonic sort. A work item orders one pair of keys that lie `stride` apart, within runs of `run` keys
// that rise and fall in turn.
uint lower_of_pair(uint pair, uint stride)
{
    return 2 * pair - (pair & (stride - 1));
}

// One stride that is too long for a group.
kernel void merge_across_groups(global uint *keys, uint run, uint stride)
{
    uint low = lower_of_pair(get_global_id(0), stride), a = keys[low], b = keys[low + stride];
    bool falls = low & run;
    keys[low] = falls ? max(a, b) : min(a, b);
    keys[low + stride] = falls ? min(a, b) : max(a, b);
}

// All the remaining strides, in local memory.
kernel void merge_within_groups(global uint *keys, uint run)
{
    local uint own[2 * GROUP];
    uint lane = get_local_id(0), first = get_group_id(0) * 2 * GROUP;
    own[lane] = keys[first + lane];
    own[lane + GROUP] = keys[first + lane + GROUP];
    for (uint stride = min(run / 2, (uint)GROUP); stride; stride /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        uint low = lower_of_pair(lane, stride), a = own[low], b = own[low + stride];
        bool falls = (first + low) & run;
        if ((a > b) != falls) {
            own[low] = b;
            own[low + stride] = a;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    keys[first + lane] = own[lane];
    keys[first + lane + GROUP] = own[lane + GROUP];
}
