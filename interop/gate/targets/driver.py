"""A driver under test: its profile, and what has been found out about it."""

from __future__ import annotations

import hashlib
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from interop.errors import InteropError, MachineError, UsageError
from interop.gate.drivers.profiles import Profile
from interop.gate.results.run import CheckResult, Environment, Setup
from interop.sharing.checks import Status
from interop.system import files, hardware
from interop.system.drivers import caches

_AMPLE_MEMORY_BYTES, _AMPLE_CORES = 16 * 2**30, 8
_SHORT_PLATFORM_NAMES = {"Portable Computing Language": "PoCL", "AMD Accelerated Parallel Processing": "AMD"}
_UNSEEN_DRIVER = re.compile(r"lib(cuda\.so|nvidia-glcore|amdhip)")  # of APIs that the probe does not see
_GL_VERSION_AND_PROFILE = re.compile(
    r"^(OpenGL ES(-CM)? )?[\d.]+ *(\(\w+ Profile\)|Core Profile Context)? *-? *"
)


def _new_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="interop-")


@dataclass(frozen=True)
class Driver:
    profile: Profile
    setup: Setup
    limit_seconds: float  # for each answer of a worker
    # Set by identifying it:
    environment: Environment = field(default_factory=Environment)
    device_index: int | None = None
    warnings: Sequence[str] = ()
    mapped_files: Sequence[str] = ()  # with their real paths, which no run stores
    opencl_library: str = ""
    idle_opencl_libraries: Sequence[str] = ()
    device_in_platform: int = 0
    device_memory_bytes: int = 0
    failure: str = ""  # why it did not start
    unconfirmed_failure: DriverError | None = None  # of a program that started at another try
    # Set by the command:
    checks: Sequence[CheckResult] = ()
    has_reference: bool = False  # the work ran under another driver, so an error here is this one's
    is_isolated: bool = False  # its workers load no other OpenCL driver
    # Transports are tried afresh for each command, and once.
    trials_folder: tempfile.TemporaryDirectory[str] = field(default_factory=_new_folder)

    @property
    def variables(self) -> dict[str, str | None]:
        """The profile's variables, with caches that no other settings or build of the driver share."""
        libraries = [(library, _modified_ns(library)) for library in self.environment.libraries]
        return variables_of(self.profile, self.environment.variables, libraries)

    @property
    def has_room_for_many(self) -> bool:
        """Whether a dozen processes, each with a context of its own, can start side by side."""
        has_memory = bool(self.environment.cl_gpu) and self.device_memory_bytes >= _AMPLE_MEMORY_BYTES
        return has_memory and len(hardware.cores()) >= _AMPLE_CORES

    @property
    def worker_variables(self) -> dict[str, str | None]:
        only = {"OCL_ICD_VENDORS": self.opencl_library} if self.is_isolated else {}
        return {**self.variables, **only, "INTEROP_CACHE_DIR": self.trials_folder.name}

    def code(self, digest: str) -> str:
        """Return the digest of a scene's code as it runs under this driver. Another Python has other packages."""
        return hashlib.sha256(repr((digest, self.profile.python)).encode()).hexdigest()[:16]

    @property
    def versions(self) -> str:
        """A label such as `PoCL 3.1, Mesa 22.3.6 llvmpipe`, or `NVIDIA 580.178.04` where one driver is both."""
        found = self.environment
        if not (found.cl_driver or found.gl_version):
            names = (Path(library).name for library in found.libraries)
            return ", ".join(filter(_UNSEEN_DRIVER.match, names)) or (
                "unknown driver" if found.program else "no driver"
            )
        maker = _SHORT_PLATFORM_NAMES.get(found.cl_platform) or re.split(r"[ (]", found.cl_platform)[0]
        opencl = f"{maker} {found.cl_driver}".strip()
        gl = _GL_VERSION_AND_PROFILE.sub("", found.gl_version) or found.gl_version
        if not found.gl_gpu:
            gl = f"{gl} {found.gl_renderer.partition(' ')[0]}".strip()
        return ", ".join(dict.fromkeys(filter(None, [opencl, gl])))


def variables_of(profile: Profile, *build: object) -> dict[str, str | None]:
    """Return a profile's variables with its own caches, which are further kept apart by `build`."""
    settings = profile, caches.inherited(), *build
    return {**dict.fromkeys(profile.unset), **profile.env, **caches.variables(settings, profile.env)}


def _modified_ns(library: str) -> int:
    try:
        return files.expanded(library).stat().st_mtime_ns
    except OSError:  # it is in a container
        return 0


class NotLoadedError(UsageError):
    """What a profile names is not what runs."""

    def __init__(self, profile_name: str, detail: str) -> None:
        super().__init__(f"In the driver profile {profile_name!r}, {detail}. Mend the profile.")
        self.profile_name = profile_name


class DriverError(Exception):
    """A process under this driver failed.

    `output` tells what a user's program printed last. It may hold a secret, so it is for the terminal alone.
    """

    is_normal_end = False  # the program has only come to its end
    was_starved = False  # it ran out of time while it was waiting for a core

    def __init__(
        self, driver: Driver, status: Status, detail: str, output: str = "", may_be_chance: bool = False
    ) -> None:
        super().__init__(detail)
        self.driver, self.status, self.detail, self.output = driver, status, detail, output
        self.may_be_chance = may_be_chance  # a user's program can fail like this under any driver

    def as_failure(self) -> str:
        """Return it as the finding that a driver fails at its first start, where another has worked."""
        return f"the driver does not start: {self.detail}"

    def as_refusal(self) -> InteropError:
        """Return it as an error of the command, for a failure that is no finding about a driver."""
        name = self.driver.profile.name
        if self.status == Status.NOT_LOADED:
            return NotLoadedError(name, self.detail)
        if self.status == Status.BAD_INPUT:
            return UsageError(self.detail)
        text = self.detail
        if self.status in (Status.CRASH, Status.TIMEOUT):
            text = f"The driver did not start: {text}. `interop doctor` may say why."
        if name:
            text = f"With the driver profile {name!r}: {text}"
        return UsageError(text) if self.status == Status.NO_MATCH else MachineError(text)
