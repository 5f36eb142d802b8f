"""Whether what a device advertises can really be used, and whether two devices work at the same time."""

import time
from collections.abc import Iterator

import numpy as np
import pyopencl as cl

from interop.gate.verify.checks.fixture import Fixture, SkipError
from interop.sharing.checks import Check
from interop.sharing.cl import memory, quirks

_IMPOSSIBLE_BYTES = 2**52  # more than any address space, so that trying harms nothing
_LONG_SECONDS = 0.4  # well inside a desktop's watchdog
_TRIES = 3


def allocation(fixture: Fixture) -> Iterator[Check]:
    device = fixture.device
    # Never more than half of what a desktop or other programs may be living in.
    room_bytes = device.global_mem_size
    if not quirks.is_discrete(device):
        room_bytes = min(room_bytes, fixture.setup.free_host_bytes)
    count = min(device.max_mem_alloc_size, fixture.setup.max_allocation_bytes, room_bytes // 2) // 4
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
    kernel, group = fixture.program("verify/resources/local_memory").fill_local, fixture.group_size
    # A driver may keep a few bytes for itself, and says so.
    reserved_bytes = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, fixture.device)
    count = (fixture.device.local_mem_size - memory.round_up(reserved_bytes, 16)) // 4
    sums = np.zeros((16, group), np.uint32)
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
    kernel = fixture.program("verify/resources/group_size").reverse_groups
    fixture.run(kernel, (values.size,), (size,), values)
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


def overlap(fixture: Fixture) -> Iterator[Check]:
    """A short kernel on one device must end while a long one, started earlier on the other, still runs.

    That is an order of events, not a ratio of times, so a noisy machine does not upset it.
    """
    others = [device for device in fixture.device.platform.get_devices() if device != fixture.device]
    if not others:
        raise SkipError("this platform has one device")
    context = cl.Context([fixture.device, others[0]])
    queues = [cl.CommandQueue(context, device) for device in context.devices]
    kernel = fixture.program("verify/devices/overlap", context).spin
    results = [memory.allocate(queue, 4) for queue in queues]

    def start(device: int, turns: int) -> cl.Event:
        event: cl.Event = kernel(queues[device], (1,), (1,), results[device], np.uint32(turns))
        queues[device].flush()
        return event

    def seconds(device: int, turns: int) -> float:
        started = time.perf_counter()
        start(device, turns).wait()
        return time.perf_counter() - started

    def overtakes(slow: int, turns: int) -> bool:
        long = start(slow, turns)
        time.sleep(_LONG_SECONDS / 8)
        start(1 - slow, 1).wait()
        still_running = long.command_execution_status != cl.command_execution_status.COMPLETE
        started = time.perf_counter()
        long.wait()
        return still_running and time.perf_counter() - started > _LONG_SECONDS / 8

    for device in (0, 1):
        start(device, 1).wait()
        result = memory.download(queues[device], results[device], 1, np.uint32)
        yield Check.compare("results", result, 2654435762)
    for slow in (0, 1):
        turns = min(int(2**22 * _LONG_SECONDS / min(seconds(slow, 2**22) for _ in range(_TRIES))), 2**32 - 1)
        overlapped = any(overtakes(slow, turns) for _ in range(_TRIES))
        detail = "" if overlapped else "the other waited: they run in turn"
        yield Check(f"beside device {slow}", overlapped, detail)
