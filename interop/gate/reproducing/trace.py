"""The reproducer of a fault in GL: an apitrace file of the timed frames, which is judged as the program was."""

from __future__ import annotations

import contextlib
import dataclasses
import gzip
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from interop.errors import InteropError, MachineError
from interop.gate import compare
from interop.gate.analysis.pictures import Likeness
from interop.gate.analysis.scene import SceneVerdict
from interop.gate.measuring.experiments import Inspection
from interop.gate.options import Log, Options
from interop.gate.report.archive import Archive
from interop.gate.report.bug_report import Reproducer
from interop.gate.report.masking import Mask
from interop.gate.reproducing.failure import Failure
from interop.gate.results.outcomes import Verdict
from interop.gate.results.store import Store
from interop.gate.targets.catalog import Catalog
from interop.gate.targets.contract import Purpose
from interop.gate.targets.driver import Driver, DriverError
from interop.sharing import stages
from interop.system import children, files

_NAME = "frames.trace"
_MAX_BYTES = 2**29  # unpacked. It is masked in memory
_TOOL_SECONDS, _BUDGET_SECONDS = 600, 30


def make(failure: Failure, archive: Archive, options: Options) -> Reproducer:
    inspection = failure.inspection
    if not failure.drivers:
        return failure.without_reproducer("both sides are stored runs, and a trace needs the program to run")
    if (cause := failure.judged.cause) and cause.stage == stages.OUTSIDE and not cause.mixed:
        return failure.without_reproducer("the time was lost in the program's own code, which no trace holds")
    if not inspection:
        return failure.without_reproducer("it did not reach the timed frames under both drivers")
    if not shutil.which("apitrace"):
        return failure.without_reproducer("apitrace is not installed (apt install apitrace)")
    options.log.note(f"Tracing {failure.judged.scene}, and replaying the trace")
    with tempfile.TemporaryDirectory(prefix="interop-") as temporary:
        recorded = Path(temporary, "recorded.trace")
        try:
            frames = _record(inspection, recorded)
            for cut, skip in _cuts(recorded, frames, can_check=not failure.not_run):
                trace = _masked(cut, archive.mask)
                shows_fault, detail = _replayed(trace, skip, failure, options)
                if shows_fault:
                    break
        except (DriverError, InteropError) as error:
            return failure.without_reproducer(f"it could not be traced: {error}")
        name = f"{failure.folder}/{_NAME}"
        archive.add_unmasked(name, trace.read_bytes())
        archive.declare("shaders, textures and geometry", name)
    contents = f"frames {frames[0]} to {frames[-1]}" if frames else "its GL calls"
    return Reproducer(
        failure.judged.scene,
        f"{name} holds {contents}, and {detail}",
        shows_fault,
        command=f"apitrace replay --benchmark {name}",
        needs="apitrace",
    )


def _record(inspection: Inspection, file: Path) -> range:
    """Trace the program under its first driver, and return its timed frames, from 1. It has none if it never swaps."""
    steps, environment = inspection.round.steps, inspection.measurements[0].environment
    uses_egl = environment and any("libEGL_" in library for library in environment.libraries)
    errors = []
    # apitrace wraps either GLX or EGL. With the wrong one it sees nothing, or the program fails.
    for api in ("egl", "gl") if uses_egl else ("gl", "egl"):
        file.unlink(missing_ok=True)
        driver = _tracing(inspection.drivers[0], api, file)
        try:
            with inspection.target.start(driver, Purpose.TIMING) as running:
                running.start_up()
                first = running.warm_up(0).first_frame
                running.advance(steps)
                # It has stopped before its last swap, and may end after that.
                with contextlib.suppress(DriverError):
                    running.advance(1)
        except DriverError as error:
            errors.append(error)
            continue
        if file.exists():
            return range(first, first + steps) if first else range(0)
    raise errors[0] if errors else MachineError("apitrace saw none of its calls")


def _tracing(driver: Driver, api: str, file: Path) -> Driver:
    """Return the driver with apitrace behind the probe. `apitrace trace` puts it in front, where EGL crashes."""
    env = driver.profile.env
    preloaded = env.get("LD_PRELOAD", os.environ.get("LD_PRELOAD", ""))
    shown = _apitrace("trace", f"--api={api}", f"--output={file}", "printenv", "LD_PRELOAD")
    wrapper = shown.strip().partition(":")[0]
    env = {**env, "LD_PRELOAD": f"{wrapper}:{preloaded}".rstrip(":"), "TRACE_FILE": str(file)}
    return dataclasses.replace(driver, profile=dataclasses.replace(driver.profile, env=env))


