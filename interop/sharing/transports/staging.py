"""moderngl's buffer methods, for a buffer that GL will not map: each works on a scratch copy."""

import contextlib
from collections.abc import Iterator
from typing import Any

import moderngl

from interop.errors import UsageError


class Staging:
    def __init__(self, buffer: moderngl.Buffer) -> None:
        self._buffer = buffer

    @contextlib.contextmanager
    def _scratch(
        self, size: int = -1, offset: int = 0, *, load: bool = False, store: bool = False
    ) -> Iterator[moderngl.Buffer]:
        """Yield a scratch buffer for a range. `load` fills it from the range, and `store` copies it back."""
        buffer, gl = self._buffer, self._buffer.ctx
        size = buffer.size - offset if size < 0 else size
        if offset < 0 or size <= 0 or offset + size > buffer.size:
            raise UsageError(f"{size} bytes at offset {offset} are not within a buffer of {buffer.size}.")
        scratch = gl.buffer(reserve=size, dynamic=True)
        try:
            if load:
                gl.copy_buffer(scratch, buffer, size, read_offset=offset)
            yield scratch
            if store:
                gl.copy_buffer(buffer, scratch, size, write_offset=offset)
                gl.finish()  # NVIDIA lets a later glBufferSubData overtake this copy
        finally:
            scratch.release()

    def read(self, size: int = -1, offset: int = 0) -> bytes:
        with self._scratch(size, offset, load=True) as scratch:
            return scratch.read()

    def read_into(self, buffer: Any, size: int = -1, offset: int = 0, write_offset: int = 0) -> None:
        with self._scratch(size, offset, load=True) as scratch:
            scratch.read_into(buffer, write_offset=write_offset)

    def write(self, data: Any, offset: int = 0) -> None:
        if size := memoryview(data).nbytes:
            with self._scratch(size, offset, store=True) as scratch:
                scratch.write(data)

    def clear(self, size: int = -1, offset: int = 0, chunk: bytes | None = None) -> None:
        with self._scratch(size, offset, store=True) as scratch:
            scratch.clear(chunk=chunk)

    def read_chunks(self, *arguments: Any, **options: Any) -> bytes:
        with self._scratch(load=True) as scratch:
            return scratch.read_chunks(*arguments, **options)

    def read_chunks_into(self, *arguments: Any, **options: Any) -> None:
        with self._scratch(load=True) as scratch:
            scratch.read_chunks_into(*arguments, **options)

    def write_chunks(self, *arguments: Any, **options: Any) -> None:
        with self._scratch(load=True, store=True) as scratch:
            scratch.write_chunks(*arguments, **options)
