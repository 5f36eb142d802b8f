"""Connections to X servers that stay open until the process ends."""

import ctypes
from ctypes import c_char_p, c_void_p

_connections: dict[str, int] = {}


def lasting_connection(connection: int) -> int:
    """Another connection to the same server, which nothing closes; the given one if that is refused."""
    xlib = ctypes.CDLL("libX11.so.6")
    name = ctypes.CFUNCTYPE(c_char_p, c_void_p)(("XDisplayString", xlib))(connection)
    if name.decode() not in _connections:
        if not (opened := ctypes.CFUNCTYPE(c_void_p, c_char_p)(("XOpenDisplay", xlib))(name)):
            return connection
        _connections[name.decode()] = opened
    return _connections[name.decode()]


def is_held(display_name: str) -> bool:
    """Xlib ends a process whose server has gone, so such a server must outlast this one."""
    return display_name in _connections
