// Walks the tree on a CPU: the acceleration of every body and, if POTENTIAL is 1, its potential in w.
//
// A work item takes a group of up to GROUP neighbouring targets, and takes another when it is done. It tests
// nodes in batches and without branches, so that the core can overlap them. Accepted ones fill a list, which
// then pulls on WIDTH targets at a time, as in all-pairs gravity.

#include "lanes.cl"
#include "tree.cl"

#define BATCH 16
#define LIST 512

kernel void walk(global const real4 *restrict sorted, global const Extent *restrict pyramid,
                 global const real4 *restrict sources, global const real2 *restrict radii,
                 global const uint *restrict links, global const uint2 *restrict groups, global uint *counters,
                 global const Part *restrict parts, uint count, real softening_squared, real tolerance,
                 global const uint *restrict order, global real4 *restrict accelerations, uint slice, uint slices)
{
    uint end = end_of_slice(counters[0], slice, slices);
    for (uint taken = take_group(counters, slice); taken < end; taken = take_group(counters, slice)) {
        uint first = groups[taken].x, size = groups[taken].y - first;
        Extent box = range_extent(sorted, pyramid, count, first, first + size);
        real strictness = strictness_for(tolerance * typical_acceleration(box, parts));
        real positions[3][GROUP], totals[4][GROUP];
        for (uint i = 0; i < GROUP; i++) {
            real4 body = sorted[first + min(i, size - 1)];
            positions[0][i] = body.x;
            positions[1][i] = body.y;
            positions[2][i] = body.z;
            totals[0][i] = totals[1][i] = totals[2][i] = totals[3][i] = 0;
        }

        uint stack[STACK], top = 1;
        stack[0] = count - 1;
        while (top) {
            real4 list[LIST + 2 * BATCH];
            uint listed = 0;
            while (top && listed < LIST) {
                uint batch = batch_size(top, STACK, BATCH), popped[BATCH];
                top -= batch;
                for (uint i = 0; i < batch; i++)
                    popped[i] = stack[top + i];
                for (uint i = 0; i < 2 * batch; i++) {
                    uint node = 2 * popped[i / 2] + i % 2;
                    bool opens = must_open(sources[node], radii[node], box, strictness, softening_squared);
                    stack[top] = links[node];
                    list[listed] = sources[node];
                    top += opens;
                    listed += !opens;
                }
            }
            for (uint part = 0; part * WIDTH < size; part++) {
                reals x = LOAD(part, positions[0]), y = LOAD(part, positions[1]), z = LOAD(part, positions[2]);
                reals sum_x = 0, sum_y = 0, sum_z = 0, potential = 0;
                for (const real *source = (const real *)list; source < (const real *)(list + listed); source += 4) {
                    reals dx = source[0] - x, dy = source[1] - y, dz = source[2] - z;
                    reals q = dx * dx + (dy * dy + (dz * dz + softening_squared));
                    WEIGH(weight, source[3], q);
                    sum_x += dx * weight;
                    sum_y += dy * weight;
                    sum_z += dz * weight;
                    if (POTENTIAL)
                        potential -= q > softening_squared ? weight * q : (reals)0;
                }
                STORE(LOAD(part, totals[0]) + sum_x, part, totals[0]);
                STORE(LOAD(part, totals[1]) + sum_y, part, totals[1]);
                STORE(LOAD(part, totals[2]) + sum_z, part, totals[2]);
                STORE(LOAD(part, totals[3]) + potential, part, totals[3]);
            }
        }
        for (uint i = 0; i < size; i++)
            accelerations[order[first + i]] = (real4)(totals[0][i], totals[1][i], totals[2][i], totals[3][i]);
    }
}
