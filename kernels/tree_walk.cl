// Walks the tree on a GPU: the acceleration of every body and, if POTENTIAL is 1, its potential in w.
//
// A work group of 32 takes a group of up to GROUP neighbouring targets, and takes another when it is done.
// Each item pops one node and tests both children, so the walk does not diverge. A distant child joins the item's
// share of an expansion about the group's middle. Other accepted children queue in local memory, and 32 at a time
// pull on every target, as in all-pairs gravity. Places in the stack and the queue come from counting votes, never
// from a race, so sums are in the same order every time.

#include "expansion.cl"
#include "rsqrt.cl"
#include "tree.cl"

#define LANES 32
#define TARGETS (GROUP / LANES)
#define QUEUE (4 * LANES)

// Returns four ballots, with one bit for each work item. It is also a barrier.
uint4 votes(bool a, bool b, bool c, bool d, local uchar *ballots)
{
#if PTX
    sync_warp();
    return (uint4)(ballot(a), ballot(b), ballot(c), ballot(d));
#else
    ballots[get_local_id(0)] = a | b << 1 | c << 2 | d << 3;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint4 all = 0;
    for (int word = 0; word < LANES / 4; word++) {
        uchar4 four = vload4(word, ballots);
        uint packed = four.x | four.y << 8 | four.z << 16 | four.w << 24;
        // The product gathers the lowest bit of each byte into bits 24 to 27.
        all |= ((((uint4)packed >> (uint4)(0, 1, 2, 3)) & 0x01010101u) * 0x01020408u >> 24) << (uint)(4 * word);
    }
    return all;
#endif
}

// Gives every item the sums of all items' terms.
void reduce_terms(real *terms, local real (*shares)[LANES + 1])
{
    uint lane = get_local_id(0);
    #pragma unroll
    for (int term = 0; term < TERMS; term++)
        shares[term][lane] = terms[term];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < TERMS) {
        real sum = 0;
        for (int other = 0; other < LANES; other++)
            sum += shares[lane][other];
        shares[lane][LANES] = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (int term = 0; term < TERMS; term++)
        terms[term] = shares[term][LANES];
}

kernel __attribute__((reqd_work_group_size(LANES, 1, 1)))
void walk(global const real4 *restrict sorted, global const Extent *restrict pyramid,
          global const real4 *restrict sources, global const real2 *restrict radii,
          global const uint *restrict links, global const uint2 *restrict groups, global uint *counters,
          global const Part *restrict parts, global const uint *restrict order, global real4 *restrict accelerations,
          uint count, real softening_squared, real tolerance, uint slice, uint slices)
{
    local uint stack[STACK], taken;
    local real4 queue[QUEUE];
    local real shares[TERMS][LANES + 1];  // the spare column keeps rows in different banks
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
        Extent box = range_extent(sorted, pyramid, count, group.x, group.y);
        real error = tolerance * typical_acceleration(box, parts), strictness = strictness_for(error);
        Expansion far = expansion_about(box.low.xyz, box.high.xyz, tolerance, error);
        real3 position[TARGETS];
        real4 total[TARGETS];
        #pragma unroll
        for (int t = 0; t < TARGETS; t++) {
            position[t] = sorted[min(group.x + t * LANES + lane, group.y - 1)].xyz;
            total[t] = 0;
        }

        uint top = 1, head = 0, tail = 0;
        while (top || head < tail) {
            uint batch = tail - head < 2 * LANES ? batch_size(top, STACK, LANES) : 0;
            bool active = lane < batch;
            top -= batch;
            uint node = active ? 2 * stack[top + lane] : 0;
            real4 left = sources[node], right = sources[node + 1];
            uint2 link = vload2(0, links + node);
            bool opens_left = active & must_open(left, radii[node], box, strictness, softening_squared);
            bool opens_right = active & must_open(right, radii[node + 1], box, strictness, softening_squared);
            bool queues_left = active & !opens_left, queues_right = active & !opens_right;
            if (!POTENTIAL) {
                queues_left &= !absorb(&far, left, queues_left, softening_squared);
                queues_right &= !absorb(&far, right, queues_right, softening_squared);
            }
            uint4 all = votes(opens_left, opens_right, queues_left, queues_right, ballots);
            uint pushed = top + popcount(all.x & before) + popcount(all.y & before);
            uint queued = tail + popcount(all.z & before) + popcount(all.w & before);
            if (opens_left)
                stack[pushed++] = link.x;
            if (opens_right)
                stack[pushed] = link.y;
            if (queues_left)
                queue[queued++ % QUEUE] = left;
            if (queues_right)
                queue[queued % QUEUE] = right;
            top += popcount(all.x) + popcount(all.y);
            tail += popcount(all.z) + popcount(all.w);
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

        reduce_terms(far.terms, shares);
        #pragma unroll
        for (int t = 0; t < TARGETS; t++)
            if (group.x + t * LANES + lane < group.y)
                accelerations[order[group.x + t * LANES + lane]] =
                    total[t] + (real4)(evaluate_expansion(&far, position[t]), 0);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
