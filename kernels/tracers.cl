// Massless stars in the live bodies' field, taken as a sum of spheres: each galaxy's bodies are spread
// into shells about its centre. A step costs a table look-up for each star and galaxy, not a sum over
// bodies, and the field is smooth, so a few thousand bodies do not scatter the thin tidal tails.
//
// `galaxies` holds (first body, number of core bodies, end) for each. Node k of a table stands at
// radius NODE_SCALE * u / (1 - u) with u = k / NODES.

#include "real.cl"

// One work item a galaxy: the mean position of the bodies that began nearest its centre.
kernel void find_centres(global const real4 *bodies, global const uint4 *galaxies, global float4 *centres,
                         float length_unit)
{
    uint4 galaxy = galaxies[get_global_id(0)];
    float3 sum = 0;
    for (uint i = galaxy.x; i < galaxy.x + galaxy.y; i++)
        sum += convert_float3(bodies[i].xyz);
    centres[get_global_id(0)] = (float4)(sum / galaxy.y * length_unit, 0);
}

// One work item a galaxy: the mass within each node, each body shared between the two nodes around it.
kernel void weigh_shells(global const real4 *bodies, global const uint4 *galaxies,
                         global const float4 *centres, global float *enclosed,
                         float length_unit, float mass_unit)
{
    uint number = get_global_id(0);
    uint4 galaxy = galaxies[number];
    float shell[NODES + 2] = {0};
    for (uint i = galaxy.x; i < galaxy.z; i++) {
        float4 body = convert_float4(bodies[i]);
        float radius = fast_length(body.xyz * length_unit - centres[number].xyz);
        float place = NODES * radius / (radius + NODE_SCALE) + 0.5f;
        int node = clamp((int)place, 0, NODES);
        shell[node] += body.w * (node + 1 - place);
        shell[node + 1] += body.w * (place - node);
    }
    float total = 0;
    for (int node = 0; node <= NODES; node++) {
        total += shell[node];
        enclosed[number * (NODES + 1) + node] = total * mass_unit;
    }
}

// One work item a star. Velocities stay half a step ahead, so kick-drift-kick needs one kick a step.
kernel void advance(global float4 *restrict positions, global float4 *restrict velocities,
                    global const float4 *restrict centres, global const float *restrict enclosed,
                    float softening_squared, float kick_dt, float drift_dt)
{
    uint i = get_global_id(0);
    float4 position = positions[i], velocity = velocities[i];
    for (int number = 0; number < GALAXIES; number++) {
        float4 d = centres[number] - position;
        float square = d.x * d.x + d.y * d.y + d.z * d.z, radius = sqrt(square);
        float place = NODES * radius / (radius + NODE_SCALE);
        int node = clamp((int)place, 0, NODES - 1);
        global const float *mass = enclosed + number * (NODES + 1) + node;
        square += softening_squared;
        velocity += d * (kick_dt * (mass[0] + (mass[1] - mass[0]) * (place - node)) / (square * sqrt(square)));
    }
    velocities[i] = velocity;
    positions[i] = position + velocity * drift_dt;
}
