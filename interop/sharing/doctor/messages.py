"""What a parent and doctor's worker say to each other."""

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
    """Answered by a ChosenDevice, an OpenedDisplay, and a Trial for each transport."""

    device: str | None
    passed_over: int  # how many of the best devices to skip
    display_kinds: list[str]
    transports: list[str]
    deadline: float  # by time.time(), which is the same in every process


Request = ListDevices | DescribeDisplay | TryTransports


class Failure(Message, frozen=True):
    status: Status
    detail: str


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
    """Of one transport. It replaces an earlier one of the same name."""

    name: str
    buffers: str  # why not; empty if it works
    textures: str
    status: Status
    determined: bool = True  # False: the machine was too slow for the trial, or ended it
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
        """The driver does not have this transport, and never said that it had."""
        return self.determined and not (self.works or self.is_fault)


class OtherDisplays(Message, frozen=True):
    """Whether gl-sharing, which failed on the first display, is still to be tried on others."""

    untried: bool


Reply = Failure | ListedDevices | DescribedDisplay | ChosenDevice | OpenedDisplay | Trial | OtherDisplays


def ask(
    request: Request,
    limit_seconds: float,
    variables: workers.Variables | None = None,
    python: str | None = None,
) -> workers.Answer[Reply]:
    module = "interop.sharing.doctor.worker"
    return workers.ask(module, request, Reply, limit_seconds, variables=variables, python=python)
