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

// Each body's part of the total energy, given the potential there in the fourth component of `fields`.
kernel void energies(global const real4 *bodies, global const real4 *velocities, global const real4 *fields,
                     global real *shares)
{
    uint i = get_global_id(0);
    shares[i] = bodies[i].w * (dot(velocities[i], velocities[i]) + fields[i].w) / 2;
}
