// All-pairs gravity for NVIDIA GPUs, computing each pair once: 17 instructions for two interactions,
// against 13 for one. `bodies` are (x, y, z, mass) with G = 1, and softening must not be zero.
//
// Bodies form a ring of blocks. A warp holds one block in registers, TARGETS bodies a lane, and meets
// the half of the ring that lies ahead, 32 sources at a time. Each lane takes another source in each of
// 32 turns, and the source's own sum travels from lane to lane with it. The second dimension splits the
// half ring. Sums meet in 64-bit fixed point, where the order of the atomic additions changes nothing.
// `count` is padded with massless bodies to a multiple of BLOCK. A launch takes one slice of the ring
// as its home blocks.

#include "ptx.cl"

#define BLOCK (32 * TARGETS)

void deposit(global long *totals, uint count, uint body, float3 value, float scale)
{
    add_atomically(totals + body, convert_long_rte(value.x * scale));
    add_atomically(totals + count + body, convert_long_rte(value.y * scale));
    add_atomically(totals + 2 * count + body, convert_long_rte(value.z * scale));
}

kernel __attribute__((reqd_work_group_size(32, 1, 1)))
void accelerate(global const float4 *restrict bodies, global long *restrict totals,
                uint count, float softening_squared, float scale, uint slice, uint slices)
{
    local float4 tile[64];  // twice over, so that a turn's address needs no wrapping
    uint lane = get_local_id(0), next_lane = (lane + 1) % 32;
    uint home = (slice * get_num_groups(0) + get_group_id(0)) * BLOCK;
    if (home >= count)
        return;
    float4 target[TARGETS];
    float3 sum[TARGETS];
    #pragma unroll
    for (int t = 0; t < TARGETS; t++) {
        target[t] = bodies[home + t * 32 + lane];
        sum[t] = 0;
    }

    // Pairs within the home block, and with the block just opposite, are met from both sides.
    uint blocks = count / BLOCK, tiles = (blocks / 2 + 1) * TARGETS, mutual_end = (blocks + 1) / 2 * TARGETS;
    for (uint number = get_global_id(1); number < tiles; number += get_global_size(1)) {
        uint index = home + number * 32 + lane;
        index -= index < count ? 0 : count;
        sync_warp();
        tile[lane] = tile[lane + 32] = bodies[index];
        sync_warp();
        float3 reaction = 0;
        #pragma unroll 2
        for (int turn = 0; turn < 32; turn++) {
            float4 source = tile[lane + turn];
            #pragma unroll
            for (int t = 0; t < TARGETS; t++) {
                float3 d = source.xyz - target[t].xyz;
                float inverse = rsqrt_flushed(fma(d.x, d.x, fma(d.y, d.y, fma(d.z, d.z, softening_squared))));
                float cube = inverse * inverse * inverse;
                sum[t] = fma(d, (float3)(cube * source.w), sum[t]);
                reaction = fma(d, (float3)(cube * target[t].w), reaction);
            }
            reaction.x = from_lane(reaction.x, next_lane);
            reaction.y = from_lane(reaction.y, next_lane);
            reaction.z = from_lane(reaction.z, next_lane);
        }
        if (number >= TARGETS && number < mutual_end)
            deposit(totals, count, index, -reaction, scale);
    }

    #pragma unroll
    for (int t = 0; t < TARGETS; t++)
        deposit(totals, count, home + t * 32 + lane, sum[t], scale);
}

// Back to floating point, leaving the totals at zero for the next step.
kernel void gather(global long *restrict totals, global float4 *restrict accelerations, float scale)
{
    uint body = get_global_id(0), count = get_global_size(0);
    global long *x = totals + body, *y = x + count, *z = y + count;
    accelerations[body] = (float4)((float)*x, (float)*y, (float)*z, 0) / scale;
    *x = *y = *z = 0;
}
