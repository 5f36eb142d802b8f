"""Which transports work, asked of a worker so that this process loads no driver. `verify` starts from it too."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from interop.errors import UsageError
from interop.sharing.checks import Status
from interop.sharing.doctor import messages
from interop.sharing.doctor.messages import ChosenDevice, Failure, OpenedDisplay, Trial
from interop.sharing.gl import kinds
from interop.sharing.transports.names import TRANSPORT_NAMES
from interop.system import workers

_REPORTING_SECONDS = 0.4  # trials end this much sooner than their worker must


@dataclass(frozen=True)
class Survey:
    device: ChosenDevice | None
    display: OpenedDisplay | None
    trials: dict[str, Trial]  # by transport, best first
    failure: Failure | None  # why there is no display, and so no real trial


def survey(
    device: str | None,
    display: str,
    limit_seconds: float,
    transports: Sequence[str] = TRANSPORT_NAMES,
    passed_over: int = 0,
    variables: workers.Variables | None = None,
    python: str | None = None,
) -> Survey:
    """On the best device that `device` allows, after skipping `passed_over` of them."""
    request = messages.TryTransports(
        device=device,
        passed_over=passed_over,
        display_kinds=kinds.to_try("hidden" if display == "window" else display),
        transports=list(transports),
        deadline=time.time() + limit_seconds - _REPORTING_SECONDS,
    )
    answer = messages.ask(request, limit_seconds, variables, python)
    refusal = answer.last(Failure)
    if refusal and refusal.status is Status.BAD_INPUT:
        raise UsageError(refusal.detail)
    failure = refusal or _death(answer)
    determined = not answer.ended.was_working or refusal is not None
    trials = {
        name: Trial(name, failure.detail, failure.detail, failure.status, determined) for name in transports
    }
    trials |= {reply.name: reply for reply in answer.replies if isinstance(reply, Trial)}

    # A refusal of gl-sharing on one display settles nothing: NVIDIA refuses on EGL, and shares on GLX.
    other_displays = answer.last(messages.OtherDisplays)
    if other_displays and other_displays.untried and trials["gl-sharing"].status is Status.UNAVAILABLE:
        trials["gl-sharing"] = replace(trials["gl-sharing"], determined=False)
    opened = answer.last(OpenedDisplay)
    return Survey(answer.last(ChosenDevice), opened, trials, None if opened else failure)


def _death(answer: workers.Answer[messages.Reply]) -> Failure:
    api = "GL" if answer.last(ChosenDevice) else "OpenCL"
    status = Status.TIMEOUT if answer.ended.status is None else Status.CRASH
    return Failure(status, f"the process that started {api} {answer.ended.how}")
