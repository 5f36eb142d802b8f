"""Checks of one transport, which press it harder than its trial does."""

from __future__ import annotations

import contextlib
import functools
import itertools
import time
from collections.abc import Iterator
from typing import Any

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.errors import MachineError, UsageError
from interop.gate.verify.checks.fixture import Fixture, SkipError
from interop.sharing import formats, round_trip
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Check
from interop.sharing.cl import memory
from interop.sharing.cl.programs import Program
from interop.sharing.formats import ImageKind, TextureFormat
from interop.sharing.gl import shaders
from interop.sharing.named import contents_of
from interop.sharing.shared import SharedBuffer
from interop.system import sources

_WORDS = 65_537
_GROUP = (1,)  # one size for all launches, or PoCL would compile the kernel again for each


class _Accessor:
    """Reads and writes a shared buffer as each API really does: with a kernel, and in the vertex stage."""

    def __init__(self, bridge: Bridge) -> None:
        self.bridge, self.gl = bridge, bridge.gl
        self.kernels: Program = bridge.program(sources.kernel("verify/sharing"))
        self.shader = shaders.build(bridge.gl, sources.shader("verify_words"), ("result",))

    def cl_writes(self, shared: SharedBuffer, values: NDArray[Any]) -> None:
        source = memory.upload(self.bridge.queue, values)
        with self.bridge.acquire(shared):
            self.kernels.copy_bytes(self.bridge.queue, (values.nbytes,), _GROUP, source, shared.cl)

    def cl_reads(self, shared: SharedBuffer, like: NDArray[Any]) -> NDArray[Any]:
        target = memory.upload(self.bridge.queue, np.zeros_like(like))
        with self.bridge.acquire(shared):
            self.kernels.copy_bytes(self.bridge.queue, (like.nbytes,), _GROUP, shared.cl, target)
        return memory.download(self.bridge.queue, target, like.shape, like.dtype)

    def gl_copies(
        self, source: moderngl.Buffer, target: moderngl.Buffer, amount: int = 0, delay: int = 0
    ) -> None:
        """Issue GL's copy from `source` to `target`, adding `amount` to each word, and do not wait for it."""
        shaders.set_uniforms(self.shader, amount=amount, delay=delay)
        array = self.gl.vertex_array(self.shader, [(source, "u4", "given")])
        array.transform(target, moderngl.POINTS)
        array.release()


@functools.lru_cache(1)
def _accessor(bridge: Bridge) -> _Accessor:
    return _Accessor(bridge)


def _words(buffer: moderngl.Buffer) -> NDArray[np.uint32]:
    return np.frombuffer(buffer.read(), np.uint32)


def trial(fixture: Fixture, transport: str) -> Iterator[Check]:
    """Only a script from an archive runs this. The runner has the result from its survey."""
    bridge = fixture.bridge(transport, textures=transport)
    yield round_trip.through_buffer(bridge)
    with contextlib.suppress(MachineError):  # to refuse textures is no fault
        yield round_trip.through_texture(bridge)


def cl_to_gl(fixture: Fixture, transport: str) -> Iterator[Check]:
    accessor = _accessor(fixture.bridge(transport))
    seen = accessor.gl.buffer(reserve=_WORDS * 4)
    for access in ("write", "read-write"):
        with contextlib.closing(accessor.bridge.buffer(_WORDS * 4, access=access)) as shared:
            for values in fixture.integers((3, _WORDS)):
                accessor.cl_writes(shared, values)
                accessor.gl_copies(shared.gl, seen)
                yield Check.compare(f"access {access}", _words(seen), values)


def gl_to_cl(fixture: Fixture, transport: str) -> Iterator[Check]:
    accessor, values = _accessor(fixture.bridge(transport)), fixture.integers(_WORDS)
    source = accessor.gl.buffer(values)
    for access in ("read", "read-write"):
        with contextlib.closing(accessor.bridge.buffer(_WORDS * 4, access=access)) as shared:
            for amount in range(3):
                accessor.gl_copies(source, shared.gl, amount)
                yield Check.compare(f"access {access}", accessor.cl_reads(shared, values), values + amount)


