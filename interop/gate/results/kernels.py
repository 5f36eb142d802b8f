"""What a run stores of a program's kernels, each of which was captured and replayed alone.

The source, the input and the output are the user's, so they stay on the machine, and a run holds their digest.
"""

import enum
from typing import Annotated

from msgspec import Meta, Struct

from interop.gate.results.compiled import Compiled

_Positive = Annotated[float, Meta(ge=1e-9, le=1e15)]
_Amount = Annotated[float, Meta(ge=0, le=1e15)]


class Replayed(enum.StrEnum):
    """How a kernel's output compares with the one in its capture."""

    SAME = "same"
    DIFFERENT = "different"
    UNCHECKED = "unchecked"
    UNEXPLAINED = "unexplained"  # it failed or differed, in a way that does not prove a fault


class KernelSample(Struct, frozen=True, omit_defaults=True):
    """What one fresh process measured of a kernel. `others_share` and `control_ms` are as in `Sample`."""

    ms: _Positive  # of a typical launch
    others_share: Annotated[float, Meta(ge=0, le=1)] = 0
    control_ms: _Positive | None = None
    empty_launch_ms: _Amount = 0  # which `ms` includes, unless that is by the device's own timer


class Kernel(Struct, frozen=True, omit_defaults=True):
    """A kernel under one driver. One that a program builds in several ways has several records."""

    name: str
    key: str  # its name, and a digest of its source and build options
    launches: Annotated[int, Meta(ge=0, le=10**15)]  # in the program, while it was captured
    device_ms: _Amount = 0  # of all those launches, if the driver has a timer
    capture: str = ""  # the digest of one launch and its output. Empty if none could be captured
    result: Replayed = Replayed.UNCHECKED
    detail: str = ""  # why it is unchecked, or where it differs. It holds no value of the user's
    samples: list[KernelSample] = []
    compiled: Compiled | None = None  # if it is a culprit, or may become one when this driver is gone
