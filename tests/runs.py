"""Made-up runs, for testing what reads and judges them."""

import datetime
import itertools
import math

from msgspec.structs import replace

from interop.gate.results import frames
from interop.gate.results.run import (
    Environment,
    HandOver,
    Machine,
    Measurement,
    Run,
    Sample,
    StageTime,
    Workload,
)

MACHINE = Machine("A CPU", 8, ("NVIDIA 0x2330",))
ON_GPU = Environment(
    cl_device="A GPU",
    cl_driver="1.0",
    cl_gpu="NVIDIA 0000:01:00.0",
    cl_gpus=["NVIDIA 0000:01:00.0"],
    gl_renderer="A GPU",
    gl_gpu="NVIDIA",
    display="virtual",
    transport="gl-sharing",
    texture_transport="gl-sharing",
)
ON_CPU = Environment(cl_device="A CPU", gl_renderer="llvmpipe", display="egl", transport="mapped")
START = datetime.datetime(2026, 1, 1, tzinfo=datetime.UTC)
_ids = itertools.count()


def scene(fps=1000, name="wave", stage_ms=None, sweep=None, sample=None, **fields):
    """`fps` is one figure, or one for each process. `sweep` gives acquire's milliseconds from a size in bytes."""
    rates = fps if isinstance(fps, list) else [fps * math.exp(offset) for offset in (-0.002, 0, 0.002, 0)]
    samples = [Sample(4, 4 / rate, frame_ms=[1000 / rate] * 4, **(sample or {})) for rate in rates]
    made = Measurement(
        name,
        name,
        Workload(name, {"mesh": 512}, (640, 360), 60, 4, 1),
        summary=frames.summary(samples),
        stages={stage: StageTime(ms, ms) for stage, ms in (stage_ms or {}).items()},
        shared_bytes=2**22,
        sweep=[HandOver(2**power, {"acquire": sweep(2**power)}) for power in (16, 22, 24, 26) if sweep],
        samples=samples,
    )
    return replace(made, **fields)


def run(*scenes, label="1.0", hours=0, **fields):
    made = Run(
        id=f"{next(_ids):016x}",
        created=START + datetime.timedelta(hours=hours),
        label=label,
        machine=MACHINE,
        environment=ON_GPU,
        scenes=list(scenes or [scene()]),
    )
    return replace(made, **fields)
