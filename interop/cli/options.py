"""Options that several commands share."""

import re
from typing import Annotated

import typer

from interop.errors import UsageError
from interop.video.settings import LARGEST_SIDE

Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Quiet = Annotated[
    bool, typer.Option("--quiet", "-q", help="No progress or notes; only warnings and the result.")
]
Display = Annotated[
    str, typer.Option(metavar="KIND", help="auto, window, hidden, virtual (a private Xvfb) or egl.")
]
Transport = Annotated[
    str, typer.Option(metavar="NAME", help="auto, gl-sharing, external-memory, mapped or copy.")
]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="An OpenCL device: its index, or part of its name.")
]


def picture_size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)):
        raise UsageError(f"--size must look like 1280x720, not {text!r}.")
    width, height = int(sides[1]), int(sides[2])
    if not (1 <= width <= LARGEST_SIDE and 1 <= height <= LARGEST_SIDE):
        raise UsageError(f"--size must be 1 to {LARGEST_SIDE} pixels a side, not {text}.")
    return width, height
