"""The surface whose viewers are elsewhere. They get JPEG pictures and the status, and send their input as JSON.

A viewer acknowledges each picture that it shows, and gets no more while two are unacknowledged. So a slow one skips
frames, and delays neither itself nor the simulation. viewer.js is the other side.
"""

from __future__ import annotations

import contextlib
import dataclasses
import io
import json
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Annotated, Literal

import moderngl
import msgspec
from PIL import Image

from interop.demo.app.status import STARTING, Status
from interop.demo.app.surfaces import Command, DrawOver, Edit, InputTracker, Surface
from interop.demo.scenes.contract import Button, InputEvent, Modifier
from interop.errors import InteropError

_MAX_UNSHOWN = 2
_MAX_WAITING_EVENTS = 10_000  # a drag makes 250 a second, and a frame may take many seconds
_MAX_KEYS_PER_SECOND = 40  # a key may start the scene again, or write a file
_JPEG_QUALITY = 85
_Number = Annotated[float, msgspec.Meta(ge=-100, le=100)]
_Event = InputEvent | Command | Edit


class _Message(msgspec.Struct, tag_field="type", tag=str.lower, forbid_unknown_fields=True, kw_only=True):
    modifiers: frozenset[Modifier] = frozenset()


class Shown(_Message):
    pass


class Move(_Message):
    x: _Number
    y: _Number


class Click(_Message):
    button: Button
    down: bool


class Wheel(_Message):
    dx: _Number
    dy: _Number


class Key(_Message):
    key: Annotated[str, msgspec.Meta(pattern=r"\A([^\x00-\x20]|[a-z][a-z0-9]{1,5})\Z")]
    down: bool


class Press(_Message):
    name: Literal["pause", "resume", "step", "reset", "still", "record", "stop"]


class Set(_Message):
    name: str
    value: bool | int | float | str
    serial: int  # rises with each. The status names the last that it reflects


class Readings(_Message):
    shown: bool


_DECODER = msgspec.json.Decoder(Shown | Move | Click | Wheel | Key | Press | Set | Readings)


class Link:
    """The connection to one viewer. `send` takes a picture or JSON, and must not wait for the viewer."""

    def __init__(self, send: Callable[[bytes | str], None], on_event: Callable[[_Event], None]) -> None:
        self.send, self._on_event, self.input = send, on_event, InputTracker(on_event)
        self.shows_readings = False
        self.serial_received = self.serial_polled = 0
        self._sent = self._shown = 0  # each is counted in one thread
        self._picture = b""
        self._unsent_status: str | None = None
        self._sending_status = threading.Lock()
        self._next_key = 0.0

    @property
    def has_room(self) -> bool:
        return self._sent - self._shown < _MAX_UNSHOWN

    def offer(self, picture: bytes) -> None:
        if self.has_room and picture != self._picture:
            self._sent, self._picture = self._sent + 1, picture
            self.send(picture)

    def offer_status(self, status_json: str, is_urgent: bool) -> None:
        """Send a status now or, if the viewer is behind, when it next shows a picture."""
        with self._sending_status:
            self._unsent_status = f'{{"serial": {self.serial_polled}, "status": {status_json}}}'
        if self.has_room or is_urgent:
            self._send_status()

    def _send_status(self) -> None:
        with self._sending_status:
            if self._unsent_status:
                self.send(self._unsent_status)
            self._unsent_status = None

    def receive(self, text: str | bytes) -> None:
        """Act on a message, or raise msgspec.DecodeError if it is none."""
        message = _DECODER.decode(text)
        self.input.modifiers = message.modifiers
        match message:
            case Shown():
                self._shown = min(self._shown + 1, self._sent)
                self._send_status()
            case Move(x, y):
                self.input.move(x, y)
            case Click(button, down):
                self.input.button(button, down)
            case Wheel(dx, dy):
                self.input.scroll(dx, dy)
            case Key(key, down) if not down or self._may_press():
                self.input.key(key, down)
            case Press(name) if self._may_press():
                self._on_event(Command(name))
            case Set(name, value, serial):
                self._on_event(Edit(name, value))
                self.serial_received = serial
            case Readings(shown):
                self.shows_readings = shown

    def _may_press(self) -> bool:
        """Return whether a key press is within the rate limit. A second's worth may come at once."""
        now = time.monotonic()
        if self._next_key > now:
            return False
        self._next_key = max(self._next_key, now - 1) + 1 / _MAX_KEYS_PER_SECOND
        return True


class RemoteSurface(Surface):
    live = has_panel = True

    def __init__(self) -> None:
        self.links: frozenset[Link] = frozenset()  # replaced whole, so that any thread may read it
        self._joining = threading.Lock()
        self._events: queue.Queue[_Event] = queue.Queue(_MAX_WAITING_EVENTS)
        self._encoder = ThreadPoolExecutor(1, "interop-jpeg")
        self._encoding: Future[None] | None = None
        self._size: tuple[int, int] | None = None
        self.status = Status(notice=STARTING)

    def join(self, send: Callable[[bytes | str], None]) -> Link:
        link = Link(send, self._add_event)
        with self._joining:
            link.offer_status(_as_json(self.status), is_urgent=True)
            self.links |= {link}
        return link

    def leave(self, link: Link) -> None:
        link.input.release_buttons()
        with self._joining:
            self.links -= {link}

    def _add_event(self, event: _Event) -> None:
        with contextlib.suppress(queue.Full):
            self._events.put_nowait(event)

    def show(self, size: tuple[int, int]) -> None:
        self._size = size

    @property
    def size_pixels(self) -> tuple[int, int] | None:
        return self._size if self.links else None

    @property
    def shows_readings(self) -> bool:
        return any(link.shows_readings for link in self.links)

    def present(self, canvas: moderngl.Framebuffer, over: DrawOver | None = None) -> None:
        if self._encoding:
            if not self._encoding.done():
                return
            self._encoding.result()
        if any(link.has_room for link in self.links):
            self._encoding = self._encoder.submit(self._send, canvas.read(components=4), canvas.size)

    def _send(self, pixels: bytes, size: tuple[int, int]) -> None:
        file = io.BytesIO()
        upright = Image.frombuffer("RGBX", size, pixels, "raw", "RGBX", 0, -1)
        # No subsampling, since a star's colour is in a pixel or two.
        upright.save(file, "JPEG", quality=_JPEG_QUALITY, subsampling="4:4:4")
        for link in self.links:
            link.offer(file.getvalue())

    def poll(self, wait_seconds: float = 0) -> list[_Event]:
        # A link counts an edit once that is in the queue, so all that it has counted are taken below.
        for link in self.links:
            link.serial_polled = link.serial_received
        events = []
        with contextlib.suppress(queue.Empty):
            events.append(self._events.get(timeout=max(wait_seconds, 0)))
            events += [self._events.get_nowait() for _ in range(self._events.qsize())]
        return events

    def set_status(self, status: Status) -> None:
        with self._joining:
            self.status, status_json = status, _as_json(status)
            for link in self.links:
                link.offer_status(status_json, is_urgent=status.has_ended)

    def end(self, notice: str, error: BaseException | None = None) -> None:
        """Tell the viewers that no more pictures will come, and of any error that is the cause."""
        text = ""
        if isinstance(error, Exception):
            text = str(error) if isinstance(error, InteropError) else f"{type(error).__name__}: {error}"
        self.set_status(dataclasses.replace(self.status, notice=notice, error=text, has_ended=True))

    def close(self) -> None:
        self._encoder.shutdown()


def _as_json(status: Status) -> str:
    return json.dumps(vars(status) | {"files": list(status.files)}, default=vars)
