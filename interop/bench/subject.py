"""A driver under test, as the parent sees it: its workers, and the run that grows from their answers."""

from __future__ import annotations

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from interop.analysis import frames
from interop.bench import workloads
from interop.bench.workloads import Task
from interop.drivers import caches
from interop.drivers.profiles import LIBRARY_PATHS, Profile
from interop.errors import InteropError, MachineError, UsageError
from interop.results import store
from interop.results.privacy import scrubbed
from interop.results.run import CheckResult, Environment, Machine, Measurement, Run, Setup
from interop.results.stages import Span
from interop.system import files, workers

_WORKER = "interop.measure.bench.worker"
_LEAST_START_SECONDS = 120  # a start includes compiling, and a greeting trials with limits of their own


class FaultError(Exception):
    """A worker failed. Beside `verify`'s statuses: bad-input, and from a greeting not-loaded, no-match, unavailable."""

    def __init__(self, subject: Subject, status: str, detail: str) -> None:
        super().__init__(detail)
        self.subject, self.status, self.detail = subject, status, detail

    def as_error(self) -> InteropError:
        """For a failure that is the command's own, and no finding about a driver."""
        name = self.subject.profile.name
        if self.status == "not-loaded":
            return UsageError(f"In the driver profile {name!r}, {self.detail}. Mend the profile.")
        text = self.detail
        if self.status in ("crash", "timeout"):
            text = f"The driver did not start: {text}. `interop doctor` may say why."
        if name and self.status != "bad-input":
            text = f"With the driver profile {name!r}: {text}"
        return (UsageError if self.status in ("bad-input", "no-match") else MachineError)(text)


class Process:
    """One fresh worker."""

    def __init__(self, subject: Subject, worker: workers.Worker) -> None:
        self.subject, self.worker = subject, worker
        self.lap_seconds = 0.0  # once it is known, so that slow work is not taken for a hang

    def ask(self, do: str, **arguments: object) -> dict[str, Any]:
        self.worker.tell({"do": do, **arguments})
        return self.answer(self.subject.limit_seconds + 4 * self.lap_seconds)

    def answer(self, limit_seconds: float = 0) -> dict[str, Any]:
        limit_seconds = limit_seconds or self.subject.limit_seconds
        if (reply := self.worker.reply(limit_seconds)) is None:
            ended = self.worker.end(limit_seconds)
            if ended.status is None:
                raise FaultError(self.subject, "timeout", f"no answer in {limit_seconds:g} s (see --timeout)")
            if "Error while finding module" in ended.log:
                python = self.subject.profile.python
                raise FaultError(
                    self.subject, "not-loaded", f"python names {python}, which has no interop installed"
                )
            raise FaultError(self.subject, "crash", f"its process {ended.how}")
        if "status" in reply:
            raise FaultError(self.subject, reply["status"], reply["detail"])
        return reply


