"""The stages of a frame, which have the same names everywhere."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

# A recording adds `readback` and `encode`.
STAGES = ("gl_wait", "acquire", "compute", "release", "draw", "present")
HAND_OVER = ("acquire", "release")
OUTSIDE = "outside"  # a program's time outside the calls that are timed
# The sizes at which a hand-over is timed, to tell a copy from a wait.
SWEEP_BYTES_ON_CPU, SWEEP_BYTES_ON_GPU = (2**16, 2**20, 2**22, 2**24), (2**16, 2**22, 2**24, 2**26)

Timer = Callable[[str], contextlib.AbstractContextManager[object]]  # entered around the stage that it names
_NOTHING = contextlib.nullcontext()


def untimed(stage: str) -> contextlib.AbstractContextManager[object]:
    return _NOTHING


@dataclass(frozen=True)
class Span:
    """An interval of work, on the host's clock."""

    track: str  # host, OpenCL or GL
    name: str
    start_seconds: float
    seconds: float
