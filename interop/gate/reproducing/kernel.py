"""The reproducer of a kernel's fault: one captured launch with the replayer, tried as its recipient will get it."""

from __future__ import annotations

import math
import re
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from interop.gate.analysis.kernels import KernelVerdict
from interop.gate.analysis.pictures import Likeness
from interop.gate.analysis.wording import number
from interop.gate.captures import records, reproducer
from interop.gate.measuring import compiling
from interop.gate.options import Options
from interop.gate.report.archive import Archive
from interop.gate.report.bug_report import Reproducer
from interop.gate.reproducing.failure import ROLES, Failure
from interop.gate.results import kept_captures
from interop.gate.targets.driver import Driver
from interop.gate.targets.launches import HasLaunches
from interop.system import children

_DIFFERS = 1  # the exit code of `run`
_TIMED_ROUNDS = 3
_SHOWN_SHARE = 0.5  # of the loss that the gate measured, on a log scale
_OUTPUT_LINES = 12


@dataclass(frozen=True)
class _Attempt:
    ended: children.Ended

    @property
    def ms(self) -> float | None:
        found = re.search(r"^time: ([\d.]+) ms$", self.ended.output, re.MULTILINE)
        return float(found[1]) if found else None

    @property
    def works(self) -> bool:
        return self.ended.status == 0 and bool(self.ms)

    @property
    def is_wrong(self) -> bool:
        """Whether it gave another result, failed to build or crashed. Python too exits with 1, after a traceback."""
        status = self.ended.status
        return bool(status and (status < 0 or (status == _DIFFERS and "Traceback" not in self.ended.log)))

    @property
    def outcome(self) -> str:
        if self.works:
            return f"took {number(self.ms)} ms"
        if self.ended.status == _DIFFERS and self.ms is not None:
            return "gave another result"
        return self.ended.how

    @property
    def transcript(self) -> str:
        text = self.ended.output if self.ms is not None else self.ended.output + self.ended.log
        return "\n".join([*text.splitlines()[-_OUTPUT_LINES:], f"(it {self.ended.how_without_log})"])


def make(failure: Failure, archive: Archive, options: Options) -> Reproducer:
    culprit = failure.judged.cause and failure.judged.cause.culprit
    assert culprit
    named = [kernel for kernel in failure.judged.kernels if kernel.name == culprit.name]
    kernel = next((kernel for kernel in named if kernel.capture == culprit.capture), named[0])
    if not kernel.capture:
        return failure.without_reproducer(f"the kernel {kernel.name} was not captured: {kernel.detail}")
    if not (capture := kept_captures.find(kernel.capture)):
        return failure.without_reproducer(f"the capture of the kernel {kernel.name} is not on this machine")
    _add_launch(archive, failure.folder, capture)
    _add_compiled(archive, failure, capture, kernel)

    options.log.note(f"Trying the reproducer of {kernel.name}")
    script, is_wrong = f"{failure.folder}/run", kernel.results == Likeness.DIFFERENT
    attempts: dict[str, list[_Attempt]] = {role: [] for role in failure.drivers}
    with archive.unpacked() as folder:
        for _ in range(1 if is_wrong else _TIMED_ROUNDS):
            for role, driver in failure.drivers.items():
                attempts[role].append(_attempt(folder, script, driver, failure))
    # One that failed counts, or else the one that other programs disturbed least.
    best = {role: min(tried, key=lambda one: (one.works, one.ms or 0)) for role, tried in attempts.items()}

    shows_fault = not failure.not_run and (_is_wrong(best) if is_wrong else _is_slower(attempts, kernel))
    claim = "shows the fault" if shows_fault else "does not show the fault"
    if failure.not_run:
        claim = "is not fully checked"
    seen = " and ".join(f"{tried.outcome} under the {ROLES[role]} driver" for role, tried in best.items())
    sentences = [
        f"{script} launches {kernel.name} alone, and {claim}.",
        seen and f"It {seen}.",
        failure.not_run,
    ]
    if failure.not_run and kernel.before_ms and not is_wrong:
        sentences.append(f"The runs have {number(kernel.before_ms)} and {number(kernel.after_ms)} ms.")
    return Reproducer(
        failure.judged.scene,
        " ".join(filter(None, sentences)),
        shows_fault,
        command=f"python3 {script}",  # which works where unzipping has dropped the executable bit
        needs="Python 3.8 and libOpenCL.so.1",
        contents=_described(records.read(capture / records.LAUNCH, records.Launch)),
        outputs={role: tried.transcript for role, tried in best.items()},
    )


def _described(launch: records.Launch) -> str:
    size, group = ("×".join(map(str, sizes)) for sizes in (launch.global_size, launch.local_size))
    groups = f"in groups of {group}" if group else "and the driver chooses the size of their groups"
    sources = ", ".join(unit.file for unit in launch.units)
    return (
        f"The launch has {size} work-items, {groups}. The source is in {sources}, and the build options and "
        f"arguments are in {records.LAUNCH}. The folders before and after hold what each compiler made of it."
    )


def _add_launch(archive: Archive, folder: str, capture: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="interop-") as temporary:
        names = reproducer.write(capture, Path(temporary))
        # The build options come first, so that a secret in them is known when the source is masked.
        for name in sorted(names, key=lambda name: (name != records.LAUNCH, name.endswith(".bin"))):
            place, content = f"{folder}/{name}", Path(temporary, name).read_bytes()
            if name == "run":
                archive.add_unmasked(place, content, is_executable=True)
            elif name.endswith(".bin"):
                archive.add_unmasked(place, archive.mask.data(content))
                archive.declare("data", place)
            else:
                archive.add(place, content)
                if name != records.EXPECTED:
                    archive.declare("source and build options", place)


def _add_compiled(archive: Archive, failure: Failure, capture: Path, judged: KernelVerdict) -> None:
    for role, measured in failure.measurements.items():
        for kernel in measured.kernels:
            if kernel.capture == judged.capture and kernel.compiled:
                for file in compiling.kept_files(capture, kernel.compiled):
                    archive.add(place := f"{failure.folder}/{role}/{file.name}", file.read_bytes())
                    archive.declare("compiled code", place)


def _attempt(folder: Path, script: str, driver: Driver, failure: Failure) -> _Attempt:
    command = [sys.executable, "-I", "-S", script]  # with no installed package in reach
    target = failure.inspection and failure.inspection.target
    # The program's own variables may hold settings of the driver.
    changes = target.launches.variables(driver) if isinstance(target, HasLaunches) else driver.variables
    variables = children.environment(changes)
    return _Attempt(children.run(command, driver.limit_seconds, cwd=folder, env=variables))


def _is_wrong(best: dict[str, _Attempt]) -> bool:
    return best["before"].works and best["after"].is_wrong


def _is_slower(attempts: dict[str, list[_Attempt]], kernel: KernelVerdict) -> bool:
    """Return whether it is slower in every round, and at its best by much of what the gate measured."""
    before_ms, after_ms = ([tried.ms or 0 for tried in attempts[role] if tried.works] for role in ROLES)
    if not (kernel.before_ms and kernel.after_ms and len(before_ms) == len(after_ms) == _TIMED_ROUNDS):
        return False
    if any(after <= before for before, after in zip(before_ms, after_ms, strict=True)):
        return False
    return math.log(min(after_ms) / min(before_ms)) >= _SHOWN_SHARE * math.log(
        kernel.after_ms / kernel.before_ms
    )
