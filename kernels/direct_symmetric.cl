// All-pairs gravity for CPUs, which works out each pair once and applies the force to both bodies.
//
// The bodies are cut into tiles of `size`, a multiple of WIDTH. A work item takes one pair of tiles, and writes
// what each pulls on the other to its own place in `parts`. `gather` adds those in a fixed order, so runs repeat.

#include "lanes.cl"

real sum_of_lanes(reals vector)
{
#if WIDTH == 16
    real4 four = (vector.lo.lo + vector.lo.hi) + (vector.hi.lo + vector.hi.hi);
#elif WIDTH == 8
    real4 four = vector.lo + vector.hi;
#else
    real4 four = vector;
#endif
    return (four.x + four.z) + (four.y + four.w);
}

// Row t of `parts` holds the pull of tile t on every body.
kernel void accelerate(global const real4 *restrict bodies, global real4 *restrict parts, uint tiles, uint size,
                       real softening_squared)
{
    uint first_tile = get_global_id(0), second_tile = 0;
    while (first_tile > second_tile)
        first_tile -= ++second_tile;

    real columns[4][MAX_TILE];
    reals reactions[MAX_TILE / WIDTH][3];
    for (uint i = 0; i < size; i++) {
        real4 body = bodies[second_tile * size + i];
        columns[0][i] = body.x;
        columns[1][i] = body.y;
        columns[2][i] = body.z;
        columns[3][i] = body.w;
    }
    for (uint vector = 0; vector < size / WIDTH; vector++)
        reactions[vector][0] = reactions[vector][1] = reactions[vector][2] = 0;

    for (uint i = first_tile * size; i < (first_tile + 1) * size; i++) {
        real4 body = bodies[i];
        reals sum_x = 0, sum_y = 0, sum_z = 0;
        for (uint vector = 0; vector < size / WIDTH; vector++) {
            reals dx = LOAD(vector, columns[0]) - body.x, dy = LOAD(vector, columns[1]) - body.y;
            reals dz = LOAD(vector, columns[2]) - body.z;
            reals q = dx * dx + (dy * dy + (dz * dz + softening_squared));
            WEIGH(weight, 1, q);
            reals pull = weight * LOAD(vector, columns[3]), reaction = weight * body.w;
            sum_x += dx * pull;
            sum_y += dy * pull;
            sum_z += dz * pull;
            reactions[vector][0] -= dx * reaction;
            reactions[vector][1] -= dy * reaction;
            reactions[vector][2] -= dz * reaction;
        }
        parts[second_tile * tiles * size + i] = (real4)(sum_of_lanes(sum_x), sum_of_lanes(sum_y), sum_of_lanes(sum_z), 0);
    }

    if (first_tile == second_tile)  // which has met each of its pairs both ways
        return;
    for (uint vector = 0; vector < size / WIDTH; vector++)
        for (int axis = 0; axis < 3; axis++)
            STORE(reactions[vector][axis], vector, columns[axis]);
    for (uint i = 0; i < size; i++)
        parts[(first_tile * tiles + second_tile) * size + i] = (real4)(columns[0][i], columns[1][i], columns[2][i], 0);
}

// One work item a body.
kernel void gather(global const real4 *restrict parts, global real4 *restrict accelerations, uint tiles)
{
    real4 sum = 0;
    for (uint tile = 0; tile < tiles; tile++)
        sum += parts[tile * get_global_size(0) + get_global_id(0)];
    accelerations[get_global_id(0)] = sum;
}
