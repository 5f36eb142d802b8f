"""The contract of a frame sink."""

from types import TracebackType
from typing import Protocol, Self

import moderngl


class Sink(Protocol):
    """It gets each new frame once, and finishes its file when its `with` block ends well."""

    def write(self, canvas: moderngl.Framebuffer, /) -> None:
        """Called once the frame's calls have been made. GL may still be at work."""

    def __enter__(self) -> Self: ...
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None: ...