class Subject:
    def __init__(self, profile: Profile, setup: Setup, limit_seconds: float) -> None:
        self.profile, self.setup, self.limit_seconds = profile, setup, limit_seconds
        self.environment = Environment()
        self.failure = ""
        self.warnings: list[str] = []  # from the greeting
        self.checks: list[CheckResult] = []
        self.scenes: dict[str, Measurement] = {}
        self.spans: dict[str, list[Span]] = {}
        self._created = store.now()
        self._trials = tempfile.TemporaryDirectory(prefix="interop-")  # so transports are tried afresh, once
        self._request = msgspec.structs.asdict(setup)

    @property
    def variables(self) -> dict[str, str]:
        return {**variables_of(self.profile, self.environment), "INTEROP_CACHE_DIR": self._trials.name}

    @contextlib.contextmanager
    def _process(self, request: dict[str, object]) -> Iterator[Process]:
        try:
            worker = workers.Worker(_WORKER, self._request | request, self.variables, self.profile.python)
        except OSError as error:
            if not self.profile.python:
                raise
            reason = f"python names {self.profile.python}, which did not start ({error.strerror})"
            raise FaultError(self, "not-loaded", reason) from None
        with worker:
            yield Process(self, worker)
            worker.end(5)

    def greet(self, specs: Sequence[str]) -> None:
        """Start the drivers once. Later workers go straight to the same device and display."""
        request: dict[str, object] = {
            "specs": [workloads.full_spec(each, False) for each in specs],
            "env": dict(self.profile.env),
            "library_folders": _own_library_folders(self.profile),
        }
        with self._process(request) as process:
            reply = process.answer(max(self.limit_seconds, _LEAST_START_SECONDS))
        found = msgspec.convert(reply["environment"], Environment)
        self.environment = replace(found, variables=caches.as_given(found.variables))
        self.warnings = reply.get("warnings", [])
        self._request |= {"device": str(reply["device"]), "display": self.environment.display}

    def start(self, task: Task, profiling: bool = False) -> contextlib.AbstractContextManager[Process]:
        """Its first answer comes when the scene has drawn a frame."""
        work = {"spec": task.full_spec, "size": task.size, "fps": task.fps, "lap_frames": task.lap_frames}
        return self._process({**work, "profiling": profiling})

    def update(self, name: str, **fields: object) -> None:
        self.scenes[name] = replace(self.scenes[name], **fields)

    def forget(self) -> None:
        """Keep the greeting, for another comparison."""
        self.scenes, self._created = {}, store.now()

    def run(
        self, machine: Machine, label: str | None = None, pairing: str = "", interrupted: bool = False
    ) -> Run:
        return Run(
            id=store.new_id(),
            created=self._created,
            label=label or default_label(self.environment),
            machine=machine,
            profile=self.profile.name,
            pairing=pairing,
            interrupted=interrupted,
            failure=scrubbed(self.failure),
            setup=replace(self.setup, display=self.environment.display or self.setup.display),
            environment=self.environment,
            checks=[replace(each, detail=scrubbed(each.detail)) for each in self.checks],
            scenes=[
                replace(
                    each,
                    spec=scrubbed(each.spec),
                    detail=scrubbed(each.detail),
                    summary=frames.summary(each.samples),
                )
                for each in self.scenes.values()
            ],
        )


def variables_of(profile: Profile, found: Environment) -> dict[str, str]:
    """A profile's own, with caches of its own. What was `found` in it tells a wrapper's settings and a new build."""
    settings = (
        profile,
        caches.inherited(),
        found.variables,
        [(library, _modified_ns(library)) for library in found.libraries],
    )
    return {**profile.env, **caches.variables(settings, profile.env)}


def _modified_ns(library: str) -> int:
    try:
        return files.expanded(library).stat().st_mtime_ns
    except OSError:  # it is in a container
        return 0


def _own_library_folders(profile: Profile) -> list[str]:
    """Those that the profile adds to what it inherits, as in `lib:$LD_LIBRARY_PATH`."""
    return [
        folder
        for variable in LIBRARY_PATHS
        for folder in profile.env.get(variable, "").split(os.pathsep)
        if folder
        not in ("", f"${variable}", f"${{{variable}}}", *os.environ.get(variable, "").split(os.pathsep))
    ]


def require_loaded(profile: Profile) -> Environment:
    """What runs in a profile. It is empty if the driver does not start, which the command will then report."""
    subject = Subject(profile, Setup(), _LEAST_START_SECONDS)
    try:
        subject.greet([])
    except FaultError as fault:
        if fault.status == "not-loaded":
            raise fault.as_error() from None
    return subject.environment


def default_label(environment: Environment) -> str:
    """Such as `PoCL 3.1, Mesa 22.3.6 llvmpipe`, or `NVIDIA 580.178.04` where one driver is both."""
    if not environment.cl_driver:
        return "no driver"
    short = {"Portable Computing Language": "PoCL", "AMD Accelerated Parallel Processing": "AMD"}
    maker = short.get(environment.cl_platform) or re.split(r"[ (]", environment.cl_platform)[0]
    gl = re.sub(r"^[\d.]+ *(\(\w+ Profile\)|Core Profile Context)? *-? *", "", environment.gl_version)
    software = "" if environment.gl_gpu else environment.gl_renderer.partition(" ")[0]
    return ", ".join(
        dict.fromkeys(
            [f"{maker} {environment.cl_driver}", f"{gl or environment.gl_version} {software}".strip()]
        )
    )
