// All-pairs gravity for CPUs: the acceleration of every body, from `bodies` (x, y, z, mass; G = 1).
//
// A work item holds WIDTH targets in vectors and broadcasts one source at a time, so the inner loop is
// pure SIMD with no shuffle or barrier. `count` is padded with massless bodies to a multiple of WIDTH.

#include "real.cl"

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define LOAD JOIN(vload, WIDTH)
#define STORE JOIN(vstore, WIDTH)
typedef JOIN(REAL, WIDTH) reals;

#ifndef __has_builtin
#define __has_builtin(name) 0
#endif

// OpenCL's rsqrt, native or not, is a square root and a division on PoCL: most of the loop's time.
#if !DOUBLE && WIDTH == 16 && defined(__AVX512F__) && __has_builtin(__builtin_ia32_rsqrt14ps512_mask)
#define ESTIMATE(q) __builtin_ia32_rsqrt14ps512_mask(q, q, 0xffff)
#elif !DOUBLE && WIDTH == 8 && defined(__AVX__) && __has_builtin(__builtin_ia32_rsqrtps256)
#define ESTIMATE(q) __builtin_ia32_rsqrtps256(q)
#elif !DOUBLE && defined(__AVX__) && __has_builtin(__builtin_ia32_rsqrtps256)
#define ESTIMATE(q) (float16)(__builtin_ia32_rsqrtps256(q.lo), __builtin_ia32_rsqrtps256(q.hi))
#endif

// Sums restart this often, which keeps their rounding error near that of one short sum.
#define BLOCK 1024

kernel void accelerate(global const real4 *restrict bodies, global real4 *restrict accelerations,
                       uint count, real softening_squared)
{
    uint first = get_global_id(0) * WIDTH;
    real lanes[3][WIDTH];
    for (int lane = 0; lane < WIDTH; lane++) {
        real4 body = bodies[first + lane];
        lanes[0][lane] = body.x;
        lanes[1][lane] = body.y;
        lanes[2][lane] = body.z;
    }
    reals x = LOAD(0, lanes[0]), y = LOAD(0, lanes[1]), z = LOAD(0, lanes[2]);
    reals total_x = 0, total_y = 0, total_z = 0;

    for (uint start = 0; start < count; start += BLOCK) {
        reals sum_x = 0, sum_y = 0, sum_z = 0;
        global const real *source = (global const real *)(bodies + start);
        global const real *end = (global const real *)(bodies + min(start + BLOCK, count));
        for (; source < end; source += 4) {
            reals dx = source[0] - x, dy = source[1] - y, dz = source[2] - z;
            reals q = dx * dx + (dy * dy + (dz * dz + softening_squared));
#ifdef ESTIMATE
            // One Newton step, applied to the cube of the estimate.
            reals guess = ESTIMATE(q), square = guess * guess;
            reals weight = (guess * source[3]) * square * (2.5f - 1.5f * (q * square));
#else
            reals weight = source[3] / (q * sqrt(q));
#endif
            sum_x += dx * weight;
            sum_y += dy * weight;
            sum_z += dz * weight;
        }
        total_x += sum_x;
        total_y += sum_y;
        total_z += sum_z;
    }

    STORE(total_x, 0, lanes[0]);
    STORE(total_y, 0, lanes[1]);
    STORE(total_z, 0, lanes[2]);
    for (int lane = 0; lane < WIDTH; lane++)
        accelerations[first + lane] = (real4)(lanes[0][lane], lanes[1][lane], lanes[2][lane], 0);
}
