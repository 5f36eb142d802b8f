"""The kinds of display, and which `auto` stands for. This loads no driver."""

import os
import sys

from interop.errors import UsageError

KINDS = ("window", "hidden", "virtual", "egl")


def has_screen() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def to_try(display: str) -> list[str]:
    """In order. Here `auto` shows nothing: whoever wants a window asks for one."""
    if display == "auto":
        kinds = ["hidden"] if has_screen() else []
        if sys.platform == "linux":
            kinds += ["egl", "virtual"]
        return kinds
    if display not in KINDS:
        raise UsageError(f"There is no display {display!r}. Choose from auto, {', '.join(KINDS)}.")
    return [display]
