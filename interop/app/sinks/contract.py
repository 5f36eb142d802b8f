"""The contract of a frame sink."""

from types import TracebackType
from typing import Protocol, Self

import moderngl


class Sink(Protocol):
    """It gets each new frame once, and finishes its file when its `with` block ends well."""

    def write(self, canvas: moderngl.Framebuffer, /) -> None:
        """Called as the next frame's hand-over begins, before the scene steps, or when no frame follows.

        GL work that it starts and does not wait for runs beside OpenCL's work on that next frame.
        """

    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...
