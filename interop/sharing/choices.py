"""The names of the displays and transports, and what `auto` stands for. Importing this loads no driver."""

import os
import sys

from interop.errors import UsageError

DISPLAYS = ("window", "hidden", "virtual", "egl")
TRANSPORT_NAMES = ("gl-sharing", "external-memory", "mapped", "copy")  # best first


def has_screen() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def displays_to_try(display: str) -> list[str]:
    """Return the displays that a choice allows, best first. `auto` never shows a window."""
    if display == "auto":
        displays = ["hidden"] if has_screen() else []
        return [*displays, "egl", "virtual"] if sys.platform == "linux" else displays
    if display not in DISPLAYS:
        raise UsageError(f"There is no display {display!r}. Choose from auto, {', '.join(DISPLAYS)}.")
    return [display]


def transports_to_try(transport: str) -> tuple[str, ...]:
    if transport == "auto":
        return TRANSPORT_NAMES
    if transport not in TRANSPORT_NAMES:
        names = ", ".join(TRANSPORT_NAMES)
        raise UsageError(f"There is no transport {transport!r}. Choose from auto, {names}.")
    return (transport,)
