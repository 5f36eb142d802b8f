"""Ending in good order when the X server goes away."""

import contextlib
import ctypes
import os
from collections.abc import Callable

from interop.errors import MachineError

_x_handlers: list[object] = []  # Xlib keeps only their addresses


def on_lost_x_server(last_words: Callable[[], object]) -> None:
    """Xlib cannot go on, and would exit with 1 and two cryptic lines. This process says why, and exits with 4."""

    def handle(connection: int) -> None:
        try:
            last_words()
        finally:
            os._exit(MachineError.exit_code)

    with contextlib.suppress(OSError):  # with no Xlib, there is no X server to lose
        _x_handlers.append(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(handle))
        ctypes.CDLL("libX11.so.6").XSetIOErrorHandler(_x_handlers[-1])
