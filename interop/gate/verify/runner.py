"""Running the checks in workers. A worker takes them one after another, and is replaced when one fails."""

from __future__ import annotations

import collections
import contextlib
import fnmatch
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass

from interop.demo.scenes.catalog import choose
from interop.errors import InteropError, MachineError, UsageError
from interop.gate.results.outcomes import Result
from interop.gate.verify import catalog
from interop.gate.verify.checks.fixture import MemoryLimits
from interop.gate.verify.checks.gl_fixture import Transports
from interop.gate.verify.messages import Checked, Group, RunCheck, Setup
from interop.sharing.checks import Status
from interop.sharing.doctor.messages import ChosenDevice, Trial
from interop.sharing.doctor.survey import Survey, survey
from interop.sharing.gl import kinds
from interop.sharing.transports.names import to_try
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


def verify(options: Options) -> list[Result]:
    """Return each check's result. If they could not be made, the last result is an error that says why."""
    verification, results = Verification(options), []
    try:
        for result in verification.run(note=lambda _: None):
            results.append(result)
    except workers.WrongPythonError:
        raise
    except InteropError as error:
        return [*results, Result("verify", Status.ERROR, str(error))]
    if reason := verification.why_unchecked(results):
        results.append(Result("verify", Status.ERROR, reason))
    return results


