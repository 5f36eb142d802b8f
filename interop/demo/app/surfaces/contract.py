"""The contract of a surface. A back end overrides what it can do, and the rest does nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

import moderngl

from interop.demo.scenes.contract import InputEvent

DrawOver = Callable[[moderngl.Framebuffer, tuple[int, int]], None]  # given a target, and its size in pixels


class Surface:
    """The loop draws each frame in its own canvas, and then gives it to a surface that is `live`."""

    live: ClassVar[bool]  # someone watches it, so frames are presented, and `run` paces them

    def show(self, size: tuple[int, int]) -> None:
        """Appear, before the first frame."""

    @property
    def size_pixels(self) -> tuple[int, int] | None:
        """The size at which it shows frames. None while it shows none, as when it is minimised."""
        return None

    @property
    def closed(self) -> bool:
        """Whether its user has asked to end."""
        return False

    def present(self, canvas: moderngl.Framebuffer, over: DrawOver | None = None) -> None:
        """Show a frame, and what `over` then draws, which stays out of the canvas."""

    def poll(self, wait_seconds: float = 0) -> Sequence[InputEvent]:
        """The input since the last call. It may wait that long for some."""
        return ()

    def set_title(self, title: str) -> None:
        pass

    def toggle_full_screen(self) -> None:
        pass

    def close(self) -> None:
        """While the GL context is still there."""
