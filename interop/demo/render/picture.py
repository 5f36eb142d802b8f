"""A picture that OpenCL finishes, which leaves GL only a copy."""

from __future__ import annotations

import itertools

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.demo.render import glow
from interop.demo.render.view import View
from interop.sharing.bridge import Bridge
from interop.sharing.cl import memory, programs

_GROUP = 64
_TAPS = np.dtype([("at", np.int32, 4), ("weights", np.float32, 4)])


class Picture:
    """`light` holds a float4 a pixel, and `shared` its RGBA8. The rows of both are `stride` pixels long."""

    def __init__(self, bridge: Bridge, size: tuple[int, int], stride: int) -> None:
        self._gl, self.size, self.stride = bridge.gl, size, stride
        pixels = stride * size[1]
        memory.require_room(bridge.device, "pixels", pixels, largest_bytes=16, total_bytes=48, host_bytes=32)
        self.light = memory.allocate(bridge.queue, pixels * 16)
        self.shared = bridge.buffer(
            pixels * 4, access="write"
        )  # every transport shares a buffer with no copy
        self._texture = bridge.gl.texture((stride, size[1]), 4)
        self._framebuffer = bridge.gl.framebuffer([self._texture])

    def show(self, view: View) -> None:
        self._texture.write(self.shared.gl)
        self._gl.copy_framebuffer(view.target, self._framebuffer)  # as much as the target has room for

    def close(self) -> None:
        self.shared.close()
        self._framebuffer.release()
        self._texture.release()


class PictureGlow:
    """What `Glow` does in GL, from the light of `picture` to its pixels.

    The program is band_glow.cl, which takes a row at a time, or glow.cl, which takes a pixel.
    """

    def __init__(
        self, queue: cl.CommandQueue, program: programs.Program, picture: Picture, by_rows: bool
    ) -> None:
        self._queue, self._program, self._picture, self._by_rows = queue, program, picture, by_rows
        self._launches: list[tuple[programs.Kernel, tuple[int, ...], tuple[int, ...]]] = []

    def _plan(self, reach_up: float) -> None:
        queue, program, picture = self._queue, self._program, self._picture
        shares = glow.shares_for(picture.size)
        sizes = [glow.level_size(picture.size, level) for level in range(len(shares))]
        strides = [picture.stride, *(width for width, _ in sizes[1:])]
        levels = [
            picture.light,
            *(memory.allocate(queue, 16 * width * height) for width, height in sizes[1:]),
        ]

        def arguments(source: int, target: int, reach: float) -> list[object]:
            """From the source's buffer to the taps."""
            across = _taps(sizes[source][0], sizes[target][0], strides[target], reach)
            up = _taps(sizes[source][1], sizes[target][1], sizes[target][1], reach)
            written = levels[target] if target else picture.shared.cl
            from_source = levels[source], np.int32(strides[source])
            return [
                *from_source,
                written,
                np.int32(strides[target]),
                *(memory.upload(queue, each) for each in (across, up)),
            ]

        steps = list(itertools.pairwise(range(len(shares))))
        for finer, coarser in steps:
            self._add(
                program.spread,
                sizes[coarser],
                *arguments(finer, coarser, glow.REACH_DOWN),
                np.float32(1),
                np.int32(0),
            )
        for finer, coarser in reversed(steps[1:]):
            gain = np.float32(shares[coarser] / shares[finer])
            self._add(program.spread, sizes[finer], *arguments(coarser, finer, reach_up), gain, np.int32(1))
        self._add(
            program.tone, sizes[0], picture.light, *arguments(1, 0, 0), np.array(shares[:2], np.float32)
        )

    def _add(self, kernel: programs.Kernel, size: tuple[int, int], *arguments: object) -> None:
        kernel = kernel.another()
        kernel.set_args(*arguments)
        width, height = size
        if self._by_rows:
            self._launches.append((kernel, (height,), (1,)))
        else:
            self._launches.append((kernel, (memory.round_up(width, _GROUP), height), (_GROUP, 1)))

    def finish(self, view: View) -> None:
        if not self._launches:
            self._plan(glow.reach_up(view))
        for kernel, size, group in self._launches:
            kernel.enqueue(self._queue, size, group)


def _taps(source_length: int, length: int, count: int, reach: float) -> NDArray[np.void]:
    """For `count` pixels along one axis: two bilinear taps, `reach` of the source's pixels to either side."""
    middles = (np.arange(count) + 0.5) * source_length / length - 0.5
    places = np.clip(middles[:, None] + (-reach, -reach, reach, reach), 0, source_length - 1)
    is_second = np.array([0, 1, 0, 1])
    taps = np.empty(count, _TAPS)
    taps["at"] = np.minimum(places.astype(int) + is_second, source_length - 1)
    taps["weights"] = np.where(is_second, places % 1, 1 - places % 1) / 2
    return taps
