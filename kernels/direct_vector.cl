// All-pairs gravity for CPUs: the acceleration of every body, from `bodies` (x, y, z, mass; G = 1).
//
// A work item holds WIDTH targets in vectors and broadcasts one source at a time, so the inner loop is
// pure SIMD with no shuffle or barrier. `count` is padded with massless bodies to a multiple of WIDTH.

#include "lanes.cl"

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
            WEIGH(weight, source[3], q);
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
