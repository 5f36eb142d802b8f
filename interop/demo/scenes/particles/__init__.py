"""A wall of spheres that collapses and sloshes in a rocking tank."""

from dataclasses import dataclass

from interop.demo.scenes.description import Benchmark, Description, Load
from interop.demo.scenes.parameters import parameter


@dataclass(frozen=True)
class ParticlesParameters:
    particles: int | None = parameter(
        None, "Spheres. The default suits the device.", minimum=1, maximum=2**24
    )
    seed: int = parameter(0, minimum=0)


DESCRIPTION = Description(
    parameters=ParticlesParameters,
    scene=f"{__name__}.scene:Particles",
    benchmarks={
        "particles": Benchmark(cpu=Load("particles=4096"), gpu=Load("particles=262144"), in_suite=True)
    },
    verified={"particles": "particles=3000"},
    smallest="particles=300",
)