def _cuts(recorded: Path, frames: range, can_check: bool) -> Iterator[tuple[Path, int | None]]:
    """Yield the trace cut down to these frames and then less far, each with the frames that a replay must skip.

    gltrim may drop calls that matter, such as those that fill texture 0, so its cut must be seen to show the fault.
    """
    if not frames or not json.loads(_apitrace("info", recorded))["FramesCount"]:
        yield recorded, frames[0] - 2 if frames else None  # apitrace cuts only at swaps, and there are none
        return
    cut, last = recorded.with_name("cut.trace"), frames[-1] - 1  # apitrace counts from 0
    # gltrim makes a first frame of the loading. The next one here, which is skipped, compiles the shaders.
    trimming = ["gltrim", f"--frames={frames[0] - 2}-{last}", f"--output={cut}", str(recorded)]
    if can_check and shutil.which("gltrim") and children.run(trimming, _TOOL_SECONDS).status == 0:
        yield cut, 1
    _apitrace("trim", f"--frames=0-{last}", f"--output={cut}", recorded)
    yield cut, frames[0] - 2


def _masked(trace: Path, mask: Mask) -> Path:
    plain, packed, masked = (trace.with_name(name) for name in ("plain.trace", "trace.gz", _NAME))
    _apitrace("sed", "--property=process.commandLine=", f"--output={plain}", trace)
    _apitrace("repack", "--zlib", plain, packed)
    packed.write_bytes(gzip.compress(mask.content(files.read(packed, _MAX_BYTES)), compresslevel=0))
    _apitrace("repack", "--snappy", packed, masked)  # the one kind that qapitrace opens
    return masked


def _apitrace(verb: str, *arguments: str | Path) -> str:
    ended = children.run(["apitrace", verb, *map(str, arguments)], _TOOL_SECONDS)
    if ended.status != 0:
        raise MachineError(f"apitrace {verb} {ended.how}")
    return ended.output


def _replayed(trace: Path, skip: int | None, failure: Failure, options: Options) -> tuple[bool, str]:
    """Return whether the trace gets the program's verdict, and a clause that says so."""
    if failure.not_run:
        return False, f"is not known to show the fault. {failure.not_run}"
    judged = failure.judged
    try:
        replayed = _judged(trace, skip, failure, options)
    except InteropError as error:
        return False, f"does not show the fault, since it could not be replayed: {error}"
    seen = f"Replayed under both drivers, its verdict is {replayed.verdict}: {replayed.reason}."
    differs, should_differ = (found.picture == Likeness.DIFFERENT for found in (replayed, judged))
    if replayed.verdict == judged.verdict and differs == should_differ:
        return True, f"shows the fault. {seen}"
    if replayed.verdict == Verdict.INCONCLUSIVE and not should_differ:
        return False, f"is not known to show the fault. {seen}"
    return False, f"does not show the fault. {seen}"


def _judged(trace: Path, skip: int | None, failure: Failure, options: Options) -> SceneVerdict:
    catalog = Catalog(display=failure.drivers["after"].environment.display or "auto", watch_seconds=0)
    catalog = catalog.with_arguments([str(trace)])
    programs = {name: dataclasses.replace(program, skip=skip) for name, program in catalog.programs.items()}
    tolerance = {"": options.criteria.picture_tolerance_percent(failure.judged.scene)}
    silent = Log(lambda note: None, lambda warning: None, quiet=True)
    options = dataclasses.replace(
        options,
        store=Store(trace.with_name("runs"), silent.warn),
        log=silent,
        budget_seconds=min(options.budget_seconds or _BUDGET_SECONDS, _BUDGET_SECONDS),
        threshold_percent=failure.judged.threshold_percent,
        criteria=dataclasses.replace(options.criteria, picture_tolerances_percent=tolerance),
    )
    profiles = [driver.profile for driver in failure.drivers.values()]
    outcome = compare.compare(options, dataclasses.replace(catalog, programs=programs), profiles, ())
    if outcome.results.interrupted:
        raise KeyboardInterrupt
    return outcome.comparison.scenes[0]
