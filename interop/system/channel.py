"""Messages between two processes: lines of JSON on a socket, typed with msgspec."""

from __future__ import annotations

import contextlib
import json
import math
import selectors
import socket
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

import msgspec

if TYPE_CHECKING:
    from typing_extensions import TypeForm

Message = TypeVar("Message")

_CHUNK_BYTES = 2**18
_LONGEST_SELECT_SECONDS = 86400


class Channel:
    """One end of a connection. It owns the socket."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(True)  # whatever default timeout the user's program has set
        self._socket = connection
        self._received = bytearray()
        self._has_ended = False

    def send(self, message: object) -> None:
        # msgspec's own encoder refuses a file name that is not valid Unicode.
        self.send_line(json.dumps(msgspec.to_builtins(message)))

    def send_line(self, line: str) -> None:
        with contextlib.suppress(OSError):  # the peer has gone, which the next `receive` shows
            self._socket.sendall(f"{line}\n".encode())

    @property
    def is_ready(self) -> bool:
        """Whether `receive` would return or raise at once."""
        return self._has_ended or b"\n" in self._received

    def wait(self, seconds: float = math.inf, also: Sequence[socket.socket] = ()) -> bool:
        """Wait until this channel is ready or one of `also` is readable. Return False if time ran out first."""
        deadline = time.monotonic() + seconds
        with selectors.DefaultSelector() as selector:
            for connection in (self._socket, *also):
                selector.register(connection, selectors.EVENT_READ)
            while not self.is_ready:
                events = selector.select(min(deadline - time.monotonic(), _LONGEST_SELECT_SECONDS))
                if any(key.fileobj is not self._socket for key, _ in events):
                    return True
                if events:
                    self._read()
                elif time.monotonic() >= deadline:
                    return False
        return True

    def _read(self) -> None:
        try:
            chunk = self._socket.recv(_CHUNK_BYTES)
        except ConnectionError:
            chunk = b""
        self._received += chunk
        self._has_ended = not chunk

    def receive(self, kind: TypeForm[Message]) -> Message:
        """Wait for the next message. Raise EOFError if the peer has ended, even in the middle of one."""
        while not self.is_ready:
            self._read()
        line, newline, self._received = self._received.partition(b"\n")
        if not newline:
            raise EOFError
        text = line.decode(errors="replace")  # the probe passes on text in any encoding
        return msgspec.convert(json.loads(text), kind, str_keys=True)

    def messages(self, kind: TypeForm[Message]) -> Iterator[Message]:
        """Yield messages until the peer ends."""
        with contextlib.suppress(EOFError):
            while True:
                yield self.receive(kind)

    def stop_sending(self) -> None:
        """Let the peer see the end, even if a forked copy of this process holds the socket too."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._socket.close()
