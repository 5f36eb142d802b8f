"""The Mandelbrot set, which OpenCL paints into a shared texture."""

from dataclasses import dataclass
from typing import Literal

from interop.demo.scenes.description import Benchmark, Description, Load
from interop.demo.scenes.parameters import parameter


@dataclass(frozen=True)
class MandelbrotParameters:
    real: float = parameter(
        -0.7756837680090538, "The real part of the point to zoom in on.", minimum=-4, maximum=4, live=True
    )
    imaginary: float = parameter(0.1364673682946901, "Its imaginary part.", minimum=-4, maximum=4, live=True)
    zoom: float = parameter(
        30000, "The magnification at the end of the path.", minimum=1, maximum=1e13, live=True
    )
    iterations: int | None = parameter(
        None,
        "The most iterations for a point. The default grows with the zoom.",
        minimum=1,
        maximum=10**6,
        live=True,
    )
    samples: int | None = parameter(
        None, "Samples along each side of a pixel: 1 on a CPU, 2 on a GPU.", minimum=1, maximum=8, live=True
    )
    precision: Literal["single", "double"] | None = parameter(None, "Double where the device has it.")


DESCRIPTION = Description(
    parameters=MandelbrotParameters,
    scene=f"{__name__}.scene:Mandelbrot",
    benchmarks={
        "mandelbrot": Benchmark(
            cpu=Load("samples=1,precision=single"),
            gpu=Load("samples=2,precision=single"),
            in_suite=True,
            round_seconds=4,  # the work grows along the zoom path, so every round covers the same stretch
        )
    },
    verified={"mandelbrot": ""},
    smallest="samples=2",
)
