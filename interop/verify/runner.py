"""Running the checks in workers. A worker takes them one after another, and is replaced when one fails."""

from __future__ import annotations

import fnmatch
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from typing import Any

from interop.doctor.survey import Survey, Trial, survey
from interop.errors import MachineError, UsageError
from interop.graphics import kinds
from interop.results.checks import NOT_DETERMINED, Result
from interop.results.outcomes import Status
from interop.scenes.catalog import choose
from interop.sharing.names import to_try
from interop.system import workers
from interop.verify import catalog

_WORKER = "interop.verify.worker"


@dataclass
class Verification:
    only: list[str]
    scenes: list[str]
    device: str | None
    display: str
    transport: str
    max_memory_bytes: int
    limit_seconds: float
    extras: bool = False
    facts: dict[str, object] = field(default_factory=dict)
    unchecked: str = ""  # why this machine could not run checks that were asked for

    def __post_init__(self) -> None:
        kinds.to_try(self.display)
        for spec in self.scenes:
            choose(spec)
        self._transports = to_try(self.transport)
        names = list(catalog.checks(self._transports, self.scenes))
        for pattern in self.only:
            if not any(_matches(name, pattern) for name in names):
                raise UsageError(f"No check matches {pattern!r}. `interop verify --list` names them.")
        self.names = [
            name for name in names if not self.only or any(_matches(name, each) for each in self.only)
        ]

    def run(self, note: Callable[[str], None]) -> Iterator[Result]:
        """On the best device, working or not: passing over a broken driver would hide what is asked about."""
        needs_gl = any(map(catalog.needs_gl, self.names))
        found = survey(self.device, self.display, self.limit_seconds, self._transports if needs_gl else ())
        if not found.device:
            if found.status == "unavailable":
                raise MachineError(found.failure)
            yield Result("driver/start", Status(found.status), found.failure)
            return
        self.facts = {
            "cl_device": found.device["name"],
            "gl_renderer": found.renderer,
            "display": found.display,
        }
        note(f"OpenCL  {found.device['name']}")
        if needs_gl:
            note(f"OpenGL  {found.renderer}, display {found.display}" if found.display else "OpenGL  none")
        if self.transport != "auto" and needs_gl and found.trials[0].is_refused:
            raise MachineError(
                f"The {self.transport} transport does not work here: {found.trials[0].buffers}"
            )

        if needs_gl and found.failure and found.status == "unavailable":
            self.unchecked = found.failure
        request = self._request(found)
        trials = {trial.name: trial for trial in found.trials}
        settled = {name: result for name in self.names if (result := _settled_by_trial(name, trials, found))}
        for name in self.names:
            if name.startswith("extra/") and not (
                self.extras or any("extra" in each or name.endswith(f"/{each}") for each in self.only)
            ):
                settled[name] = Result(
                    name, Status.SKIP, "some current drivers are known to fail it; add --all"
                )
        waiting = [name for name in self.names if name not in settled]
        running = self._in_workers(request, waiting)
        try:
            for name in self.names:
                yield settled.get(name) or next(running)
            yield from running
        finally:
            running.close()

    def _request(self, found: Survey) -> dict[str, Any]:
        assert found.device
        working = [trial for trial in found.trials if trial.works]
        here = [trial for trial in working if trial.display == found.display] or working
        return {
            "device": found.device["index"],
            "transports": self._transports,
            "scenes": self.scenes,
            "max_memory_bytes": self.max_memory_bytes,
            "displays": {"copy": found.display}
            | {trial.name: trial.display for trial in found.trials if trial.display},
            "with_textures": [
                trial.name for trial in found.trials if not trial.textures or trial.name == "copy"
            ],
            "best": here[0].name if here else self._transports[-1],
            "best_for_textures": "gl-sharing"
            if any(each.name == "gl-sharing" and not each.textures for each in working)
            else "copy",
        }

    def _in_workers(self, request: dict[str, Any], waiting: list[str]) -> Generator[Result, None, None]:
        while waiting:
            with workers.Worker(_WORKER, {**request, "names": waiting}) as worker:
                while waiting:
                    name, *waiting = waiting
                    started = time.monotonic()
                    reply = worker.reply(self.limit_seconds, dict[str, str])
                    if reply is None:
                        ended = worker.end(self.limit_seconds)
                        hung = {"status": "timeout", "detail": f"No answer in {self.limit_seconds:g} s."}
                        reply = (
                            hung if ended.status is None else {"status": "crash", "detail": f"It {ended.how}"}
                        )
                    if reply["status"] == "bad-input":
                        raise UsageError(reply["detail"])
                    result = Result(
                        name, Status(reply["status"]), reply["detail"], round(time.monotonic() - started, 3)
                    )
                    yield result
                    if result.failed:  # it may have spoilt the process for those after it
                        break
                else:
                    if (ended := worker.end(self.limit_seconds)).status != 0:
                        status = "timeout" if ended.status is None else "crash"
                        yield Result(
                            "driver/exit", Status(status), f"After its checks, the process {ended.how}"
                        )


def _matches(name: str, pattern: str) -> bool:
    return pattern.lower() in name.lower() or fnmatch.fnmatchcase(name.lower(), pattern.lower())


def _settled_by_trial(name: str, trials: dict[str, Trial], found: Survey) -> Result | None:
    """The result of a check that need not, or cannot, run."""
    group, subject, *_ = name.split("/")
    if catalog.needs_gl(name) and found.failure:
        return Result(
            name,
            Status("skip" if found.status == "unavailable" else found.status),
            " ".join(found.failure.split()),
        )
    if group != "sharing":
        return None
    trial = trials[subject]
    if name.endswith("/trial"):
        if not trial.determined:
            return Result(name, Status.TIMEOUT, f"{NOT_DETERMINED}: {trial.buffers or trial.textures}")
        if trial.is_fault or (subject == "copy" and not trial.works):
            return Result(
                name,
                Status(trial.status) if trial.is_fault else Status.ERROR,
                trial.buffers or trial.textures,
            )
        return (
            Result(name, Status.PASS, f"on the display {trial.display}")
            if trial.works
            else Result(name, Status.SKIP, trial.buffers)
        )
    if subject == "copy":  # it has no excuse, so its checks always run
        return None
    if not trial.works:
        return Result(name, Status.SKIP, "see its trial")
    return Result(name, Status.SKIP, trial.textures) if trial.textures and "/texture" in name else None
