"""Ending in good order when the X server goes away."""

import contextlib
import ctypes
import os
from collections.abc import Callable

from interop.errors import MachineError

_x_handlers: list[object] = []  # Xlib keeps only their addresses


def on_lost_x_server(explain: Callable[[], object]) -> None:
    """Call `explain` and exit with 4 if the X server goes. Xlib would exit with 1 and two cryptic lines."""

    def handle(connection: int) -> None:
        try:
            explain()
        finally:
            os._exit(MachineError.exit_code)

    with contextlib.suppress(OSError):  # with no Xlib, there is no X server to lose
        _x_handlers.append(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(handle))
        ctypes.CDLL("libX11.so.6").XSetIOErrorHandler(_x_handlers[-1])
