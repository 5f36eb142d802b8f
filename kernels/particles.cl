// Soft spheres of diameter 1 in a box, found through a uniform grid of unit cells. Time is in steps.
//
// Every step sorts the spheres by cell, so neighbours are neighbours in memory and the cost is linear.
// A sphere meets 27 cells as 9 runs of three. Only the cells of one row need to be contiguous for that,
// so rows claim their room with one atomic addition each and no prefix sum is needed. Within a cell
// spheres are ordered by identity, which makes every sum, and so the whole run, repeatable.
//
// A position's w is the sphere's identity; a velocity's w is how crowded it is, for shading. The grid is
// NX × NY × NZ, with an empty layer all round.

#define ROW (NX + 1)

int cell_of(float4 position)
{
    int3 at = clamp(convert_int3(position.xyz + 1), (int3)1, (int3)(NX - 2, NY - 2, NZ - 2));
    return (at.z * NY + at.y) * ROW + at.x;
}

// One work item a sphere, here and below.
kernel void count(global const float4 *positions, global uint *counts, global uint *slots, global uint *claimed)
{
    uint i = get_global_id(0);
    if (i == 0)
        *claimed = 0;
    if (i < COUNT)
        slots[i] = atomic_inc(counts + cell_of(positions[i]));
}

// One work item a row of cells. It leaves the counts at zero for the next step.
kernel void place_rows(global uint *restrict counts, global uint *restrict starts, global uint *claimed)
{
    if (get_global_id(0) >= NY * NZ)
        return;
    uint first = get_global_id(0) * ROW, total = 0;
    for (int x = 0; x < ROW; x++)
        total += counts[first + x];
    uint start = total ? atomic_add(claimed, total) : 0;
    for (int x = 0; x < ROW; x++) {
        starts[first + x] = start;
        start += counts[first + x];
        counts[first + x] = 0;
    }
}

kernel void list(global const float4 *positions, global const uint *starts, global const uint *slots,
                 global float *identities)
{
    uint i = get_global_id(0);
    if (i < COUNT)
        identities[starts[cell_of(positions[i])] + slots[i]] = positions[i].w;
}

kernel void sort(global const float4 *restrict positions, global const float4 *restrict velocities,
                 global const uint *restrict starts, global const float *restrict identities,
                 global float4 *restrict sorted_positions, global float4 *restrict sorted_velocities)
{
    uint i = get_global_id(0);
    if (i >= COUNT)
        return;
    float4 position = positions[i];
    int cell = cell_of(position);
    uint place = starts[cell];
    for (uint other = starts[cell]; other < starts[cell + 1]; other++)
        place += identities[other] < position.w;
    sorted_positions[place] = position;
    sorted_velocities[place] = velocities[i];
}

// A spring and a dashpot along the line of centres, and the same against the walls.
kernel void collide(global const float4 *restrict sorted_positions, global const float4 *restrict sorted_velocities,
                    global const uint *restrict starts, global float4 *restrict positions,
                    global float4 *restrict velocities, float4 gravity)
{
    uint i = get_global_id(0);
    if (i >= COUNT)
        return;
    float4 position = sorted_positions[i], velocity = sorted_velocities[i], push = gravity;
    int cell = cell_of(position);
    uint nearby = 0;
    for (int row = 0; row < 9; row++) {
        int middle = cell + ((row / 3 - 1) * NY + row % 3 - 1) * ROW;
        uint first = starts[middle - 1], end = starts[middle + 2];
        nearby += end - first;
        for (uint j = first; j < end; j++) {
            float4 apart = position - sorted_positions[j];
            float square = apart.x * apart.x + apart.y * apart.y + apart.z * apart.z;
            if (square < 1 && square > 0) {
                float inverse = 1 / sqrt(square);
                float4 closing = (sorted_velocities[j] - velocity) * apart;
                float overlap = 1 - square * inverse;
                // The dashpot fades in with the overlap, so the force has no jump at first touch.
                float force = overlap * (STIFFNESS + DAMPING * (closing.x + closing.y + closing.z) * inverse);
                push += apart * (force * inverse);
            }
        }
    }
    float4 inside = clamp(position, (float4)0.5f, (float4)(NX - 2.5f, NY - 2.5f, NZ - 2.5f, 0.5f)) - position;
    push += STIFFNESS * inside - DAMPING * fabs(inside) * velocity;
    float3 moved = clamp(velocity.xyz + push.xyz, -TOP_SPEED, TOP_SPEED);
    positions[i] = (float4)(position.xyz + moved, position.w);
    velocities[i] = (float4)(moved, velocity.w + (nearby - velocity.w) * 0.1f);
}

// Writes each sphere's position and crowding into the vertex buffer, in order of identity.
kernel void publish(global const float4 *restrict positions, global const float4 *restrict velocities,
                    global float4 *restrict vertices)
{
    uint i = get_global_id(0);
    if (i < COUNT)
        vertices[(uint)positions[i].w] = (float4)(positions[i].xyz, velocities[i].w);
}
