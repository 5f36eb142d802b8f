"""Running the checks in workers. A worker takes them one after another, and is replaced when one fails."""

from __future__ import annotations

import collections
import contextlib
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass

from interop.errors import InteropError, MachineError, UsageError
from interop.gate.results.outcomes import Result
from interop.gate.verify import catalog
from interop.gate.verify.messages import CheckCall, Checked, Setup
from interop.sharing.checks import Status
from interop.sharing.choices import displays_to_try, transports_to_try
from interop.sharing.doctor.messages import Trial
from interop.sharing.doctor.survey import Survey, survey
from interop.system import hardware, workers

_WORKER = "interop.gate.verify.worker"


@dataclass(frozen=True, kw_only=True)
class Options:
    only: Sequence[str] = ()  # patterns for the checks' names
    scenes: Sequence[str] = ()  # in place of the built-in ones
    device: str | None = None
    display: str = "auto"
    transport: str = "auto"
    max_memory_bytes: int = 2 * 2**30
    limit_seconds: float = 90  # for each check
    extras: bool = False
    variables: workers.Variables | None = None  # with `python`, they select the driver
    python: str | None = None


@dataclass(frozen=True)
class Report:
    results: list[Result]
    facts: dict[str, str | None]  # what the checks ran on, by its keys in JSON
    setup: Setup | None  # None if no device was chosen
    unchecked: str = ""  # why this machine could not make the checks that were asked for
    interrupted: bool = False


def verify(options: Options) -> list[Result]:
    """Return each check's result. If they could not be made, the last result is an error that says why."""
    try:
        report = run(options, note=lambda _: None, on_result=lambda _: None)
    except workers.WrongPythonError:
        raise
    except InteropError as error:
        return [Result("verify", Status.ERROR, str(error))]
    if report.interrupted:
        raise KeyboardInterrupt
    if report.unchecked:
        return [*report.results, Result("verify", Status.ERROR, report.unchecked)]
    return report.results


def selected_checks(options: Options) -> dict[str, CheckCall]:
    displays_to_try(options.display)
    return catalog.matching(
        catalog.checks(transports_to_try(options.transport), options.scenes), options.only
    )


def run(options: Options, note: Callable[[str], None], on_result: Callable[[Result], None]) -> Report:
    """Check the best device, working or not: passing over a broken driver would hide what is asked about."""
    checks = selected_checks(options)
    needs_gl = any(call.needs_gl for call in checks.values())
    results: list[Result] = []
    found, setup = Survey(), None
    try:
        found = _survey(options, needs_gl, note)
        setup = _setup(options, found)
        with contextlib.closing(_results(options, checks, found, setup)) as running:
            for result in running:
                results.append(result)
                on_result(result)
    except KeyboardInterrupt:
        return Report(results, found.facts, setup, interrupted=True)
    unchecked = ""
    if needs_gl and found.failure and found.failure.status is Status.UNAVAILABLE:
        unchecked = found.failure.detail
    elif all(result.status is Status.SKIP for result in results):
        unchecked = "Nothing was checked: every check that was asked for was skipped."
    return Report(results, found.facts, setup, unchecked)


def _survey(options: Options, needs_gl: bool, note: Callable[[str], None]) -> Survey:
    transports = transports_to_try(options.transport) if needs_gl else ()
    found = survey(
        options.device,
        options.display,
        options.limit_seconds,
        transports,
        variables=options.variables,
        python=options.python,
    )
    if not found.device:
        if found.failure and found.failure.status is Status.UNAVAILABLE:
            raise MachineError(found.failure.detail)
        return found
    note(f"OpenCL  {found.device.name}")
    if needs_gl:
        gl = found.display
        note(f"OpenGL  {gl.renderer}, display {gl.kind}" if gl else "OpenGL  none")
        named = found.trials.get(options.transport)
        if named and named.is_refused:
            raise MachineError(f"The {named.name} transport does not work here: {named.buffers}")
    return found


