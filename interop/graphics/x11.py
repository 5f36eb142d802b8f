"""Connections to X servers: keeping one open until the process ends, and losing one."""

import ctypes
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_void_p
from typing import NoReturn

_connections: dict[str, int] = {}
_handlers: list[object] = []  # Xlib keeps only their addresses


def lasting_connection(connection: int) -> int:
    """Another connection to the same server, which nothing closes; the given one if that is refused."""
    xlib = ctypes.CDLL("libX11.so.6")
    name = ctypes.CFUNCTYPE(c_char_p, c_void_p)(("XDisplayString", xlib))(connection)
    if name.decode() not in _connections:
        if not (opened := ctypes.CFUNCTYPE(c_void_p, c_char_p)(("XOpenDisplay", xlib))(name)):
            return connection
        _connections[name.decode()] = opened
    return _connections[name.decode()]


def on_lost_server(last_words: Callable[[], NoReturn]) -> None:
    """Xlib would print its own and exit with 1. It cannot go on, so `last_words` must end the process."""
    _handlers.append(ctypes.CFUNCTYPE(c_int, c_void_p)(lambda connection: last_words()))
    ctypes.CDLL("libX11.so.6").XSetIOErrorHandler(_handlers[-1])


def is_held(display_name: str) -> bool:
    """Xlib ends a process whose server has gone, so such a server must outlast this one."""
    return display_name in _connections
