// The merge sort of merge_sort.cl for a GPU, with the same result. Work groups of ITEMS hold TILE keys in local memory.
// There a key finds its own place: its rank in its run, plus the number of keys in the other run that go before it.

#include "merge_path.cl"

#define KEYS_PER_ITEM (TILE / ITEMS)

// How many of the `length` sorted keys, fewer than 2 × `step`, go before `key`. Equal ones do if theirs is the left run.
uint keys_before(local const ulong *keys, uint length, uint step, ulong key, bool are_left)
{
    ulong limit = key + are_left;  // keys have 63 bits
    uint found = 0;
    for (; step; step /= 2)
        if (found + step <= length && keys[found + step - 1] < limit)
            found += step;
    return found;
}

// Sorts each TILE keys, in place.
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void sort_tiles(global ulong *keys, global uint *order, uint count)
{
    local ulong tile[TILE];
    uint start = get_group_id(0) * TILE, places[KEYS_PER_ITEM], bodies[KEYS_PER_ITEM];
    ulong own[KEYS_PER_ITEM];
    #pragma unroll
    for (int i = 0; i < KEYS_PER_ITEM; i++) {
        places[i] = i * ITEMS + get_local_id(0);
        own[i] = start + places[i] < count ? keys[start + places[i]] : 1UL << 63;
        bodies[i] = start + places[i] < count ? order[start + places[i]] : 0;
    }
    for (uint run = 1; run < TILE; run *= 2) {
        #pragma unroll
        for (int i = 0; i < KEYS_PER_ITEM; i++)
            tile[places[i]] = own[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int i = 0; i < KEYS_PER_ITEM; i++) {
            local const ulong *other = tile + ((places[i] & ~(run - 1)) ^ run);
            places[i] = (places[i] & ~run) + keys_before(other, run, run, own[i], places[i] & run);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    #pragma unroll
    for (int i = 0; i < KEYS_PER_ITEM; i++)
        if (start + places[i] < count) {
            keys[start + places[i]] = own[i];
            order[start + places[i]] = bodies[i];
        }
}

// Sorted runs of `run` keys, a multiple of TILE, become runs twice as long. A work group writes TILE of the outputs.
kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1)))
void merge(global const ulong *restrict keys, global const uint *restrict order, global ulong *restrict merged_keys,
           global uint *restrict merged_order, uint count, uint run)
{
    local ulong tile[TILE];
    local uint from_left[2];  // of the outputs before this group's, and of those up to their end
    uint lane = get_local_id(0), out = get_group_id(0) * TILE, length = min((uint)TILE, count - out);
    uint start = out & ~(2 * run - 1), middle = min(start + run, count), end = min(middle + run, count);
    if (lane < 2)
        from_left[lane] = merge_path(keys, start, middle, end, out - start + lane * length);
    barrier(CLK_LOCAL_MEM_FENCE);

    uint left = start + from_left[0], lefts = from_left[1] - from_left[0];
    uint right = middle + (out - start) - from_left[0], bodies[KEYS_PER_ITEM];
    #pragma unroll
    for (int i = 0; i < KEYS_PER_ITEM; i++) {
        uint place = i * ITEMS + lane, source = place < lefts ? left + place : right + (place - lefts);
        if (place < length) {
            tile[place] = keys[source];
            bodies[i] = order[source];
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (int i = 0; i < KEYS_PER_ITEM; i++) {
        uint place = i * ITEMS + lane;
        if (place < length) {
            bool is_right = place >= lefts;
            uint others = keys_before(tile + (is_right ? 0 : lefts), is_right ? lefts : length - lefts, TILE, tile[place], is_right);
            uint target = out + (is_right ? place - lefts : place) + others;
            merged_keys[target] = tile[place];
            merged_order[target] = bodies[i];
        }
    }
}
