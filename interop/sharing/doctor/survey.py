"""Which transports work, asked of a worker so that this process loads no driver. `verify` starts from it too."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from interop.errors import UsageError
from interop.sharing.checks import Status
from interop.sharing.choices import TRANSPORT_NAMES, displays_to_try
from interop.sharing.doctor import messages
from interop.sharing.doctor.messages import ChosenDevice, Failure, OpenedDisplay, Trial
from interop.system import workers

_REPORTING_SECONDS = 0.4  # trials end this much sooner than their worker must


@dataclass(frozen=True)
class Survey:
    device: ChosenDevice | None = None
    display: OpenedDisplay | None = None
    trials: dict[str, Trial] = field(default_factory=dict)  # by transport, best first
    failure: Failure | None = None  # why there is no display, and so no real trial

    @property
    def facts(self) -> dict[str, str | None]:
        """Where the transports were tried, by the keys that it has in JSON."""
        return {
            "cl_device": self.device.name if self.device else None,
            "gl_renderer": self.display.renderer if self.display else None,
            "display": self.display.kind if self.display else None,
        }


def survey(
    device: str | None,
    display: str,
    limit_seconds: float,
    transports: Sequence[str] = TRANSPORT_NAMES,
    passed_over: int = 0,
    variables: workers.Variables | None = None,
    python: str | None = None,
) -> Survey:
    """Try the transports on the best device that `device` allows, after skipping `passed_over` of them.

    The trials are made afresh, unless `variables` name a cache of them. The gate's do, and it lasts one command.
    """
    request = messages.TryTransports(
        device=device,
        passed_over=passed_over,
        display_kinds=displays_to_try("hidden" if display == "window" else display),
        transports=list(transports),
        deadline=time.time() + limit_seconds - _REPORTING_SECONDS,
    )
    variables = {"INTEROP_CACHE_DIR": os.devnull, **(variables or {})}  # in which nothing can be stored
    answer = messages.ask(request, time.monotonic() + limit_seconds, variables, python)
    chosen, opened = answer.last(ChosenDevice), answer.last(OpenedDisplay)
    failure = messages.failure_of(answer, f"the process that started {'GL' if chosen else 'OpenCL'}")
    if failure.status is Status.BAD_INPUT:
        raise UsageError(failure.detail)
    trials = {
        name: Trial(name, failure.detail, failure.detail, failure.status, failure.determined)
        for name in transports
    }
    trials |= {reply.name: reply for reply in answer.replies if isinstance(reply, Trial)}
    return Survey(chosen, opened, trials, None if opened else failure)
