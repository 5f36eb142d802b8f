"""The surface whose viewers are elsewhere. They get JPEG pictures, and send their input as JSON.

A viewer acknowledges each picture that it shows, and gets no more while two are unacknowledged. So a slow one skips
frames, and delays neither itself nor the simulation. viewer.js is the other side.
"""

from __future__ import annotations

import contextlib
import io
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Annotated

import moderngl
import msgspec
from PIL import Image

from interop.demo.app.surfaces import DrawOver, InputTracker, Surface
from interop.demo.render import canvas as canvases
from interop.demo.scenes.contract import Button, InputEvent, Modifier

_MOST_UNSHOWN = 2
_MOST_WAITING_EVENTS = 1000
_MOST_KEYS_PER_SECOND = 40  # a key may start the scene again, or write a file
_JPEG_QUALITY = 85
_Number = Annotated[float, msgspec.Meta(ge=-100, le=100)]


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


_DECODER = msgspec.json.Decoder(Shown | Move | Click | Wheel | Key)


class Link:
    """The connection to one viewer. `send` takes a picture or a title, and must not wait for the viewer."""

    def __init__(self, send: Callable[[bytes | str], None], on_event: Callable[[InputEvent], None]) -> None:
        self.send, self.input = send, InputTracker(on_event)
        self._sent = self._shown = 0  # each is counted in one thread
        self._picture = b""
        self._next_key = 0.0

    @property
    def has_room(self) -> bool:
        return self._sent - self._shown < _MOST_UNSHOWN

    def offer(self, picture: bytes) -> None:
        if self.has_room and picture != self._picture:
            self._sent, self._picture = self._sent + 1, picture
            self.send(picture)

    def receive(self, text: str | bytes) -> None:
        """Act on a message, or raise msgspec.DecodeError if it is none."""
        message = _DECODER.decode(text)
        self.input.modifiers = message.modifiers
        match message:
            case Shown():
                self._shown = min(self._shown + 1, self._sent)
            case Move(x, y):
                self.input.move(x, y)
            case Click(button, down):
                self.input.button(button, down)
            case Wheel(dx, dy):
                self.input.scroll(dx, dy)
            case Key(key, down) if not down or self._may_press():
                self.input.key(key, down)

    def _may_press(self) -> bool:
        """Return whether a key press is within the rate limit. A second's worth may come at once."""
        now = time.monotonic()
        if self._next_key > now:
            return False
        self._next_key = max(self._next_key, now - 1) + 1 / _MOST_KEYS_PER_SECOND
        return True


class RemoteSurface(Surface):
    live = True

    def __init__(self) -> None:
        self.links: frozenset[Link] = frozenset()  # replaced whole, so that any thread may read it
        self._joining = threading.Lock()
        self._events: queue.Queue[InputEvent] = queue.Queue(_MOST_WAITING_EVENTS)
        self._encoder = ThreadPoolExecutor(1, "interop-jpeg")
        self._encoding: Future[None] | None = None
        self._size: tuple[int, int] | None = None
        self._title = "interop"
        self._copy: moderngl.Framebuffer | None = None

    def join(self, send: Callable[[bytes | str], None]) -> Link:
        link = Link(send, self._add_event)
        send(self._title)
        with self._joining:
            self.links |= {link}
        return link

    def leave(self, link: Link) -> None:
        link.input.release_buttons()
        with self._joining:
            self.links -= {link}

    def _add_event(self, event: InputEvent) -> None:
        with contextlib.suppress(queue.Full):
            self._events.put_nowait(event)

    def show(self, size: tuple[int, int]) -> None:
        self._size = size

    @property
    def size_pixels(self) -> tuple[int, int] | None:
        return self._size if self.links else None

    def present(self, canvas: moderngl.Framebuffer, over: DrawOver | None = None) -> None:
        if over:  # in every frame, since that is when the overlay takes its input
            canvas = self._copy_of(canvas)
            over(canvas, canvas.size)
        if self._encoding:
            if not self._encoding.done():
                return
            self._encoding.result()
        if any(link.has_room for link in self.links):
            self._encoding = self._encoder.submit(self._send, canvas.read(components=4), canvas.size)

    def _copy_of(self, canvas: moderngl.Framebuffer) -> moderngl.Framebuffer:
        if not self._copy or self._copy.size != canvas.size:
            canvases.release(self._copy)
            self._copy = canvases.create(canvas.ctx, canvas.size)
        canvas.ctx.copy_framebuffer(self._copy, canvas)
        return self._copy

    def _send(self, pixels: bytes, size: tuple[int, int]) -> None:
        file = io.BytesIO()
        upright = Image.frombuffer("RGBX", size, pixels, "raw", "RGBX", 0, -1)
        # No subsampling, since a star's colour is in a pixel or two.
        upright.save(file, "JPEG", quality=_JPEG_QUALITY, subsampling="4:4:4")
        for link in self.links:
            link.offer(file.getvalue())

    def poll(self, wait_seconds: float = 0) -> list[InputEvent]:
        events = []
        with contextlib.suppress(queue.Empty):
            events.append(self._events.get(timeout=max(wait_seconds, 0)))
            events += [self._events.get_nowait() for _ in range(self._events.qsize())]
        return events

    def set_title(self, title: str) -> None:
        self._title = title
        for link in self.links:
            if link.has_room:
                link.send(title)

    def close(self) -> None:
        self._encoder.shutdown()
        canvases.release(self._copy)
        self._copy = None