def read_write(fixture: Fixture, transport: str) -> Iterator[Check]:
    yield round_trip.through_buffer(fixture.bridge(transport), _WORDS)


def odd_sizes(fixture: Fixture, transport: str) -> Iterator[Check]:
    accessor = _accessor(fixture.bridge(transport))
    for size in (1, 2, 3, 5, 127, 4095, 4097, 2**21 + 1):
        there, back = fixture.integers((2, size), np.uint8)
        with contextlib.closing(accessor.bridge.buffer(size)) as shared:
            shared.gl.write(there)
            yield Check.compare(f"{size} bytes", accessor.cl_reads(shared, there), there)
            accessor.cl_writes(shared, back)
            yield Check.compare(f"{size} bytes", np.frombuffer(shared.gl.read(), np.uint8), back)


def _exchange(
    fixture: Fixture, bridge: Bridge, size: tuple[int, int], components: int, dtype: str
) -> Iterator[Check]:
    """Pass a texture each way, unless the device lacks this format or the transport would fall back for it."""
    stored = np.dtype({"f1": "u1", "nu2": "u2"}.get(dtype, dtype))
    normalised = dtype in ("f1", "nu2")
    suffix, in_kernel = {"f": ("f", "f4"), "n": ("f", "f4"), "i": ("i", "i4"), "u": ("ui", "u4")}[dtype[0]]
    scale = np.iinfo(stored).max if normalised else 1
    form, shape = TextureFormat(components, dtype), (2, size[1], size[0], 4)
    there, back = (
        fixture.random.normal(size=shape).astype(stored)
        if stored.kind == "f"
        else fixture.integers(shape, f"u{stored.itemsize}").view(stored)
    )
    with contextlib.ExitStack() as stack:
        try:
            source = bridge.image(ImageKind.TEXTURE, size, form, "read", allow_faulty=True)
            stack.callback(source.close)
            target = bridge.image(ImageKind.TEXTURE, size, form, "write", allow_faulty=True)
            stack.callback(target.close)
        except UsageError:
            return
        if target.transport != bridge.texture_transport:
            return
        source.gl.write(there[..., :components].copy())
        given = (back / scale if normalised else back).astype(in_kernel)
        buffers = [memory.upload(bridge.queue, values) for values in (np.zeros_like(given), given)]
        with bridge.acquire(source, target):
            kernel = getattr(_accessor(bridge).kernels, f"exchange_{suffix}")
            kernel(bridge.queue, size, _GROUP * 2, source.cl, *buffers, target.cl)
        seen = memory.download(bridge.queue, buffers[0], given.shape, in_kernel).astype(float)
        got = np.frombuffer(target.gl.read(), stored).reshape(size[1], size[0], components).astype(float)
    name = f"{components}×{dtype} at {size[0]}×{size[1]}"
    slack = 1e-4 if dtype == "f2" else 0  # a driver may flush a denormal half to zero
    yield Check.compare(
        name, seen[..., :components] * scale, there[..., :components], 0.1 if normalised else slack
    )
    yield Check.compare(name, got, back[..., :components], slack)


def _require_images(fixture: Fixture) -> None:
    if not fixture.device.image_support:
        raise SkipError("the device has no images")


def texture_formats(fixture: Fixture, transport: str, guaranteed: bool = True) -> Iterator[Check]:
    """The specification guarantees four channels; R8 and R32F are too common to leave out."""
    _require_images(fixture)
    for components, dtype in itertools.product((4, 2, 1), formats.DTYPES):
        if guaranteed == (components == 4 or (components, dtype) in [(1, "f1"), (1, "f4")]):
            yield from _exchange(fixture, fixture.bridge(transport), (37, 19), components, dtype)


def optional_texture_formats(fixture: Fixture) -> Iterator[Check]:
    return texture_formats(fixture, fixture.setup.best_texture_transport, guaranteed=False)


def texture_sizes(fixture: Fixture, transport: str) -> Iterator[Check]:
    """GL and OpenCL must agree on a tiled layout, which changes with the height."""
    _require_images(fixture)
    narrow = [(67, height) for height in (7, 9, 17, 33, 47, 65, 97, 129, 191)]
    for size in [(1, 1), (2049, 1), (1, 2049), (1281, 721), *narrow]:
        yield from _exchange(fixture, fixture.bridge(transport), size, 4, "f1")


