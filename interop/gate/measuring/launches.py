"""Getting one launch of each of a program's kernels, and checking its result under each driver.

The first driver's result becomes part of the capture, and every other driver's is compared with that. So any two runs
that replayed one capture can be compared, however long ago they were taken.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from interop.gate.captures import checking, collecting
from interop.gate.captures.records import Device, Reason, Result, Unchecked
from interop.gate.captures.replayer import Replayer, ReplayError
from interop.gate.options import Log
from interop.gate.results import kept_captures
from interop.gate.results.kernels import Kernel, Replayed
from interop.gate.results.privacy import scrubbed
from interop.gate.results.run import Environment
from interop.gate.targets.driver import Driver
from interop.gate.targets.launches import Launches

_UNEXPLAINED = (Reason.NOT_REPLAYED, Reason.UNCONFIRMED)


@dataclass(frozen=True)
class Side:
    launches: Launches
    driver: Driver
    environment: Environment  # what the program itself loaded

    def replayer(self) -> Replayer:
        return Replayer(self.launches.variables(self.driver), self.driver.limit_seconds)


@dataclass(frozen=True)
class Checked:
    """A kernel under one driver."""

    kernel: Kernel
    folder: Path | None = None  # of its capture, if it can fairly be timed under this driver


def under_both(earlier: Side, later: Side, log: Log) -> list[list[Checked]]:
    """Capture under the earlier driver, and return each side's kernels. The two drivers compile side by side."""
    with contextlib.ExitStack() as stack:
        first, second = (stack.enter_context(side.replayer()) for side in (earlier, later))
        pool = concurrent.futures.ThreadPoolExecutor(1)
        stack.callback(pool.shutdown, cancel_futures=True)
        recorded, checks = [], []
        for captured in stack.enter_context(_captured(earlier)):
            old = _recorded(captured, earlier, first, for_baseline=False)
            recorded.append(old)
            checks.append(pool.submit(_compared, old, later, second, first, log))
        return [recorded, [check.result() for check in checks]]


def as_stored(side: Side, stored: Sequence[Kernel], log: Log) -> list[Checked]:
    """Replay an earlier run's captures. If any is missing, capture anew: a program may repeat it exactly."""
    found = [Checked(kernel, kept_captures.find(kernel.capture)) for kernel in stored]
    if any(old.kernel.capture and not old.folder for old in found):
        log.remark(
            f"The earlier run's captures are not all in {scrubbed(str(kept_captures.home()))}, so the kernels are "
            "captured again. Only those that come out exactly the same can be compared."
        )
        return anew(side, {kernel.key: kernel for kernel in stored}, log)
    with side.replayer() as replayer:
        return [_compared(old, side, replayer, None, log) for old in found]


def anew(side: Side, known: Mapping[str, Kernel], log: Log) -> list[Checked]:
    """Capture under one driver. A kernel that is `known` by its key keeps the capture that it has."""
    found = []
    with _captured(side) as all_captured, side.replayer() as replayer:
        for captured in all_captured:
            digest = known.get(captured.kernel.key, captured.kernel).capture
            if folder := kept_captures.find(digest):
                old = Checked(replace(captured.kernel, capture=digest), folder)
                found.append(_compared(old, side, replayer, None, log))
            else:
                found.append(_recorded(captured, side, replayer, for_baseline=True))
    return found


@contextlib.contextmanager
def _captured(side: Side) -> Iterator[list[Checked]]:
    """Run the program, and yield its kernels. A capture that is not kept by the end of the block is deleted."""
    with kept_captures.scratch() as folder:
        side.launches.capture(side.driver, folder / "raw")
        yield [
            Checked(
                Kernel(
                    scrubbed(kernel.name),
                    scrubbed(kernel.key),
                    kernel.launches,
                    round(kernel.device_ms, 4),
                    detail=kernel.unchecked.detail if kernel.unchecked else "",
                ),
                kernel.capture,
            )
            for kernel in collecting.collect(folder / "raw", folder / "captures")
        ]


def _recorded(captured: Checked, side: Side, replayer: Replayer, *, for_baseline: bool) -> Checked:
    """Add this driver's result to a new capture, and keep that."""
    kernel, folder = captured.kernel, captured.folder
    if not folder:
        return captured
    if isinstance(device := _device(side, replayer, folder), Unchecked):
        return Checked(_unchecked(kernel, device))
    unchecked = checking.record(replayer, folder, for_baseline=for_baseline)
    if unchecked and unchecked.reason == Reason.NOT_REPLAYED:
        return Checked(_unchecked(kernel, unchecked))
    digest, folder = kept_captures.keep(folder)
    kernel = replace(kernel, capture=digest, result=Replayed.SAME)
    return Checked(_unchecked(kernel, unchecked) if unchecked else kernel, folder)


def _compared(old: Checked, side: Side, replayer: Replayer, earlier: Replayer | None, log: Log) -> Checked:
    """Compare this driver's result with the one in a capture that was kept."""
    kernel, folder = replace(old.kernel, samples=[]), old.folder
    if not folder:
        return Checked(kernel)
    if isinstance(device := _device(side, replayer, folder), Unchecked):
        return Checked(_unchecked(kernel, device))
    result = checking.check(replayer, folder, earlier)
    if result.wrong:
        log.remark(f"In the kernel {kernel.name}, under {side.driver.versions}, {result.detail}.")
    if result.quote:
        log.remark(f"{side.driver.versions} does not build the kernel {kernel.name}: {result.quote}")
    outcome, detail = _for_storing(result)
    kernel = replace(kernel, result=outcome, detail=scrubbed(detail))
    has_failed = outcome == Replayed.UNEXPLAINED and result.reason != Reason.UNCONFIRMED
    if has_failed or result.reason == Reason.OTHER_DEVICE:
        return Checked(kernel)
    # A launch that was tuned for another make of device says nothing of this one's speed.
    if tuned := checking.tuned_for_other_device(folder, device):
        return Checked(replace(kernel, detail=kernel.detail or tuned.detail))
    return Checked(kernel, folder)


def _for_storing(result: Result) -> tuple[Replayed, str]:
    """Return the outcome, and a detail without the user's values."""
    if wrong := result.wrong:
        first = f"the first is element {wrong.index}"
        where = f"{wrong.count:,} of the {wrong.total:,} elements of `{wrong.argument}` differ, and {first}"
        return Replayed.DIFFERENT, where
    # The program itself works under this driver, so a launch that fails alone proves nothing against it.
    if result.status == "different" or result.reason in _UNEXPLAINED:
        return Replayed.UNEXPLAINED, result.detail
    return Replayed(result.status), result.detail


def _device(side: Side, replayer: Replayer, capture: Path) -> Device | Unchecked:
    """Return the replay's device if it is the program's own, which a wrapper may have chosen."""
    try:
        device = replayer.device(capture)
    except ReplayError as error:
        return error.unchecked
    used, library = side.environment, scrubbed(str(Path(device.library).resolve()))
    if (device.name.strip(), library) == (used.cl_device, used.cl_library):
        return device
    detail = f"its replay reaches {device.name.strip()} ({device.driver}), which the program did not use"
    return Unchecked(Reason.OTHER_DEVICE, detail)


def _unchecked(kernel: Kernel, why: Unchecked) -> Kernel:
    return replace(kernel, result=Replayed.UNCHECKED, detail=scrubbed(why.detail))
