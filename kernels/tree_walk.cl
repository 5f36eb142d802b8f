// Walks the tree on a GPU: the acceleration of every body and, if POTENTIAL is 1, its potential in w.
//
// A work group of 32 takes a group of up to GROUP neighbouring targets, and takes another when it is done.
// Each item pops one node and tests both children, so the walk does not diverge. Accepted children queue in
// local memory, and 32 at a time pull on every target, as in all-pairs gravity. Places in the stack and the
// queue come from counting votes, never from a race, so sums are in the same order every time.

#include "rsqrt.cl"
#include "tree.cl"

#define LANES 32
#define TARGETS (GROUP / LANES)
#define QUEUE (4 * LANES)

// A bit for each item that says yes, to each of two questions. It is a barrier too.
uint2 votes(bool a, bool b, local uchar *ballots)
{
#if PTX
    sync_warp();
    return (uint2)(ballot(a), ballot(b));
#else
    ballots[get_local_id(0)] = a | b << 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint2 all = 0;
    for (int word = 0; word < LANES / 4; word++) {
        uchar4 four = vload4(word, ballots);
        uint packed = four.x | four.y << 8 | four.z << 16 | four.w << 24;
        // The product gathers the lowest bit of each byte into bits 24 to 27.
        all |= (((uint2)(packed, packed >> 1) & 0x01010101u) * 0x01020408u >> 24) << (uint)(4 * word);
    }
    return all;
#endif
}

kernel __attribute__((reqd_work_group_size(LANES, 1, 1)))
void walk(global const real4 *restrict sorted, global const Extent *restrict pyramid,
          global const real4 *restrict sources, global const real *restrict reaches,
          global const uint *restrict links, global const uint2 *restrict groups, global uint *counters,
          global const uint *restrict order, global real4 *restrict accelerations, uint count,
          real softening_squared, uint slice, uint slices)
{
    local uint stack[STACK], taken;
    local real4 queue[QUEUE];
    local uchar ballots[LANES];
    uint lane = get_local_id(0), before = (1u << lane) - 1, end = end_of_slice(counters[0], slice, slices);

    while (true) {
        if (lane == 0) {
            taken = take_group(counters, slice);
            stack[0] = count - 1;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (taken >= end)
            return;
        uint2 group = groups[taken];
        Extent box = of_range(sorted, pyramid, count, group.x, group.y);
        real3 position[TARGETS];
        real4 total[TARGETS];
        #pragma unroll
        for (int t = 0; t < TARGETS; t++) {
            position[t] = sorted[min(group.x + t * LANES + lane, group.y - 1)].xyz;
            total[t] = 0;
        }

        uint top = 1, head = 0, tail = 0;
        while (top || head < tail) {
            uint batch = tail - head < 2 * LANES ? batch_for(top, STACK, LANES) : 0;
            bool active = lane < batch;
            top -= batch;
            uint node = active ? 2 * stack[top + lane] : 0;
            real4 left = sources[node], right = sources[node + 1];
            uint2 link = vload2(0, links + node);
            bool opens_left = active & must_open(left, reaches[node], box);
            bool opens_right = active & must_open(right, reaches[node + 1], box);
            uint2 opened = votes(opens_left, opens_right, ballots);
            uint pushed = popcount(opened.x & before) + popcount(opened.y & before);
            uint queued = tail + 2 * lane - pushed;
            if (opens_left)
                stack[top + pushed++] = link.x;
            else if (active)
                queue[queued++ % QUEUE] = left;
            if (opens_right)
                stack[top + pushed] = link.y;
            else if (active)
                queue[queued % QUEUE] = right;
            pushed = popcount(opened.x) + popcount(opened.y);
            top += pushed;
            tail += 2 * batch - pushed;
            if (!top && tail + lane < head + LANES)
                queue[(tail + lane) % QUEUE] = 0;
            barrier(CLK_LOCAL_MEM_FENCE);

            if (tail - head >= LANES || !top) {
                local const real4 *tile = queue + head % QUEUE;
                head += LANES;
                #pragma unroll
                for (int t = 0; t < TARGETS; t++) {
                    if (group.x + t * LANES >= group.y)
                        break;
                    real4 sum = 0;
                    #pragma unroll 16
                    for (int s = 0; s < LANES; s++) {
                        real4 source = tile[s];
                        real3 d = source.xyz - position[t];
                        real square = d.x * d.x + (d.y * d.y + (d.z * d.z + softening_squared));
                        real inverse = RSQRT(square);
                        sum.xyz += d * ((inverse * inverse) * (inverse * source.w));
                        if (POTENTIAL && square > softening_squared)
                            sum.w -= inverse * source.w;
                    }
                    total[t] += sum;
                }
            }
        }

        #pragma unroll
        for (int t = 0; t < TARGETS; t++)
            if (group.x + t * LANES + lane < group.y)
                accelerations[order[group.x + t * LANES + lane]] = total[t];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
