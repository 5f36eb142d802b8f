// All-pairs gravity for any GPU: the acceleration of every body, from `bodies` (x, y, z, mass; G = 1).
//
// A work item holds TARGETS bodies in registers. Its group stages GROUP sources at a time in local
// memory, so one local read feeds TARGETS interactions. The second dimension splits the sources, which
// fills the chip when bodies are few; `gather` adds the parts in a fixed order, so results repeat.
// `count` is padded with massless bodies to a multiple of GROUP * TARGETS.
//
// A launch takes one slice of the sources, and goes on from the totals that the slice before it left.

#include "rsqrt.cl"

uint divide_up(uint dividend, uint divisor)
{
    return (dividend + divisor - 1) / divisor;
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void accelerate(global const real4 *restrict bodies, global real4 *restrict parts,
                uint count, real softening_squared, uint slice, uint slices)
{
    local real4 tile[GROUP];
    uint lane = get_local_id(0), first = get_group_id(0) * GROUP * TARGETS + lane;
    uint part = get_global_id(1);
    real3 position[TARGETS], total[TARGETS];
    #pragma unroll
    for (int t = 0; t < TARGETS; t++) {
        position[t] = bodies[first + t * GROUP].xyz;
        total[t] = 0;
        if (slice > 0)
            total[t] = parts[(size_t)part * count + first + t * GROUP].xyz;
    }

    uint stride = get_global_size(1) * GROUP;
    uint slice_size = divide_up(divide_up(count, stride), slices) * stride;
    uint end = min((slice + 1) * slice_size, count);
    for (uint start = slice * slice_size + part * GROUP; start < end; start += stride) {
        tile[lane] = bodies[start + lane];
        barrier(CLK_LOCAL_MEM_FENCE);
        real3 sum[TARGETS];  // restarting each tile keeps the rounding error small
        #pragma unroll
        for (int t = 0; t < TARGETS; t++)
            sum[t] = 0;
        #pragma unroll 16
        for (int s = 0; s < GROUP; s++) {
            real4 source = tile[s];
            #pragma unroll
            for (int t = 0; t < TARGETS; t++) {
                real3 d = source.xyz - position[t];
                real inverse = RSQRT(d.x * d.x + (d.y * d.y + (d.z * d.z + softening_squared)));
                sum[t] += d * ((inverse * inverse) * (inverse * source.w));
            }
        }
        #pragma unroll
        for (int t = 0; t < TARGETS; t++)
            total[t] += sum[t];
        barrier(CLK_LOCAL_MEM_FENCE);
    }

    #pragma unroll
    for (int t = 0; t < TARGETS; t++)
        parts[(size_t)part * count + first + t * GROUP] = (real4)(total[t], 0);
}

kernel void gather(global const real4 *restrict parts, global real4 *restrict accelerations, uint part_count)
{
    real4 total = 0;
    for (uint part = 0; part < part_count; part++)
        total += parts[part * get_global_size(0) + get_global_id(0)];
    accelerations[get_global_id(0)] = total;
}
