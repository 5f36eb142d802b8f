"""Which transports work, asked of a worker so that this process loads no driver."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from interop import workers
from interop.errors import UsageError
from interop.graphics import kinds
from interop.sharing.names import TRANSPORT_NAMES

_REPORTING_SECONDS = 0.4  # trials end this much sooner than their worker must


@dataclass(frozen=True)
class Trial:
    name: str
    buffers: str  # why not; empty if it works
    textures: str
    status: str
    display: str | None = None
    claimed: bool = False  # the driver says that it has this, so a bad trial is the driver's fault

    @property
    def works(self) -> bool:
        return not self.buffers

    @property
    def is_fault(self) -> bool:
        return self.claimed and self.status in ("wrong-result", "crash", "timeout")


@dataclass(frozen=True)
class Survey:
    device: dict[str, Any] | None  # its index, its name, and how many candidates there were
    display: str | None
    renderer: str | None
    trials: list[Trial]
    findings: list[str]
    failure: str  # why there were no trials at all
    status: str  # of that failure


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
    found, ended = workers.ask("interop.measure.probe", request, limit_seconds)
    if found.get("exit_code") == UsageError.exit_code:
        raise UsageError(found["error"])
    who = "GL" if "device" in found else "OpenCL"
    failure = found.get("error") or f"the process that started {who} {ended.how}"
    status = "unavailable" if "error" in found else "timeout" if ended.status is None else "crash"
    trials = [
        Trial(name, **found[name]) if name in found else Trial(name, failure, failure, status)
        for name in transports
    ]
    return Survey(
        found.get("device"),
        found.get("display"),
        found.get("renderer"),
        trials,
        found.get("findings", []),
        "" if "display" in found else failure,
        status,
    )
