"""Small real algorithms, against NumPy and published vectors."""

from collections.abc import Iterator
from types import SimpleNamespace

import numpy as np
import pyopencl as cl

from interop.gate.verify.checks.fixture import Fixture, SkipError
from interop.sharing.checks import Check
from interop.sharing.cl import memory

# Key, plaintext and ciphertext from appendices B and C of FIPS 197.
_APPENDIX_C = "00112233445566778899aabbccddeeff"
_AES_VECTORS = [
    (
        "2b7e151628aed2a6abf7158809cf4f3c",
        "3243f6a8885a308d313198a2e0370734",
        "3925841d02dc09fbdc118597196a0b32",
    ),
    (bytes(range(16)).hex(), _APPENDIX_C, "69c4e0d86a7b0430d8cdb78070b4c55a"),
    (bytes(range(24)).hex(), _APPENDIX_C, "dda97ca4864cdfe06eaf70a0ec0d7191"),
    (bytes(range(32)).hex(), _APPENDIX_C, "8ea2b7ca516745bfeafc49904b496089"),
]


def histogram(fixture: Fixture) -> Iterator[Check]:
    values, bins = fixture.integers(1_000_003, np.uint8), np.zeros(256, np.uint32)
    values[::2] = 7  # so that work items really contend
    kernel = fixture.program("verify/algorithms/histogram").histogram
    fixture.run(
        kernel,
        (200 * fixture.group_size,),
        (fixture.group_size,),
        values.copy(),
        np.uint32(len(values)),
        bins,
    )
    yield Check.compare("bins", bins, np.bincount(values))


