"""Asking a Wayland compositor what it offers, in the protocol's own few bytes, and making up for a missing seat."""

import contextlib
import os
import socket
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

from interop.sharing.gl import seat
from interop.system import children

_DISPLAY, _REGISTRY, _CALLBACK = 1, 2, 3  # objects
_SYNC, _GET_REGISTRY, _GLOBAL = 0, 1, 0  # the display's two requests, and the registry's event
_ANSWER_SECONDS = 60


def desktops_socket() -> Path:
    return Path(os.environ.get("XDG_RUNTIME_DIR", ""), os.environ.get("WAYLAND_DISPLAY", "wayland-0"))


def interfaces(path: Path) -> set[str]:
    """Return the names of the compositor's global objects, or none if it does not answer."""
    names: set[str] = set()
    try:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as events:
            connection.settimeout(_ANSWER_SECONDS)
            connection.connect(os.fspath(path))
            for request, new_object in ((_GET_REGISTRY, _REGISTRY), (_SYNC, _CALLBACK)):
                connection.sendall(struct.pack("=3I", _DISPLAY, 12 << 16 | request, new_object))
            while True:
                sender, size_and_event = struct.unpack("=2I", events.read(8))
                size, event = divmod(size_and_event, 2**16)
                body = events.read(size - 8)
                if sender == _CALLBACK:
                    return names
                if (sender, event) == (_REGISTRY, _GLOBAL):
                    names.add(body[8:].partition(b"\0")[0].decode())
    except (OSError, struct.error):
        return set()


@contextlib.contextmanager
def seat_added() -> Iterator[None]:
    """Make this process's next connection to the compositor one that offers a seat. The block must outlast it."""
    ours, relays = socket.socketpair()
    with relays:
        command = [sys.executable, "-I", seat.__file__, os.fspath(desktops_socket())]
        relay = children.start(command, on_parent_death=None, stdin=relays)
    # libwayland takes over this descriptor, and removes the variable. os.environ would not see that, and would
    # hand the variable on to children.
    os.putenv("WAYLAND_SOCKET", str(ours.detach()))
    try:
        yield
    finally:
        os.unsetenv("WAYLAND_SOCKET")
        children.stop(relay)
