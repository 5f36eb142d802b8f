"""The classic demonstration of sharing: OpenCL writes a wave into a vertex buffer, and GL draws its points."""

from dataclasses import dataclass

from interop.demo.scenes.description import RENDERER_HELP, Benchmark, Description, Load, Renderer
from interop.demo.scenes.parameters import parameter


@dataclass(frozen=True)
class SimpleGlParameters:
    mesh: int | None = parameter(
        None, "Points along each side of the grid. The default suits the picture.", minimum=1, maximum=11585
    )
    renderer: Renderer = parameter("auto", RENDERER_HELP)


DESCRIPTION = Description(
    parameters=SimpleGlParameters,
    scene=f"{__name__}.scene:SimpleGl",
    benchmarks={
        "simplegl": Benchmark(cpu=Load("mesh=256,renderer=points"), gpu=Load("mesh=1024,renderer=points")),
        # So little to draw that the hand-over sets the pace.
        "simplegl-small": Benchmark(
            cpu=Load("mesh=32,renderer=points", size=(64, 36)),
            gpu=Load("mesh=256,renderer=points", size=(320, 180)),
            in_suite=True,
        ),
        "simplegl-large": Benchmark(
            cpu=Load("mesh=384,renderer=points"), gpu=Load("mesh=2048,renderer=points"), in_suite=True
        ),
    },
    verified={"simplegl": "mesh=128,renderer=points", "simplegl-splat": "mesh=128,renderer=splat"},
    smallest="mesh=48",
)
