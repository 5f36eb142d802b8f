"""The sink that keeps the last frame, as a PNG."""

from collections.abc import Callable
from pathlib import Path
from typing import Self

import moderngl

from interop.demo.app.loop import FrameLoop
from interop.system import files
from interop.video import stills
from interop.video.ending import claim_partial


class StillSink:
    def __init__(self, path: Path, loop: FrameLoop, warn: Callable[[str], None]) -> None:
        self._path, self._loop, self._warn = path, loop, warn
        self._has_frame = self.is_interrupted = False
        self.written: Path | None = None

    def write(self, canvas: moderngl.Framebuffer) -> None:
        self._has_frame = True  # only the last is read, and by then a resize may have replaced this canvas

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        if kind is None and self._has_frame:
            self.written = path = files.writable(self._path)
            if self.is_interrupted and path.exists():
                self.written = claim_partial(path)
                self._warn(f"{path.name} is left as it was. The frame that was reached is in {self.written}.")
            stills.save(self._loop.canvas, self.written)