class Verification:
    def __init__(self, options: Options) -> None:
        self.options = options
        self.facts: dict[str, str | None] = {}  # what the checks ran on, by its keys in JSON
        self.setup: Setup | None = None  # once a device has been chosen
        self.unchecked = ""  # why this machine could not run checks that were asked for
        kinds.to_try(self.options.display)
        for spec in self.options.scenes:
            choose(spec)
        self._transports = to_try(self.options.transport)
        self.checks = catalog.checks(self._transports, self.options.scenes)
        for pattern in self.options.only:
            if not any(_matches(name, pattern) for name in self.checks):
                raise UsageError(f"No check matches {pattern!r}. `interop verify --list` names them.")
        self.names = [
            name
            for name in self.checks
            if not self.options.only or any(_matches(name, each) for each in self.options.only)
        ]

    def run(self, note: Callable[[str], None]) -> Iterator[Result]:
        """On the best device, working or not: passing over a broken driver would hide what is asked about."""
        needs_gl = any(self.checks[name].needs_gl for name in self.names)
        found = survey(
            self.options.device,
            self.options.display,
            self.options.limit_seconds,
            self._transports if needs_gl else (),
            variables=self.options.variables,
            python=self.options.python,
        )
        if not found.device:
            assert found.failure
            if found.failure.status is Status.UNAVAILABLE:
                raise MachineError(found.failure.detail)
            yield Result("driver/start", found.failure.status, found.failure.detail)
            return
        gl = found.display
        self.facts = {
            "cl_device": found.device.name,
            "gl_renderer": gl.renderer if gl else None,
            "display": gl.kind if gl else None,
        }
        note(f"OpenCL  {found.device.name}")
        if needs_gl:
            note(f"OpenGL  {gl.renderer}, display {gl.kind}" if gl else "OpenGL  none")
            named = found.trials.get(self.options.transport)
            if named and named.is_refused:
                raise MachineError(f"The {named.name} transport does not work here: {named.buffers}")
            if found.failure and found.failure.status is Status.UNAVAILABLE:
                self.unchecked = found.failure.detail

        settled = {name: self._without_running(name, found) for name in self.names}
        waiting = [name for name, result in settled.items() if result is None]
        self.setup = self._setup(found, found.device)
        with contextlib.closing(self._in_workers(self.setup, waiting)) as running:
            for result in settled.values():
                yield result or next(running)
            yield from running

    def why_unchecked(self, results: Sequence[Result]) -> str:
        if not self.unchecked and all(result.status is Status.SKIP for result in results):
            return "Nothing was checked: every check that was asked for was skipped."
        return self.unchecked

    def _without_running(self, name: str, found: Survey) -> Result | None:
        """The result of a check that need not, or cannot, run."""
        check = self.checks[name]
        if check.group is Group.EXTRA:
            is_named = any(
                Group.EXTRA in pattern or pattern == check.short_name for pattern in self.options.only
            )
            if not (self.options.extras or is_named):
                return Result(name, Status.SKIP, "some current drivers are known to fail it; add --all")
        if check.needs_gl and found.failure:
            status = Status.SKIP if found.failure.status is Status.UNAVAILABLE else found.failure.status
            return Result(name, status, " ".join(found.failure.detail.split()))
        if check.group is not Group.SHARING:
            return None
        (transport,) = check.arguments
        trial = found.trials[transport]
        if check.short_name == "trial":
            return _result_of_trial(name, trial)
        if transport == "copy":  # it has no excuse, so its checks always run
            return None
        if not trial.works:
            return Result(name, Status.SKIP, "see its trial")
        if trial.textures and check.short_name.startswith("texture"):
            return Result(name, Status.SKIP, trial.textures)
        return None

    def _setup(self, found: Survey, device: ChosenDevice) -> Setup:
        trials = found.trials.values()
        displays = {trial.name: trial.display for trial in trials if trial.display}
        working = [trial.name for trial in trials if trial.works]
        on_usual_display = []
        if found.display:
            displays.setdefault("copy", found.display.kind)
            on_usual_display = [name for name in working if displays[name] == found.display.kind]
        best_first = [*on_usual_display, *working, self._transports[-1]]
        texture_transports = [trial.name for trial in trials if not trial.textures or trial.name == "copy"]
        shares_textures = "gl-sharing" in working and "gl-sharing" in texture_transports
        return Setup(
            device_index=device.index,
            transports=Transports(
                displays, texture_transports, best_first[0], "gl-sharing" if shares_textures else "copy"
            ),
            limits=MemoryLimits(self.options.max_memory_bytes, hardware.free_memory_bytes()),
            users_scenes=list(self.options.scenes),
        )

    def _in_workers(self, setup: Setup, names: Iterable[str]) -> Generator[Result, None, None]:
        waiting = collections.deque(names)
        while waiting:
            with workers.Worker(_WORKER, setup, self.options.variables, self.options.python) as worker:
                while waiting:
                    result = self._ask(worker, waiting.popleft())
                    yield result
                    if result.failed:  # even a wrong result may come from a write outside a buffer
                        break
                else:
                    ended = worker.end(self.options.limit_seconds)
                    if ended.status != 0:
                        status = Status.TIMEOUT if ended.status is None else Status.CRASH
                        yield Result("driver/exit", status, f"After its checks, the process {ended.how}")

    def _ask(self, worker: workers.Worker, name: str) -> Result:
        started = time.monotonic()
        worker.send(RunCheck(name))
        try:
            reply = worker.receive(Checked, self.options.limit_seconds)
        except workers.NoReplyError as error:
            if error.ended.status is None:
                reply = Checked(Status.TIMEOUT, f"No answer in {self.options.limit_seconds:g} s.")
            else:
                reply = Checked(Status.CRASH, f"It {error.ended.how}")
        if reply.status is Status.BAD_INPUT:
            raise UsageError(reply.detail)
        return Result(name, reply.status, reply.detail, round(time.monotonic() - started, 3))


def _matches(name: str, pattern: str) -> bool:
    return pattern.lower() in name.lower() or fnmatch.fnmatchcase(name.lower(), pattern.lower())


def _result_of_trial(name: str, trial: Trial) -> Result:
    if not trial.determined:
        return Result(name, Status.TIMEOUT, f"not determined: {trial.reason}", undetermined=True)
    if trial.is_fault:
        return Result(name, trial.status, trial.reason)
    if trial.works:
        return Result(name, Status.PASS, f"on the display {trial.display}")
    return Result(name, Status.ERROR if trial.name == "copy" else Status.SKIP, trial.reason)