def _setup(options: Options, found: Survey) -> Setup | None:
    if not found.device:
        return None
    trials = found.trials.values()
    displays = {trial.name: trial.display for trial in trials if trial.display}
    working = [trial.name for trial in trials if trial.works]
    on_usual_display = []
    if found.display:
        displays.setdefault("copy", found.display.kind)
        on_usual_display = [name for name in working if displays[name] == found.display.kind]
    best_first = [*on_usual_display, *working, transports_to_try(options.transport)[-1]]
    texture_transports = [trial.name for trial in trials if not trial.textures or trial.name == "copy"]
    shares_textures = "gl-sharing" in working and "gl-sharing" in texture_transports
    return Setup(
        device_index=found.device.index,
        max_allocation_bytes=options.max_memory_bytes,
        free_host_bytes=hardware.free_memory_bytes(),
        displays=displays,
        texture_transports=texture_transports,
        best_transport=best_first[0],
        best_texture_transport="gl-sharing" if shares_textures else "copy",
    )


def _results(
    options: Options, checks: dict[str, CheckCall], found: Survey, setup: Setup | None
) -> Generator[Result, None, None]:
    if not setup:
        failure = found.failure
        assert failure
        yield Result("driver/start", failure.status, failure.detail, undetermined=not failure.determined)
        return
    known = {name: _result_without_running(options, name, call, found) for name, call in checks.items()}
    to_run = {name: call for name, call in checks.items() if known[name] is None}
    with contextlib.closing(_run_in_workers(options, setup, to_run)) as running:
        for result in known.values():
            yield result or next(running)
        yield from running


def _result_without_running(options: Options, name: str, call: CheckCall, found: Survey) -> Result | None:
    """Return the result of a check that need not, or cannot, run."""
    if not options.extras and catalog.is_unrequested_extra(name, options.only):
        return Result(name, Status.SKIP, "some current drivers are known to fail it; add --all")
    if call.needs_gl and (failure := found.failure):
        status = Status.SKIP if failure.status is Status.UNAVAILABLE else failure.status
        return Result(name, status, " ".join(failure.detail.split()), undetermined=not failure.determined)
    if call.module != "sharing" or not call.arguments:
        return None
    trial = found.trials[call.arguments[0]]
    if call.function == "trial":
        return _result_of_trial(name, trial)
    if trial.name == "copy":  # every driver must support it, so its checks always run
        return None
    if not trial.works:
        return Result(name, Status.SKIP, "see its trial")
    if trial.textures and call.function.startswith("texture"):
        return Result(name, Status.SKIP, trial.textures)
    return None


def _result_of_trial(name: str, trial: Trial) -> Result:
    if not trial.determined:
        return Result(name, Status.TIMEOUT, f"not determined: {trial.reason}", undetermined=True)
    if trial.is_fault:
        return Result(name, trial.status, trial.reason)
    if trial.works:
        return Result(name, Status.PASS, f"on the display {trial.display}")
    return Result(name, Status.ERROR if trial.name == "copy" else Status.SKIP, trial.reason)


def _run_in_workers(
    options: Options, setup: Setup, checks: dict[str, CheckCall]
) -> Generator[Result, None, None]:
    waiting = collections.deque(checks.items())
    while waiting:
        with workers.Worker(_WORKER, setup, options.variables, options.python) as worker:
            while waiting:
                result = _run_check(worker, *waiting.popleft(), options.limit_seconds)
                yield result
                if result.failed:  # even a wrong result may come from a write outside a buffer
                    break
            else:
                ended = worker.end(options.limit_seconds)
                if ended.status != 0:
                    status = Status.TIMEOUT if ended.status is None else Status.CRASH
                    yield Result("driver/exit", status, f"After its checks, the process {ended.how}")


def _run_check(worker: workers.Worker, name: str, call: CheckCall, limit_seconds: float) -> Result:
    started = time.monotonic()
    worker.send(call)
    try:
        reply = worker.receive(Checked, limit_seconds)
    except workers.NoReplyError as error:
        if error.ended.status is None:
            reply = Checked(Status.TIMEOUT, f"No answer in {limit_seconds:g} s.")
        else:
            reply = Checked(Status.CRASH, f"It {error.ended.how}")
    if reply.status is Status.BAD_INPUT:
        raise UsageError(reply.detail)
    return Result(name, reply.status, reply.detail, round(time.monotonic() - started, 3))
