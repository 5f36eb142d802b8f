"""A seat with no devices, for GLFW 3.4, which crashes as it starts under a Wayland compositor that offers no seat.

This script relays between GLFW, on its standard input, and the compositor whose socket is its argument. It offers
the clipboard's manager to GLFW under the name of a seat. That object sends no events, just like a seat with no
devices, and there is no clipboard without a seat. All else passes through unchanged, until either side hangs up.

It is a process of its own, since a driver may wait for the compositor in a call that holds Python's lock.
"""

import contextlib
import os
import socket
import struct
import sys
import threading

_REGISTRY = 2  # the client's first object. Its events and its request are the only ones that name interfaces
_SEAT, _STAND_IN = b"wl_seat", b"wl_data_device_manager"
_HEADER = struct.Struct("=2I")  # an object, and the message's size in bytes << 16 | its opcode
_MAX_DESCRIPTORS = 28  # that libwayland sends at once


def _string(text: bytes) -> bytes:
    return struct.pack("=I", len(text) + 1) + text + bytes(4 - len(text) % 4)


def _receive(source: socket.socket, size_bytes: int, descriptors: list[int]) -> bytes:
    """Return this many bytes, and add any file descriptors that came with them to the list."""
    data = b""
    while len(data) < size_bytes:
        part, received, _, _ = socket.recv_fds(source, size_bytes - len(data), _MAX_DESCRIPTORS)
        if not part:
            raise EOFError
        data += part
        descriptors += received
    return data


def _relay(source: socket.socket, destination: socket.socket, old: bytes, new: bytes) -> None:
    """Pass on messages and their file descriptors, with one interface renamed."""
    with contextlib.suppress(OSError, EOFError):
        while True:
            descriptors: list[int] = []
            target, size_and_opcode = _HEADER.unpack(_receive(source, _HEADER.size, descriptors))
            size, opcode = divmod(size_and_opcode, 2**16)
            body = _receive(source, size - _HEADER.size, descriptors)
            if target == _REGISTRY:
                body = body.replace(_string(old), _string(new))
            header = _HEADER.pack(target, (_HEADER.size + len(body)) << 16 | opcode)
            socket.send_fds(destination, [header + body], descriptors)
            for descriptor in descriptors:
                os.close(descriptor)
    destination.shutdown(socket.SHUT_RDWR)


if __name__ == "__main__":
    client, compositor = socket.socket(fileno=0), socket.socket(socket.AF_UNIX)
    compositor.connect(sys.argv[1])
    threading.Thread(target=_relay, args=(compositor, client, _STAND_IN, _SEAT)).start()
    _relay(client, compositor, _SEAT, _STAND_IN)
