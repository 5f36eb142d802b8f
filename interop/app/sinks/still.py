"""The sink that keeps the last frame, as a PNG."""

from pathlib import Path
from typing import Self

import moderngl

from interop.app.loop import FrameLoop
from interop.system import files
from interop.video import stills


class StillSink:
    def __init__(self, path: Path, loop: FrameLoop) -> None:
        self._path, self._loop = path, loop
        self._has_frame = False

    def write(self, canvas: moderngl.Framebuffer) -> None:
        self._has_frame = True  # only the last is read, and by then a resize may have replaced this canvas

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        if kind is None and self._has_frame:
            stills.save(self._loop.canvas, files.writable(self._path))
