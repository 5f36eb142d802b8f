"""This machine: what it is, and how it is doing apart from the work being measured."""

from __future__ import annotations

import contextlib
import hashlib
import os
import platform
import re
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from interop.gate.results.run import Machine
from interop.system import children, hardware

_CONTROL_DATA = bytes(2**18)
_CONTROL_REPEATS = 9
_TICKS_SECONDS = 0.04  # the system counts in ticks of 10 ms, so a few of them prove nothing


def this_machine(name: str | None = None) -> Machine:
    return Machine(_cpu_model(), len(hardware.cores()), hardware.gpu_models(), (name or "").strip())


def _cpu_model() -> str:
    """Return the CPU's name with its family and model numbers, since a cloud gives several generations one name."""
    if sys.platform == "darwin":  # where platform.processor() is only "arm"
        return children.run(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], 10).output.strip()
    try:
        text = os.fsdecode(Path("/proc/cpuinfo").read_bytes())
    except OSError:
        return platform.processor() or platform.machine()

    def field(name: str) -> str:
        found = re.search(rf"^{name}\s*: (.*)", text, re.MULTILINE)
        return " ".join(found[1].split()) if found else ""

    numbers = "/".join(filter(None, map(field, ("cpu family", "model", "CPU implementer", "CPU part"))))
    return f"{field('model name') or platform.machine()} [{numbers}]"


def control_ms() -> float:
    """Return the best of several times for fixed work that uses no driver. It follows the CPU's clock, not its load."""
    times = []
    for _ in range(_CONTROL_REPEATS):
        started = time.perf_counter()
        hashlib.blake2b(_CONTROL_DATA).digest()
        times.append(time.perf_counter() - started)
    return 1000 * min(times)


class Load:
    """Measures what other programs take of our cores from now on. A hypervisor's other guests count too."""

    def __init__(self, workers: Sequence[int]) -> None:
        children.wait_for_endings()  # or their time would count as ours all at once, when they are reaped
        self._ours = [psutil.Process()]
        for pid in workers:
            with contextlib.suppress(psutil.Error):
                worker = psutil.Process(pid)
                self._ours += [worker, *worker.children(recursive=True)]
        self.restart()

    def restart(self) -> None:
        self._started, self._used = time.perf_counter(), self._others_seconds()

    def _others_seconds(self) -> float:
        ours = set(hardware.cores())
        used = sum(
            getattr(times, kind, 0)
            for core, times in enumerate(psutil.cpu_times(percpu=True))
            for kind in ("user", "nice", "system", "steal")
            if core in ours
        )
        for process in self._ours:
            with contextlib.suppress(psutil.Error):
                used -= sum(process.cpu_times()[:4])  # with its children that have ended
        return used

    def others_share(self) -> float:
        core_seconds = len(hardware.cores()) * (time.perf_counter() - self._started)
        return min(max((self._others_seconds() - self._used - _TICKS_SECONDS) / core_seconds, 0), 1)
