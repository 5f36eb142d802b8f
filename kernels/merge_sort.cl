// One pass of a stable merge sort on a CPU: sorted runs of `run` keys, a power of two, become runs twice as long.
//
// A work item writes CHUNK neighbouring outputs. A binary search finds how many of those before its first
// come from each run ("merge path"), so items share nothing: no local memory, barrier or atomic.

#include "merge_path.cl"

kernel void merge(global const ulong *restrict keys, global const uint *restrict order,
                  global ulong *restrict merged_keys, global uint *restrict merged_order, uint count, uint run)
{
    uint out = get_global_id(0) * CHUNK, stop = min(out + CHUNK, count);
    while (out < stop) {
        uint start = out & ~(2 * run - 1), middle = min(start + run, count), end = min(middle + run, count);
        uint lefts = merge_path(keys, start, middle, end, out - start);
        uint left = start + lefts, right = middle + (out - start) - lefts;
        for (uint last = min(stop, end); out < last; out++) {
            ulong on_left = keys[min(left, end - 1)], on_right = keys[min(right, end - 1)];
            bool takes_left = (right >= end) | ((left < middle) & (on_left <= on_right));
            merged_keys[out] = takes_left ? on_left : on_right;
            merged_order[out] = order[takes_left ? left : right];
            left += takes_left;
            right += !takes_left;
        }
    }
}
