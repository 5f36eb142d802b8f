"""Whole pictures drawn by OpenCL on a CPU, which leaves GL only a copy; kernels/bands.cl has the method."""

from __future__ import annotations

import itertools

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.compute import memory, programs, quirks
from interop.render import glow
from interop.render.view import View
from interop.sharing.bridge import Bridge

WORKLOAD_VERSION = 2  # of the scenes that draw in this way. In release 1.0.0, GL finished their pictures
_WIDEST_VECTOR = 16
_GROUP = 256
_BANDS_A_CORE = 4  # more share the work out better, but each looks through all the points
_TAPS = np.dtype([("at", np.int32, 4), ("weights", np.float32, 4)])


def suits(bridge: Bridge) -> bool:
    return quirks.computes_in_host_memory(bridge.device)


def vector_width(device: cl.Device) -> int:
    """The programs' WIDTH."""
    return _WIDEST_VECTOR // 2 if quirks.breaks_wide_vectors(device) else _WIDEST_VECTOR


class Bands:
    """`light` holds a float4 a pixel, and `picture` its RGBA8. The rows of both are `stride` pixels long."""

    def __init__(self, bridge: Bridge, program: programs.Program, size: tuple[int, int], count: int) -> None:
        self._gl, self._queue, self._program = bridge.gl, bridge.queue, program
        self.size, self._count = size, count
        self.stride = memory.round_up(size[0], _WIDEST_VECTOR) + _WIDEST_VECTOR
        pixels = self.stride * size[1]
        memory.require_room(bridge.device, "pixels", pixels, largest_bytes=16, total_bytes=32, host_bytes=32)
        self.light = memory.allocate(bridge.queue, pixels * 16)
        self.picture = bridge.buffer(pixels * 4, access="write")
        self._rows = memory.allocate(bridge.queue, count * 4)
        self._texture = bridge.gl.texture((self.stride, size[1]), 4)
        self._framebuffer = bridge.gl.framebuffer([self._texture])

    def paint(self, view: View, points: tuple[object, ...], *settings: object) -> None:
        """Run the program's `find_rows` on `points`, and then its `splat`, which takes `settings` too."""
        queue, program = self._queue, self._program
        common = self._rows, np.array(self.size, np.int32), view.matrix, np.uint32(self._count), *points
        program.find_rows(queue, (memory.round_up(self._count, _GROUP),), (_GROUP,), *common)
        bands = min(_BANDS_A_CORE * queue.device.max_compute_units, self.size[1])
        program.splat(queue, (bands,), (1,), self.light, np.int32(self.stride), *common, *settings)

    def show(self, view: View) -> None:
        self._texture.write(self.picture.gl)
        self._gl.copy_framebuffer(view.target, self._framebuffer)  # as much as the target has room for

    def close(self) -> None:
        self.picture.close()
        self._framebuffer.release()
        self._texture.release()


class BandGlow:
    """What `Glow` does in GL, from the light of `bands` to its picture."""

    def __init__(self, queue: cl.CommandQueue, program: programs.Program, bands: Bands) -> None:
        self._queue, self._program = queue, program
        self.shares = shares = glow.shares_for(bands.size)
        sizes = [glow.level_size(bands.size, level) for level in range(len(shares))]
        strides = [bands.stride, *(width for width, _ in sizes[1:])]
        levels = [bands.light, *(memory.allocate(queue, 16 * width * height) for width, height in sizes[1:])]

        def arguments(source: int, target: int, reach: float) -> list[object]:
            """From the source's buffer to the taps."""
            across = _taps(sizes[source][0], sizes[target][0], strides[target], reach)
            up = _taps(sizes[source][1], sizes[target][1], sizes[target][1], reach)
            written = levels[target] if target else bands.picture.cl
            from_source = levels[source], np.int32(strides[source])
            return [
                *from_source,
                written,
                np.int32(strides[target]),
                *(memory.upload(queue, each) for each in (across, up)),
            ]

        self._launches: list[tuple[programs.Kernel, int]] = []
        steps = list(itertools.pairwise(range(len(shares))))
        for finer, coarser in steps:
            self._add(
                program.spread,
                sizes[coarser][1],
                *arguments(finer, coarser, glow.REACH_DOWN),
                np.float32(1),
                np.int32(0),
            )
        for finer, coarser in reversed(steps[1:]):
            gain = np.float32(shares[coarser] / shares[finer])
            self._add(
                program.spread, sizes[finer][1], *arguments(coarser, finer, glow.REACH_UP), gain, np.int32(1)
            )
        self._add(
            program.tone, sizes[0][1], bands.light, *arguments(1, 0, 0), np.array(shares[:2], np.float32)
        )

    def _add(self, kernel: programs.Kernel, rows: int, *arguments: object) -> None:
        kernel = kernel.another()
        kernel.set_args(*arguments)
        self._launches.append((kernel, rows))

    def finish(self) -> None:
        for kernel, rows in self._launches:
            kernel.enqueue(self._queue, (rows,), (1,))


def _taps(source_length: int, length: int, count: int, reach: float) -> NDArray[np.void]:
    """For `count` pixels along one axis: two bilinear taps, `reach` of the source's pixels to either side."""
    middles = (np.arange(count) + 0.5) * source_length / length - 0.5
    places = np.clip(middles[:, None] + (-reach, -reach, reach, reach), 0, source_length - 1)
    is_second = np.array([0, 1, 0, 1])
    taps = np.empty(count, _TAPS)
    taps["at"] = np.minimum(places.astype(int) + is_second, source_length - 1)
    taps["weights"] = np.where(is_second, places % 1, 1 - places % 1) / 2
    return taps
