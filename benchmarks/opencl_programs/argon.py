"""A box of argon in OpenMM, with a cut-off, for 200 steps."""

import itertools

import openmm

system, force = openmm.System(), openmm.NonbondedForce()
system.setDefaultPeriodicBoxVectors((3.2, 0, 0), (0, 3.2, 0), (0, 0, 3.2))
force.setNonbondedMethod(force.CutoffPeriodic)
positions = [
    (0.4 * x + 0.01 * (y % 3), 0.4 * y + 0.01 * (z % 3), 0.4 * z)
    for x, y, z in itertools.product(range(8), repeat=3)
]
for _ in positions:
    system.addParticle(39.9)
    force.addParticle(0, 0.34, 0.99)
system.addForce(force)
integrator = openmm.VerletIntegrator(0.004)
context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName("OpenCL"))
context.setPositions(positions)
integrator.step(200)
print(context.getState(getEnergy=True).getPotentialEnergy())
