"""Runs systems with close encounters at `nbody`'s defaults, beside REBOUND's IAS15: pip install rebound.

The times are seconds of CPU for the integration alone, with the kernels already built.
"""

import sys
import time
from pathlib import Path

import numpy as np
import rebound

import interop
from interop.demo.gravity import loading, orbits, reference
from interop.demo.gravity.bodies import Bodies
from interop.demo.gravity.hermite import Hermite

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))
from tests.demo.scenes import systems  # noqa: E402

FPS, VIDEO_SECONDS = 30, 8


def by_rebound(start: Bodies, duration: float) -> tuple[Bodies, float]:
    """The massive bodies must come first."""
    simulation = rebound.Simulation()
    for mass, (x, y, z), (vx, vy, vz) in zip(start.mass, start.position, start.velocity, strict=True):
        simulation.add(m=mass, x=x, y=y, z=z, vx=vx, vy=vy, vz=vz)
    simulation.N_active = np.count_nonzero(start.mass)
    started = time.process_time()
    simulation.integrate(duration)
    seconds = time.process_time() - started
    position, velocity = (
        np.array([getattr(body, name) for body in simulation.particles]) for name in ("xyz", "vxyz")
    )
    return Bodies(start.mass, position, velocity), seconds


def energy(bodies: Bodies) -> float:
    massive = bodies[bodies.mass > 0]
    return massive.kinetic_energy + reference.potential_energy(massive, 0)


def compare(
    bridge: interop.Bridge, name: str, start: Bodies, duration: float | None = None
) -> tuple[Bodies, Bodies]:
    """Print a row for the default video, or for as many of its frames as that time takes."""
    reading = loading.InitialConditions(start, name)
    pace = loading.model_of(Path(name), reading, None, None, has_fixed_steps=False).time_per_second
    duration = duration or pace * VIDEO_SECONDS
    frames = round(duration / pace * FPS)
    simulation = Hermite(bridge.queue, start, double="cl_khr_fp64" in bridge.device.extensions)
    started, started_wall = time.process_time(), time.perf_counter()
    for _ in range(frames):
        simulation.advance(duration / frames)
    seconds, wall_seconds = time.process_time() - started, time.perf_counter() - started_wall
    ours, (theirs, their_seconds) = simulation.state(), by_rebound(start, duration)
    drift, their_drift = (abs(energy(end) / energy(start) - 1) for end in (ours, theirs))
    print(
        f"{name}, to time {duration:.4g}: positions differ by {np.abs(ours.position - theirs.position).max():.1e}; "
        f"energy {drift:.0e} (IAS15 {their_drift:.0e}); {seconds:.2f} s of CPU in {wall_seconds:.2f} s "
        f"(IAS15 {their_seconds:.3f} s)",
        flush=True,
    )
    return ours, theirs


def main() -> None:
    solar = loading.load(ROOT / "examples/solar.csv", G=39.478).bodies
    with interop.Bridge.headless() as bridge:
        print(bridge.device.name)
        compare(bridge, "Pythagorean", systems.pythagorean(), 30)
        compare(bridge, "Pythagorean", systems.pythagorean(), 70)
        ends = compare(bridge, "40 comets", systems.comets(40))
        ours, theirs = (orbits.about_heaviest(end, np.arange(2, 42)).semi_major_axis for end in ends)
        print(f"  Their semi-major axes differ by {np.abs(ours / theirs - 1).max():.0e} at most")
        ends = compare(bridge, "solar.csv", solar)
        ours_degrees, theirs_degrees = (systems.perihelion_degrees(end, 1) for end in ends)
        print(
            f"  Mercury's perihelion at {theirs_degrees:.6f}° differs by {abs(ours_degrees - theirs_degrees):.0e}°"
        )
        compare(bridge, "With 10,000 asteroids", Bodies.joined([solar, systems.asteroids(10_000, 39.478)]))
        compare(bridge, "200 stars with 20 binaries", systems.cluster_with_binaries(200, 20, 1e-3), 0.2)


if __name__ == "__main__":
    main()
