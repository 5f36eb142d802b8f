// Votes and reductions across a work group of 32, which is one warp on NVIDIA's GPUs.

#include "real.cl"

#if PTX
#include "ptx.cl"
#endif

#define LANES 32
#define INLINE __attribute__((always_inline))

typedef enum { SUM, MAXIMUM } Reduction;
typedef real Column[LANES + 1];  // each item's value, and then the result. The odd length avoids bank conflicts

// Returns three ballots, with one bit for each work item. It is also a barrier.
uint3 votes(bool a, bool b, bool c, local uchar *ballots)
{
#if PTX
    sync_warp();
    return (uint3)(ballot(a), ballot(b), ballot(c));
#else
    ballots[get_local_id(0)] = a | b << 1 | c << 2;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint3 all = 0;
    for (int word = 0; word < LANES / 4; word++) {
        uchar4 four = vload4(word, ballots);
        uint packed = four.x | four.y << 8 | four.z << 16 | four.w << 24;
        // The product gathers the lowest bit of each byte into bits 24 to 27.
        all |= ((((uint3)packed >> (uint3)(0, 1, 2)) & 0x01010101u) * 0x01020408u >> 24) << (uint)(4 * word);
    }
    return all;
#endif
}

// Replaces each of an item's `count` values, at most LANES, with the sum or the maximum over all items.
INLINE void reduce(real *values, int count, Reduction reduction, local Column *columns)
{
    uint lane = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (int i = 0; i < count; i++)
        columns[i][lane] = values[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < count) {
        real result = columns[lane][0];
        for (int other = 1; other < LANES; other++)
            result = reduction == SUM ? result + columns[lane][other] : max(result, columns[lane][other]);
        columns[lane][LANES] = result;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (int i = 0; i < count; i++)
        values[i] = columns[i][LANES];
    barrier(CLK_LOCAL_MEM_FENCE);
}
