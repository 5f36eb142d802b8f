"""What a parent and doctor's worker say to each other."""

from __future__ import annotations

import time

from msgspec import Struct

from interop.sharing.checks import Status
from interop.sharing.doctor.facts import DeviceFacts, WorkingDisplayFacts
from interop.system import workers


class Message(Struct, frozen=True, tag=True):
    pass


class ListDevices(Message, frozen=True):
    pass


class DescribeDisplay(Message, frozen=True):
    kind: str


class TryTransports(Message, frozen=True):
    """Its replies are a ChosenDevice, an OpenedDisplay, and a Trial for each transport."""

    device: str | None
    passed_over: int  # how many of the best devices to skip
    display_kinds: list[str]
    transports: list[str]
    deadline: float  # by time.time(), which is the same in every process


Request = ListDevices | DescribeDisplay | TryTransports


class Failure(Message, frozen=True):
    status: Status
    detail: str
    determined: bool = True  # False: the worker was still at work when its time ran out


class ListedDevices(Message, frozen=True):
    devices: list[DeviceFacts]
    libraries: list[str]


class DescribedDisplay(Message, frozen=True):
    facts: WorkingDisplayFacts
    libraries: list[str]


class ChosenDevice(Message, frozen=True):
    index: int
    name: str
    candidates: int  # how many there were to choose from


class OpenedDisplay(Message, frozen=True):
    kind: str
    renderer: str
    findings: list[str]


class Trial(Message, frozen=True):
    """How one transport's trial went. It replaces an earlier one of the same name."""

    name: str
    buffers: str  # why they do not work; empty if they do
    textures: str
    status: Status
    determined: bool = True  # False: the machine was too slow for the trial, or killed it
    display: str | None = None
    claimed: bool = False  # the driver says that it has this, so a bad trial is the driver's fault

    @property
    def works(self) -> bool:
        return not self.buffers

    @property
    def reason(self) -> str:
        return self.buffers or self.textures

    @property
    def is_fault(self) -> bool:
        return self.claimed and self.status in (Status.WRONG_RESULT, Status.CRASH, Status.TIMEOUT)

    @property
    def is_refused(self) -> bool:
        """Whether the driver lacks this transport, and never said that it had it."""
        return self.determined and not (self.works or self.is_fault)


Reply = Failure | ListedDevices | DescribedDisplay | ChosenDevice | OpenedDisplay | Trial


def ask(
    request: Request, deadline: float, variables: workers.Variables | None = None, python: str | None = None
) -> workers.Answer[Reply]:
    """Put the request to a new worker. `deadline` is by time.monotonic()."""
    module, limit_seconds = "interop.sharing.doctor.worker", deadline - time.monotonic()
    return workers.ask(module, request, Reply, limit_seconds, variables=variables, python=python)


def failure_of(answer: workers.Answer[Reply], subject: str = "") -> Failure:
    """Return why a reply is missing: the worker's refusal, or else how `subject` ended."""
    ended = answer.ended
    status = Status.TIMEOUT if ended.status is None else Status.CRASH
    return answer.last(Failure) or Failure(status, f"{subject} {ended.how}".strip(), not ended.was_working)