def _scan_in_place(fixture: Fixture, program: SimpleNamespace, values: cl.Buffer, count: int) -> None:
    if fixture.group_size == 1:
        raise SkipError("a scan needs groups of two items or more")
    size = memory.round_up(count, fixture.group_size)
    totals = memory.allocate(fixture.queue, size // fixture.group_size * 4)
    fixture.launch(program.scan_groups, (size,), (fixture.group_size,), values, np.uint32(count), totals)
    if size > fixture.group_size:
        _scan_in_place(fixture, program, totals, size // fixture.group_size)
        fixture.launch(program.add_offsets, (size,), (fixture.group_size,), values, np.uint32(count), totals)


def scan(fixture: Fixture) -> Iterator[Check]:
    values = fixture.integers(1_000_003)
    buffer = memory.upload(fixture.queue, values)
    _scan_in_place(fixture, fixture.program("verify/algorithms/scan"), buffer, len(values))
    got = memory.download(fixture.queue, buffer, len(values), np.uint32)
    yield Check.compare("prefix sums", got, np.cumsum(values, dtype=np.uint32) - values)


def radix_sort(fixture: Fixture) -> Iterator[Check]:
    """This makes some fifty launches with no wait between them, and each needs all of the one before."""
    items, run = 8192, 32
    keys, program = fixture.integers(items * run), fixture.program("verify/algorithms/radix_sort", RUN=run)
    scanning = fixture.program("verify/algorithms/scan")
    source, target = memory.upload(fixture.queue, keys), memory.upload(fixture.queue, np.zeros_like(keys))
    places = memory.upload(fixture.queue, np.zeros(16 * items, np.uint32))
    for shift in np.arange(0, 32, 4, dtype=np.uint32):
        fixture.launch(program.count_digits, (items,), None, source, shift, places)
        _scan_in_place(fixture, scanning, places, 16 * items)
        fixture.launch(program.scatter, (items,), None, source, shift, places, target)
        source, target = target, source
    yield Check.compare("keys", memory.download(fixture.queue, source, len(keys), np.uint32), np.sort(keys))


def reduction(fixture: Fixture) -> Iterator[Check]:
    values = fixture.integers(1_000_003, below=16).astype(np.float32)  # every partial sum is exact
    kernel, group = fixture.program("verify/algorithms/reduction").reduce, (fixture.group_size,)
    sums, total = np.zeros(300, np.float32), np.zeros(1, np.float32)
    fixture.run(kernel, (len(sums) * fixture.group_size,), group, values.copy(), np.uint32(len(values)), sums)
    fixture.run(kernel, group, group, sums, np.uint32(len(sums)), total)
    yield Check.compare("sum", total, values.sum(dtype=float))


def matrix_product(fixture: Fixture) -> Iterator[Check]:
    rows, inner, columns, tile = 203, 301, 157, 8 if fixture.group_size >= 64 else 1
    a = fixture.random.random((rows, inner), np.float32)
    b = fixture.random.random((inner, columns), np.float32)
    product = np.zeros((rows, columns), np.float32)
    size = memory.round_up(columns, tile), memory.round_up(rows, tile)
    kernel = fixture.program("verify/algorithms/matrix_product", TILE=tile).multiply
    sides = map(np.uint32, (rows, inner, columns))
    fixture.run(kernel, size, (tile, tile), a.copy(), b.copy(), product, *sides)
    yield Check.compare("product", product, a.astype(float) @ b, 1e-3)


def sobel(fixture: Fixture) -> Iterator[Check]:
    if not fixture.device.image_support:
        raise SkipError("the device has no images")
    width, height = 301, 203
    pixels, edges = fixture.integers((height, width, 4), np.uint8), np.zeros((height, width, 4), np.float32)
    form = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNORM_INT8)
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
    image = cl.create_image(fixture.context, flags, form, shape=(width, height), hostbuf=pixels)
    fixture.run(fixture.program("verify/algorithms/sobel").sobel, (width, height), None, image, edges)
    padded = np.pad(pixels / 255, ((1, 1), (1, 1), (0, 0)), "edge")
    across, down = padded[:, 2:] - padded[:, :-2], padded[2:] - padded[:-2]
    expected = np.hypot(
        across[:-2] + 2 * across[1:-1] + across[2:], down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    )
    yield Check.compare("edges", edges, expected, 1e-4)


def mersenne_twister(fixture: Fixture) -> Iterator[Check]:
    seeds, numbers = fixture.integers(256), np.zeros((256, 2000), np.uint32)
    kernel = fixture.program("verify/algorithms/mersenne_twister").twist
    count, group = numbers.shape[1], (min(fixture.group_size, 32),)
    fixture.run(kernel, seeds.shape, group, seeds.copy(), np.uint32(count), numbers)
    expected = [np.random.RandomState(seed).randint(2**32, size=count, dtype=np.uint32) for seed in seeds]
    yield Check.compare("numbers", numbers, expected)


def aes(fixture: Fixture, bytewise: bool = False) -> Iterator[Check]:
    kernel = fixture.program("verify/algorithms/aes", BYTEWISE=int(bytewise)).encrypt
    copies = 8 * fixture.group_size
    for vector in _AES_VECTORS:
        keys, blocks, expected = (
            np.tile(np.frombuffer(bytes.fromhex(text), np.uint8), (copies, 1)) for text in vector
        )
        fixture.run(kernel, (copies,), (fixture.group_size,), keys, np.uint32(keys.shape[1]), blocks)
        yield Check.compare(f"AES-{keys.shape[1] * 8}", blocks, expected)


def bytewise_aes(fixture: Fixture) -> Iterator[Check]:
    return aes(fixture, bytewise=True)


def bitonic_sort(fixture: Fixture) -> Iterator[Check]:
    stages, program = 15, fixture.program("verify/algorithms/bitonic_sort")
    keys = fixture.integers(2**stages)
    buffer, size, group = memory.upload(fixture.queue, keys), (len(keys) // 2,), (fixture.group_size,)
    for stage in range(1, stages + 1):
        run, stride = np.uint32(2**stage), 2 ** (stage - 1)
        while stride > fixture.group_size:
            fixture.launch(program.merge_across_groups, size, group, buffer, run, np.uint32(stride))
            stride //= 2
        fixture.launch(program.merge_within_groups, size, group, buffer, run)
    yield Check.compare("keys", memory.download(fixture.queue, buffer, len(keys), np.uint32), np.sort(keys))


def haar_transform(fixture: Fixture) -> Iterator[Check]:
    """Samples of 8 bits, halved 15 times, fit a float's 24 bits, so every result is exact."""
    samples = fixture.integers(2**15, below=256).astype(np.float32)
    kernel, coefficients = fixture.program("verify/algorithms/haar_transform").haar, np.zeros_like(samples)
    means = samples.copy()
    while len(means) > 1:
        items = len(means) // 2
        group = min(fixture.group_size, items)
        coarser = np.zeros(items // group, np.float32)
        fixture.run(kernel, (items,), (group,), means, coefficients, coarser)
        means = coarser
    coefficients[0] = means[0]

    expected, count = samples.astype(float), len(samples)
    while count > 1:
        even, odd = expected[0:count:2], expected[1:count:2]
        expected[:count] = np.concatenate([even + odd, even - odd]) / 2
        count //= 2
    yield Check.compare("coefficients", coefficients, expected)


def floyd_warshall(fixture: Fixture) -> Iterator[Check]:
    nodes, kernel = 101, fixture.program("verify/algorithms/floyd_warshall").shorten
    distances = fixture.integers((nodes, nodes), below=1000) + 1
    last_via = np.full((nodes, nodes), -1, np.int32)
    np.fill_diagonal(distances, 0)
    buffers = [memory.upload(fixture.queue, values) for values in (distances, last_via)]
    for via in range(nodes):
        fixture.launch(kernel, (nodes, nodes), None, *buffers, np.int32(via))
        detours = distances[:, [via]] + distances[[via], :]
        last_via[detours < distances] = via
        distances = np.minimum(distances, detours)
    for name, buffer, expected in zip(("distances", "paths"), buffers, (distances, last_via), strict=True):
        got = memory.download(fixture.queue, buffer, expected.shape, expected.dtype)
        yield Check.compare(name, got, expected)
