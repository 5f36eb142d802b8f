"""A remote surface as a Jupyter widget. Frames are made between cells, by a task in the kernel's own thread."""

from __future__ import annotations

import asyncio
import contextlib
import importlib.resources
import threading
from collections.abc import Iterator

import anywidget
from IPython.display import display

from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import RunOptions
from interop.demo.app.outputs import Console
from interop.demo.app.surfaces.remote import Link, RemoteSurface
from interop.demo.app.viewer import Viewer

_RESTING_SECONDS = 0.01
_STOPPED = "Stopped. Call show() to go on."
_FOLDER = importlib.resources.files("interop.demo.app.surfaces")


class Widget(anywidget.AnyWidget):
    _esm = "\n".join((_FOLDER / name).read_text("utf-8") for name in ("viewer.js", "panel.js", "widget.js"))
    _css = (_FOLDER / "panel.css").read_text("utf-8")

    def __init__(self, surface: RemoteSurface) -> None:
        super().__init__()
        self._surface = surface
        self._link: Link | None = None
        self.on_msg(self._receive)

    def _receive(self, widget: object, text: str, buffers: object) -> None:
        if text == "hello":  # from a new view, which need not acknowledge the pictures that earlier ones got
            old, self._link = self._link, self._surface.join(self._send_to_views)
            if old:
                self._surface.leave(old)
        elif self._link:
            self._link.receive(text)

    def _send_to_views(self, message: bytes | str) -> None:
        if isinstance(message, str):
            self.send(message)
        else:
            self.send("", [message])


@contextlib.contextmanager
def playing(options: RunOptions, loop: FrameLoop, console: Console) -> Iterator[Widget]:
    """Play inside the block, but rest while no view is ready for a picture, as when the page is hidden."""
    surface = RemoteSurface()
    widget = Widget(surface)

    async def play(viewer: Viewer) -> None:
        try:
            while True:
                await asyncio.sleep(viewer.seconds_until_due)
                if not any(link.has_room for link in surface.links):
                    await asyncio.sleep(_RESTING_SECONDS)
                    continue
                loop.bridge.make_current()
                if not viewer.next_frame():
                    break
        except Exception as error:  # nothing waits for this task, so the view must report it
            surface.end(_STOPPED, error)
            raise
        stack.close()

    with loop.shown_on(surface), contextlib.ExitStack() as stack:
        viewer = Viewer(options, loop, threading.Event(), console)
        stack.callback(surface.end, _STOPPED)
        stack.enter_context(viewer.opened())
        task = asyncio.ensure_future(play(viewer))
        display(widget)  # type: ignore[no-untyped-call]
        try:
            yield widget
        finally:
            task.cancel()
