"""A scene's worker as its parent sees it: starting one under a driver, and finding out what that driver is."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from interop.errors import MachineError
from interop.gate.drivers.profiles import Profile
from interop.gate.results import variables
from interop.gate.results.run import Setup
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.scene import messages
from interop.gate.targets.scene.pinned import full_spec
from interop.sharing.checks import Status
from interop.system import children, workers
from interop.system.drivers import caches

Value = TypeVar("Value")

EXIT_SECONDS = 5
_WORKER = "interop.gate.targets.scene.worker"
_MIN_IDENTIFY_SECONDS = 120  # it includes compiling, and trials with limits of their own


@dataclass(frozen=True)
class Process:
    driver: Driver
    worker: workers.Worker
    runs_users_code: bool  # a scene or a wrapper, which may print a secret

    def receive(self, kind: type[Value], limit_seconds: float) -> Value:
        """Return the worker's next reply, or raise DriverError."""
        try:
            reply = self.worker.receive(messages.Reply[object] | messages.Failure, limit_seconds)
        except workers.NoReplyError as error:
            raise self._failure(error.ended, limit_seconds) from None
        except workers.WrongPythonError as error:
            raise DriverError(self.driver, Status.NOT_LOADED, str(error)) from None
        if isinstance(reply, messages.Reply):
            return msgspec.convert(reply.value, kind)
        if reply.is_machines_fault:
            raise MachineError(reply.detail)
        raise DriverError(self.driver, reply.status, reply.detail)

    def _failure(self, ended: children.Ended, limit_seconds: float) -> DriverError:
        if ended.status is None:
            return DriverError(
                self.driver, Status.TIMEOUT, f"no answer in {limit_seconds:.3g} s (see --timeout)"
            )
        if self.runs_users_code and (lines := ended.log.strip().splitlines()):
            output = f"Its last output: {lines[-1][:200]!r}"
            return DriverError(self.driver, Status.CRASH, f"its process {ended.how_without_log}", output)
        return DriverError(self.driver, Status.CRASH, f"its process {ended.how}")


@contextlib.contextmanager
def start(
    driver: Driver, request: messages.Identify | messages.RunScene, cold: bool = False
) -> Iterator[Process]:
    python = driver.profile.python
    specs = request.specs if isinstance(request, messages.Identify) else [request.scene.spec]
    with contextlib.ExitStack() as stack:
        empty_caches = stack.enter_context(caches.empty()) if cold else {}
        try:
            worker = workers.Worker(_WORKER, request, {**driver.worker_variables, **empty_caches}, python)
        except workers.WrongPythonError as error:
            raise DriverError(driver, Status.NOT_LOADED, str(error)) from None
        stack.enter_context(worker)
        yield Process(driver, worker, runs_users_code=bool(python) or any(".py" in spec for spec in specs))
        # It exits while the next process imports its modules, which takes longer and is not timed.
        stack.callback(worker.end, EXIT_SECONDS)
        children.end_in_background(stack.pop_all().close)


def identify(driver: Driver, specs: Sequence[str] = ()) -> Driver:
    """Start the driver once, and return it with what was found. This also checks that these scenes load."""
    profile = driver.profile
    if profile.record and (damage := profile.record.damage()):
        raise DriverError(driver, Status.NOT_LOADED, damage)
    full_specs = [full_spec(spec, on_gpu=False) for spec in specs]
    request = messages.Identify(driver.setup, full_specs, dict(profile.env), list(profile.library_folders))
    with start(driver, request) as process:
        found = process.receive(messages.Identified, max(driver.limit_seconds, _MIN_IDENTIFY_SECONDS))
    if profile.record and (
        stray := profile.record.stray_library(found.mapped_files or found.environment.libraries)
    ):
        raise DriverError(driver, Status.NOT_LOADED, stray)
    recorded = variables.published({**profile.env, **caches.as_given(found.environment.variables)})
    found = msgspec.structs.replace(
        found, environment=msgspec.structs.replace(found.environment, variables=recorded)
    )
    return dataclasses.replace(driver, **msgspec.structs.asdict(found))


def isolated(driver: Driver) -> Driver | None:
    """Return an identified driver with no other OpenCL driver loaded beside it, or None if it cannot start so."""
    if not driver.idle_opencl_libraries:
        return driver
    alone = dataclasses.replace(driver, is_isolated=True, device_index=driver.device_in_platform)
    try:
        found = identify(dataclasses.replace(alone, setup=identified_setup(alone)))
    except DriverError:
        return None
    is_same_device = found.environment.cl_device == driver.environment.cl_device
    return alone if is_same_device and not found.idle_opencl_libraries else None


def identified_setup(driver: Driver) -> Setup:
    """Return the setup that names the device and the display which `identify` found."""
    return Setup(str(driver.device_index), driver.environment.display, driver.setup.transport)


def variables_of(profile: Profile, checked: bool) -> dict[str, str | None]:
    """Return the variables for a command in this profile. If `checked`, refuse one whose drivers do not load."""
    driver = Driver(profile, Setup(), _MIN_IDENTIFY_SECONDS)
    if checked:
        try:
            driver = identify(driver)
        except DriverError as error:  # the command itself will report any other failure
            if error.status == Status.NOT_LOADED:
                raise error.as_refusal() from None
    return driver.variables
