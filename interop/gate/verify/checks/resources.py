"""Whether what a device advertises can really be used."""

from collections.abc import Iterator

import numpy as np
import pyopencl as cl

from interop.gate.verify.checks.fixture import Fixture
from interop.sharing.checks import Check
from interop.sharing.cl import memory, quirks

_IMPOSSIBLE_BYTES = 2**52  # more than any address space, so that trying harms nothing


def allocation(fixture: Fixture) -> Iterator[Check]:
    device = fixture.device
    # Never more than half of what a desktop or other programs may be living in.
    room = (
        device.global_mem_size
        if quirks.is_discrete(device)
        else min(device.global_mem_size, fixture.limits.free_host_bytes)
    )
    count = min(device.max_mem_alloc_size, fixture.limits.largest_bytes, room // 2) // 4
    program = fixture.program("verify/resources/allocation", RUN=4096 if quirks.is_cpu(device) else 4)
    words, right = memory.allocate(fixture.queue, count * 4), np.zeros(2**16, np.uint64)
    try:
        fixture.run(program.fill, right.shape, None, words, np.uint64(count))
        fixture.run(program.count_right, right.shape, None, words, np.uint64(count), right)
    finally:
        words.release()
    name = f"{count * 4 / 2**20:,.0f} MiB of the advertised {device.max_mem_alloc_size / 2**20:,.0f}"
    yield Check.compare(name, int(right.sum()), count)


def local_memory(fixture: Fixture) -> Iterator[Check]:
    kernel, group = fixture.program("verify/resources/local_memory").fill_local, fixture.group
    # A driver may keep a few bytes for itself, and says so.
    kept = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, fixture.device)
    count, sums = (
        (fixture.device.local_mem_size - memory.round_up(kept, 16)) // 4,
        np.zeros((16, group), np.uint32),
    )
    fixture.run(kernel, (sums.size,), (group,), cl.LocalMemory(count * 4), np.uint32(count), sums)
    index = np.arange(count, dtype=np.uint32)
    expected = [
        [(index[lane::group] ** 2 + number).sum(dtype=np.uint32) for lane in range(group)]
        for number in range(16)
    ]
    yield Check.compare(f"{count * 4:,} bytes", sums[:, ::-1], expected)


def group_size(fixture: Fixture) -> Iterator[Check]:
    size = min(fixture.device.max_work_group_size, fixture.device.max_work_item_sizes[0])
    given = fixture.integers((8, size))
    values = given.copy()
    fixture.run(
        fixture.program("verify/resources/group_size").reverse_groups, (values.size,), (size,), values
    )
    yield Check.compare(f"groups of {size}", values, given[:, ::-1])


def many_groups(fixture: Fixture) -> Iterator[Check]:
    values = np.zeros(2**16, np.uint32)
    fixture.run(fixture.program("verify/resources/many_groups").sign_in, values.shape, (1,), values)
    yield Check.compare("65,536 groups of one", values, np.arange(2**16) + 2**16)


def failed_allocation(fixture: Fixture) -> Iterator[Check]:
    """A driver that allocates late must still say no, or a kernel that never ran would be timed as fast."""
    kernel, word = fixture.program("verify/resources/failed_allocation").touch, np.zeros(1, np.uint32)
    fixture.run(kernel, (1,), None, word)
    yield Check.compare("a small buffer", word, 1)
    try:
        kernel(fixture.queue, (1,), None, memory.allocate(fixture.queue, _IMPOSSIBLE_BYTES)).wait()
    except cl.Error as error:
        yield Check(f"4 PiB is refused by {error.routine}", True, "")
    else:
        yield Check("4 PiB", False, "it was allocated and a kernel on it was reported as complete")


CHECKS = [allocation, local_memory, group_size, many_groups, failed_allocation]
