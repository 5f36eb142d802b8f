// Massless stars in the live bodies' field, taken as a sum of spheres: each galaxy's bodies are spread
// into shells about its core. A step costs a table look-up for each star and galaxy, not a sum over
// bodies, and the field is smooth, so a few thousand bodies do not scatter the thin tidal tails.
//
// Spheres miss part of the pull on a core: dynamical friction, and the bodies' graininess. Stars near a
// core are given that remainder too, or the core would be dragged out from under its disc.
//
// `galaxies` holds (first body, number of core bodies, end, scale length as a float) for each.
// Node k of a table stands at radius NODE_SCALE * u / (1 - u) with u = k / NODES.

#include "real.cl"

#define DISC_RADIUS 8.0f
#define MAX_WEIGHED 4096  // of more bodies, an evenly spaced sample stands for all

// Gathers eight elements of an array, or one member of each.
#define EIGHT(array, at, member) \
    (float8)(array[at.s0] member, array[at.s1] member, array[at.s2] member, array[at.s3] member, \
             array[at.s4] member, array[at.s5] member, array[at.s6] member, array[at.s7] member)

// Sums in a fixed order, so that runs repeat.
float4 group_sum(local float4 *scratch, float4 own)
{
    scratch[get_local_id(0)] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    float4 sum = 0;
    for (int lane = 0; lane < GROUP; lane++)
        sum += scratch[lane];
    barrier(CLK_LOCAL_MEM_FENCE);
    return sum;
}

// One work group a galaxy: its core's mean position and acceleration, and the mass within each node,
// with each body shared between the two nodes around it.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void weigh(global const real4 *bodies, global const real4 *accelerations, global const uint4 *galaxies,
           global float4 *centres, global float4 *remainders, global float *enclosed,
           float length_unit, float mass_unit)
{
    local float4 scratch[GROUP];
    local float parts[GROUP][NODES + 1];
    uint number = get_group_id(0), lane = get_local_id(0);
    uint4 galaxy = galaxies[number];
    float4 centre = 0, pull = 0;
    uint stride = galaxy.y / (MAX_WEIGHED / 4) + 1, weighed = (galaxy.y + stride - 1) / stride;
    #pragma unroll 8
    for (int i = lane; i < (int)weighed; i += GROUP) {
        centre.xyz += convert_float3(bodies[galaxy.x + i * stride].xyz);
        pull += convert_float4(accelerations[galaxy.x + i * stride]);
    }
    centre = group_sum(scratch, centre) * (length_unit / weighed);
    pull = group_sum(scratch, pull) * (mass_unit / (length_unit * length_unit) / weighed);

    float shell[NODES + 2] = {0};
    stride = (galaxy.z - galaxy.x) / MAX_WEIGHED + 1;
    weighed = (galaxy.z - galaxy.x - stride / 2 + stride - 1) / stride;
    #pragma unroll 8
    for (int i = lane; i < (int)weighed; i += GROUP) {
        float4 body = convert_float4(bodies[galaxy.x + stride / 2 + i * stride]);
        float radius = fast_length(body.xyz * length_unit - centre.xyz);
        float place = NODES * radius / (radius + NODE_SCALE) + 0.5f;
        int node = clamp((int)place, 0, NODES);
        shell[node] += body.w * (node + 1 - place);
        shell[node + 1] += body.w * (place - node);
    }
    float own = 0;
    for (int node = 0; node <= NODES; node++) {
        own += shell[node];
        parts[lane][node] = own;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int node = lane; node <= NODES; node += GROUP) {
        float total = 0;
        for (int other = 0; other < GROUP; other++)
            total += parts[other][node];
        enclosed[number * (NODES + 1) + node] = total * stride * mass_unit;
    }
    if (lane == 0) {
        centres[number] = centre;
        remainders[number] = (float4)(pull.xyz, as_float(galaxy.w));
    }
}

// Returns a sphere's pull divided by the distance, at eight squared distances.
float8 sphere_pull(float8 square, global const float *enclosed, float softening_squared)
{
    float8 radius = sqrt(square), place = NODES * radius / (radius + NODE_SCALE);
    int8 node = clamp(convert_int8(place), 0, NODES - 1);
    float8 inner = EIGHT(enclosed, node, ), outer = EIGHT((enclosed + 1), node, );
    square += softening_squared;
    return (inner + (outer - inner) * (place - convert_float8(node))) / (square * sqrt(square));
}

// One work item a galaxy: takes from its core's acceleration what the spheres account for.
kernel void find_remainders(global const float4 *centres, global float4 *remainders, global const float *enclosed,
                            float softening_squared)
{
    for (int other = 0; other < GALAXIES; other++) {
        float4 d = centres[other] - centres[get_global_id(0)];
        remainders[get_global_id(0)] -= d * sphere_pull(dot(d, d), enclosed + other * (NODES + 1), softening_squared).s0;
    }
}

// One work item for eight stars, since a CPU's compiler does not vectorise the look-ups by itself.
// Velocities stay half a step ahead, so kick-drift-kick needs one kick a step.
kernel void advance(global float4 *restrict positions, global float4 *restrict velocities, uint count,
                    global const float4 *restrict centres, global const float4 *restrict remainders,
                    global const float *restrict enclosed, float softening_squared, float kick_dt, float drift_dt)
{
    uint first = 8 * get_global_id(0);
    uint8 stars = min(first + (uint8)(0, 1, 2, 3, 4, 5, 6, 7), count - 1);
    float8 x = EIGHT(positions, stars, .x), y = EIGHT(positions, stars, .y), z = EIGHT(positions, stars, .z);
    float8 pull_x = 0, pull_y = 0, pull_z = 0, carried_x = 0, carried_y = 0, carried_z = 0;
    float8 closeness = 1;  // far from every core, this 1 outweighs them all
    for (int number = 0; number < GALAXIES; number++) {
        float4 centre = centres[number], remainder = remainders[number];
        float8 dx = centre.x - x, dy = centre.y - y, dz = centre.z - z;
        float8 square = dx * dx + dy * dy + dz * dz;
        float8 pull = sphere_pull(square, enclosed + number * (NODES + 1), softening_squared);
        pull_x += dx * pull;
        pull_y += dy * pull;
        pull_z += dz * pull;
        float8 near = DISC_RADIUS * DISC_RADIUS / (square / (remainder.w * remainder.w) + 1);
        float8 weight = near * near * near;
        carried_x += remainder.x * weight;
        carried_y += remainder.y * weight;
        carried_z += remainder.z * weight;
        closeness += weight;
    }
    float pulls[3][8];
    vstore8(pull_x + carried_x / closeness, 0, pulls[0]);
    vstore8(pull_y + carried_y / closeness, 0, pulls[1]);
    vstore8(pull_z + carried_z / closeness, 0, pulls[2]);
    for (uint lane = 0; lane < min(8u, count - first); lane++) {
        float4 velocity = velocities[first + lane] + (float4)(pulls[0][lane], pulls[1][lane], pulls[2][lane], 0) * kick_dt;
        velocities[first + lane] = velocity;
        positions[first + lane] += velocity * drift_dt;
    }
}
