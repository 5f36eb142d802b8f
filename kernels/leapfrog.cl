// The two halves of a kick-drift-kick step, either side of the force calculation. One work item a body;
// the fourth components of velocities and accelerations are zero, so masses stay as they are.

#include "real.cl"

kernel void kick_and_drift(global real4 *bodies, global real4 *velocities,
                           global const real4 *accelerations, real dt)
{
    uint i = get_global_id(0);
    real4 velocity = velocities[i] + accelerations[i] * (dt / 2);
    velocities[i] = velocity;
    bodies[i].xyz += velocity.xyz * dt;
}

kernel void kick(global real4 *velocities, global const real4 *accelerations, real dt)
{
    uint i = get_global_id(0);
    velocities[i] += accelerations[i] * (dt / 2);
}

// Sums a share of the total energy, given each body's potential in the fourth component of `fields`.
kernel void energies(global const real4 *bodies, global const real4 *velocities, global const real4 *fields,
                     uint count, global real *shares)
{
    real sum = 0;
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        sum += bodies[i].w * (dot(velocities[i], velocities[i]) + fields[i].w) / 2;
    shares[get_global_id(0)] = sum;
}
