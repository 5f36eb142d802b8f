"""Constructs that real OpenCL compilers have got wrong, against NumPy."""

from collections.abc import Iterator

import numpy as np
import pyopencl as cl

from interop.gate.verify.checks.fixture import Fixture, SkipError
from interop.sharing.checks import Check
from interop.sharing.cl import quirks

_COUNT = 1021


def vload3(fixture: Fixture) -> Iterator[Check]:
    floats = fixture.random.random((_COUNT + 1, 3), np.float32)
    small = fixture.integers((_COUNT + 1, 3), np.uint8)
    float_results, byte_results = np.ones_like(floats), np.ones_like(small)
    kernel = fixture.program("verify/compiler/vload3").rotate_triples
    fixture.run(kernel, (_COUNT,), None, floats.copy(), float_results, small.copy(), byte_results)
    yield Check.compare("floats", float_results, np.vstack([floats[:-1, [1, 2, 0]], [1, 1, 1]]))
    yield Check.compare("bytes", byte_results, np.vstack([small[:-1, [2, 0, 1]], [1, 1, 1]]))


def vector_select(fixture: Fixture) -> Iterator[Check]:
    a, b, mask = given = fixture.integers((3, _COUNT, 4)).view(np.int32)
    mask[::3] = fixture.integers(mask[::3].shape, below=2)
    results = np.zeros((_COUNT, 5, 4), np.int32)
    kernel = fixture.program("verify/compiler/vector_select").choose
    fixture.run(kernel, (_COUNT,), None, *given.copy(), results)
    expected = {
        "vector ?:": np.where(mask < 0, a, b),
        "vector select": np.where(mask < 0, a, b),
        "vector comparison": -(a < b).astype(np.int32),
        "scalar select": np.where(mask != 0, a, b)[:, :1],
        "bitselect": a & mask | b & ~mask,
    }
    for column, (name, values) in enumerate(expected.items()):
        yield Check.compare(name, results[:, column], values)


def conversions(fixture: Fixture) -> Iterator[Check]:
    quarters = fixture.integers((_COUNT, 4), np.int32, below=3200)  # so that some values are halves
    values = (quarters / 4 - 400).astype(np.float32)
    results = np.zeros((_COUNT, 8, 4), np.int32)
    kernel = fixture.program("verify/compiler/conversions").convert
    fixture.run(kernel, (_COUNT,), None, values.copy(), results)
    whole = values.astype(np.int32)
    expected = {
        "towards zero": whole,
        "to even": np.rint(values),
        "upwards": np.ceil(values),
        "downwards": np.floor(values),
        "saturating to uchar": whole.clip(0, 255),
        "saturating to char": whole.clip(-128, 127),
        "wrapping": abs(whole) % 256,
        "short to float": whole.astype(np.float32).view(np.int32),
    }
    for column, (name, wanted) in enumerate(expected.items()):
        yield Check.compare(name, results[:, column], wanted)


def array_swizzles(fixture: Fixture) -> Iterator[Check]:
    values = fixture.integers((_COUNT, 3, 4), np.int32, below=10**6)
    choices = fixture.integers(_COUNT, below=3)
    own, expected, rows = values.copy(), values.copy(), np.arange(_COUNT)[:, None]
    own[rows, choices[:, None], [3, 1]] = values[rows, (choices[:, None] + 1) % 3, [0, 2]]
    own[:, 2, ::2] += own[:, 0, 2:]
    expected[:, 0] = own[:, 0, ::-1]
    expected[:, 1, ::2] = own[:, 1, 1::2]
    expected[:, 2] = own[:, 2, [2, 2, 1, 0]]
    fixture.run(fixture.program("verify/compiler/array_swizzles").swizzle, (_COUNT,), None, values, choices)
    yield Check.compare("swizzles", values, expected)


def double_shuffle(fixture: Fixture) -> Iterator[Check]:
    if not quirks.has_doubles(fixture.device):
        raise SkipError("the device has no doubles")
    a, b = given = fixture.random.random((2, _COUNT, 4))
    masks, results = fixture.integers((_COUNT, 4), np.int64), np.zeros((_COUNT, 2, 4))
    kernel = fixture.program("verify/compiler/double_shuffle").shuffle_doubles
    fixture.run(kernel, (_COUNT,), None, *given.copy(), masks.copy(), results)
    yield Check.compare("shuffle", results[:, 0], np.take_along_axis(a, masks % 4, 1))
    yield Check.compare("shuffle2", results[:, 1], np.take_along_axis(np.hstack([a, b]), masks % 8, 1))


def byte_stores(fixture: Fixture) -> Iterator[Check]:
    if fixture.group_size == 1:
        raise SkipError("this needs groups of two items or more")
    index = np.arange(512 * fixture.group_size)
    small, shorts = np.full(len(index), 99, np.uint8), np.full(len(index), 99, np.uint16)
    kernel = fixture.program("verify/compiler/byte_stores").store_narrow
    fixture.run(kernel, index.shape, (fixture.group_size,), small, shorts)
    yield Check.compare("bytes", small, np.where(index % 3, (index ^ 1) * 7 % 2**8, 99))
    yield Check.compare("shorts", shorts, np.where(index % 3, index * 11 % 2**16, 99))


def barriers(fixture: Fixture) -> Iterator[Check]:
    values = fixture.integers((300, fixture.group_size))
    expected = values.copy()
    for turn in range(5):
        going = np.arange(300) % 5 >= turn
        expected[going] = expected[going] * 3 + np.roll(expected[going], -1, axis=1)
    expected[1::2] = expected[1::2, ::-1]
    kernel = fixture.program("verify/compiler/barriers").pass_around
    fixture.run(kernel, (values.size,), (fixture.group_size,), values, np.zeros_like(values))
    yield Check.compare("barriers", values, expected)


def atomics(fixture: Fixture) -> Iterator[Check]:
    values = fixture.integers(512 * fixture.group_size)
    totals, tickets = np.array([0, 0, 2**32 - 1, 0, 0], np.uint32), np.zeros_like(values)
    kernel = fixture.program("verify/compiler/atomics").contend
    fixture.run(kernel, values.shape, (fixture.group_size,), values.copy(), totals, tickets)
    expected = [
        values.sum(dtype=np.uint32),
        values.max(),
        values.min(),
        np.bitwise_xor.reduce(values),
        len(values),
    ]
    yield Check.compare("add and cmpxchg, max, min, xor, inc", totals, expected)
    yield Check.compare("tickets", np.sort(tickets), np.arange(len(values)))


def no_arguments(fixture: Fixture) -> Iterator[Check]:
    program, values = fixture.program("verify/compiler/no_arguments"), np.zeros(64, np.uint32)
    event = cl.enqueue_nd_range_kernel(fixture.queue, program.nothing, (64,), None)
    fixture.run(program.afterwards, values.shape, None, values)
    yield Check.compare("its status", event.command_execution_status, cl.command_execution_status.COMPLETE)
    yield Check.compare("the kernel after it", values, np.arange(1, 65))
