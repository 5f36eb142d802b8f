"""The built-in scenes' parameters. This imports nothing heavy, since `--help` lists them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from interop.errors import UsageError
from interop.scenes.parameters import parameter

MOST_BODIES = 2**26


@dataclass(frozen=True)
class SimpleGlParameters:
    mesh: int = parameter(512, "Points along each side of the grid.", minimum=1, maximum=11585)


@dataclass(frozen=True)
class NbodyParameters:
    model: Literal["collision", "galaxy", "plummer"] | None = parameter(
        None, "The system: collision by default."
    )
    bodies: int | None = parameter(
        None, "Massive bodies. The default suits the device.", minimum=1, maximum=MOST_BODIES
    )
    tracers: int | None = parameter(
        None, "Massless stars that add detail to galaxies of few bodies.", minimum=0, maximum=MOST_BODIES
    )
    load: Path | None = parameter(None, "Start from a CSV table with the header mass,x,y,z,vx,vy,vz (G = 1).")
    dt: float | None = parameter(
        None, "The time step. The default suits the system.", minimum=1e-60, maximum=1e60
    )
    steps_per_frame: int | None = parameter(None, "With dt, this fixes the pace.", minimum=1, maximum=10**7)
    softening: float | None = parameter(
        None, "Plummer softening length; 0 for none.", minimum=0, maximum=1e60
    )
    precision: Literal["single", "double"] = parameter("single", "Of positions, velocities and forces.")
    solver: Literal["auto", "direct"] = parameter("auto", "How forces are found: direct sums every pair.")
    energy: bool = parameter(False, "Report the total energy, in float64, at the start and the end.")
    seed: int = parameter(0, minimum=0)

    def __post_init__(self) -> None:
        if self.load and (self.model or self.bodies):
            raise UsageError("A loaded table is the whole system. Leave out model and bodies.")
        if not self.load and (self.softening or 0) > 10:
            raise UsageError("A softening over 10 is larger than the whole model. Use less.")
        if self.tracers and (self.load or self.model == "plummer"):
            raise UsageError("Only the collision and galaxy models have tracers. Leave out tracers.")


@dataclass(frozen=True)
class ParticlesParameters:
    particles: int | None = parameter(
        None, "Spheres. The default suits the device.", minimum=1, maximum=2**24
    )
    seed: int = parameter(0, minimum=0)


@dataclass(frozen=True)
class MandelbrotParameters:
    real: float = parameter(
        -0.7756837680090538, "The real part of the point to zoom in on.", minimum=-4, maximum=4
    )
    imaginary: float = parameter(0.1364673682946901, "Its imaginary part.", minimum=-4, maximum=4)
    zoom: float = parameter(30000, "The magnification at the end of the path.", minimum=1, maximum=1e13)
    iterations: int | None = parameter(
        None, "The most for a point. The default grows with the zoom.", minimum=1, maximum=10**6
    )
    samples: int | None = parameter(
        None, "Along each side of a pixel: 1 on a CPU, 2 on a GPU.", minimum=1, maximum=8
    )
    precision: Literal["single", "double"] | None = parameter(None, "Double where the device has it.")


BUILT_IN: dict[str, tuple[type, str]] = {
    "simplegl": (SimpleGlParameters, "interop.scenes.simplegl:SimpleGl"),
    "nbody": (NbodyParameters, "interop.scenes.nbody:Nbody"),
    "particles": (ParticlesParameters, "interop.scenes.particles:Particles"),
    "mandelbrot": (MandelbrotParameters, "interop.scenes.mandelbrot:Mandelbrot"),
}
