"""The stages of a frame, which have the same names everywhere."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

# A recording adds `readback` and `encode`.
STAGES = ("gl_wait", "acquire", "compute", "release", "draw", "present")
HAND_OVER = ("acquire", "release")
OUTSIDE = "outside"  # a program's time outside the calls that are timed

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