def texture_kinds(fixture: Fixture, transport: str) -> Iterator[Check]:
    """Check 3D textures, arrays and renderbuffers, where the transport carries them."""
    _require_images(fixture)
    bridge, carried = fixture.bridge(transport), 0
    kernels, calls = bridge.program(sources.kernel("image_kinds")), bridge.calls
    kinds = [
        ("3D texture", bridge.texture3d, (13, 9, 5), "3d"),
        ("texture array", bridge.texture_array, (13, 9, 5), "array"),
        ("renderbuffer", bridge.renderbuffer, (13, 9), "2d"),
    ]
    writes_3d = "cl_khr_3d_image_writes" in fixture.device.extensions.split()
    for (name, make, size, suffix), dtype in itertools.product(kinds, ("f1", "f4")):
        there, back = fixture.integers((2, *reversed(size), 4), np.uint8)
        stored, scale = (np.uint8, 255) if dtype == "f1" else (np.float32, 1)
        with contextlib.closing(make(size, dtype=dtype)) as image:  # type: ignore[operator]
            if image.transport != transport:
                continue
            carried, contents = carried + 1, contents_of(calls, image.gl)
            contents.write(there.astype(stored))
            seen, given = (memory.upload(bridge.queue, (back / scale).astype(np.float32)) for _ in range(2))
            can_write = writes_3d or suffix != "3d"
            group = _GROUP * len(size)
            with bridge.acquire(image):
                getattr(kernels, f"read_{suffix}")(bridge.queue, size, group, image.cl, seen)
                if can_write:
                    getattr(kernels, f"write_{suffix}")(bridge.queue, size, group, image.cl, given)
            got = memory.download(bridge.queue, seen, there.shape, np.float32)
            yield Check.compare(f"{name} of {dtype}", got * scale, there, 0.1)
            if can_write:
                written = np.frombuffer(contents.read(), stored)
                yield Check.compare(f"{name} of {dtype}", written, back.ravel())
    if not carried:
        raise SkipError("they are copied")


def gl_busy(fixture: Fixture, transport: str) -> Iterator[Check]:
    """A hand-over while GL is still writing must give the new data, and must not spoil what GL still reads."""
    accessor, (old, new) = _accessor(fixture.bridge(transport)), fixture.integers((2, _WORDS))
    source, seen = accessor.gl.buffer(old), accessor.gl.buffer(reserve=_WORDS * 4)
    for delay in (2, 20, 200, 2000):  # long enough to matter, which a slow renderer is much sooner
        started = time.perf_counter()
        accessor.gl_copies(source, seen, 0, delay)
        accessor.gl.finish()
        if delay > 2 and time.perf_counter() - started > 0.02:
            break
    with contextlib.closing(accessor.bridge.buffer(_WORDS * 4)) as shared:
        for amount in range(1, 4):
            accessor.gl_copies(source, shared.gl, amount, delay)
            yield Check.compare("while GL writes", accessor.cl_reads(shared, old), old + amount)
            accessor.gl_copies(shared.gl, seen, 0, delay)
            accessor.cl_writes(shared, new)
            yield Check.compare("while GL reads", _words(seen), old + amount)


def cycles(fixture: Fixture, transport: str) -> Iterator[Check]:
    """Drivers reuse names and addresses, and have mistaken a new object for the old one."""
    accessor = _accessor(fixture.bridge(transport))
    for cycle in range(200):
        values = fixture.integers(1 + cycle * 37 % 1000)
        with contextlib.closing(accessor.bridge.buffer(values.nbytes, access="write")) as shared:
            accessor.cl_writes(shared, values)
            yield Check.compare("200 buffers", _words(shared.gl), values)
        if cycle % 4 == 0 and transport in fixture.setup.texture_transports and fixture.device.image_support:
            for check in _exchange(fixture, accessor.bridge, (1 + cycle, 9), 4, "f1"):
                yield Check("100 textures", check.passed, check.detail)
