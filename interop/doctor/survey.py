"""Which transports work, asked of a worker so that this process loads no driver."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from interop.errors import UsageError
from interop.graphics import kinds
from interop.sharing.names import TRANSPORT_NAMES
from interop.system import hangs

_REPORTING_SECONDS = 0.4  # trials end this much sooner than their worker must


@dataclass(frozen=True)
class Trial:
    name: str
    buffers: str  # why not; empty if it works
    textures: str
    status: str
    determined: bool = True  # False: the machine was too slow for the trial, or ended it
    display: str | None = None
    claimed: bool = False  # the driver says that it has this, so a bad trial is the driver's fault

    @property
    def works(self) -> bool:
        return not self.buffers

    @property
    def is_fault(self) -> bool:
        return self.claimed and self.status in ("wrong-result", "crash", "timeout")

    @property
    def is_refused(self) -> bool:
        """The driver does not have this transport, and never said that it had."""
        return self.determined and not (self.works or self.is_fault)


@dataclass(frozen=True)
class Survey:
    device: dict[str, Any] | None  # its index, its name, and how many candidates there were
    display: str | None
    renderer: str | None
    trials: list[Trial]
    findings: list[str]
    failure: str  # why there were no trials at all
    status: str  # of that failure


def _short_of_other_displays(trial: Trial) -> Trial:
    """A refusal of gl-sharing on one display settles nothing: NVIDIA refuses on EGL, and shares on GLX."""
    if trial.name == "gl-sharing" and trial.status == "unavailable":
        return replace(trial, determined=False)
    return trial


def survey(
    device: str | None,
    display: str,
    limit_seconds: float,
    transports: Sequence[str] = TRANSPORT_NAMES,
    passed_over: int = 0,
) -> Survey:
    """On the best device that `device` allows, after skipping `passed_over` of them."""
    request = {
        "topic": "transports",
        "device": device,
        "passed_over": passed_over,
        "kinds": kinds.to_try("hidden" if display == "window" else display),
        "transports": list(transports),
        "deadline": time.time() + limit_seconds - _REPORTING_SECONDS,
    }
    answer = hangs.ask("interop.doctor.worker", request, dict[str, Any], limit_seconds)
    found = {key: value for reply in answer.replies for key, value in reply.items()}
    if found.get("exit_code") == UsageError.exit_code:
        raise UsageError(found["error"])
    who = "GL" if "device" in found else "OpenCL"
    failure = found.get("error") or f"the process that started {who} {answer.how}"
    if "error" in found:
        status = "unavailable"
    elif answer.ended.status is None:
        status = "timeout"
    else:
        status = "crash"
    determined = answer.determined or "error" in found
    trials = [
        Trial(name, **found[name]) if name in found else Trial(name, failure, failure, status, determined)
        for name in transports
    ]
    if found.get("displays_untried"):
        trials = [_short_of_other_displays(trial) for trial in trials]
    return Survey(
        found.get("device"),
        found.get("display"),
        found.get("renderer"),
        trials,
        found.get("findings", []),
        "" if "display" in found else failure,
        status,
    )
