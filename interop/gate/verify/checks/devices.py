"""Whether two devices in one context work at the same time."""

import time
from collections.abc import Iterator

import numpy as np
import pyopencl as cl

from interop.gate.verify.checks.fixture import Fixture, SkipError
from interop.sharing.checks import Check
from interop.sharing.cl import memory

_LONG_SECONDS = 0.4  # well inside a desktop's watchdog
_TRIES = 3


def overlap(fixture: Fixture) -> Iterator[Check]:
    """A short kernel on one device must end while a long one, started earlier on the other, still runs.

    That is an order of events, not a ratio of times, so a noisy machine does not upset it.
    """
    others = [each for each in fixture.device.platform.get_devices() if each != fixture.device]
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
        yield Check.compare(
            "results", memory.download(queues[device], results[device], 1, np.uint32), 2654435762
        )
    for slow in (0, 1):
        turns = min(int(2**22 * _LONG_SECONDS / min(seconds(slow, 2**22) for _ in range(_TRIES))), 2**32 - 1)
        overlapped = any(overtakes(slow, turns) for _ in range(_TRIES))
        yield Check(
            f"beside device {slow}", overlapped, "" if overlapped else "the other waited: they run in turn"
        )


CHECKS = [overlap]
