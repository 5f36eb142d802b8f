"""A scene's worker as its parent sees it: starting one under a driver, and asking it things."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import TypeVar

import msgspec

from interop.gate.drivers.profiles import Profile
from interop.gate.measuring.driver import Driver, DriverError
from interop.gate.results import variables
from interop.gate.results.run import Setup
from interop.gate.targets.scene import messages
from interop.gate.targets.scene.pinned import PinnedScene, full_spec
from interop.sharing.checks import Status
from interop.system import children, workers
from interop.system.drivers import caches, settings

Reply = TypeVar("Reply", bound=messages.Reply)

_WORKER = "interop.measure.bench.worker"  # the name that every release has
_LEAST_IDENTIFY_SECONDS = 120  # it includes compiling, and trials with limits of their own
EXIT_SECONDS = 5
_ROUNDS_IN_A_REQUEST = 4


class Process:
    """Every method raises DriverError if the worker fails."""

    def __init__(self, driver: Driver, worker: workers.Worker, runs_users_code: bool = False) -> None:
        self.driver, self.worker = driver, worker
        self._runs_users_code = runs_users_code  # a scene or a wrapper, which may print a secret
        self.round_seconds = 0.0  # once it is known, so that slow work is not taken for a hang

    def ask(self, request: messages.Request, kind: type[Reply]) -> Reply:
        self.worker.tell(request)
        return self.answer(kind, self.driver.limit_seconds + _ROUNDS_IN_A_REQUEST * self.round_seconds)

    def answer(self, kind: type[Reply], limit_seconds: float | None = None) -> Reply:
        limit_seconds = limit_seconds or self.driver.limit_seconds
        fields = self.worker.reply(limit_seconds, dict[str, object])
        if fields is None:
            raise self._silence(limit_seconds)
        if "status" in fields:
            failure = msgspec.convert(fields, messages.Failure)
            raise DriverError(self.driver, failure.status, failure.detail)
        return msgspec.convert(fields, kind)

    def _silence(self, limit_seconds: float) -> DriverError:
        ended = self.worker.end(limit_seconds)
        if ended.status is None:
            return DriverError(
                self.driver, Status.TIMEOUT, f"no answer in {limit_seconds:g} s (see --timeout)"
            )
        if "Error while finding module" in ended.log:
            reason = f"python names {self.driver.profile.python}, which has no interop installed"
            return DriverError(self.driver, Status.NOT_LOADED, reason)
        if self._runs_users_code and (lines := ended.log.strip().splitlines()):
            how, output = dataclasses.replace(ended, log="").how, f"Its last output: {lines[-1][:200]!r}"
            return DriverError(self.driver, Status.CRASH, f"its process {how}", output)
        return DriverError(self.driver, Status.CRASH, f"its process {ended.how}")


@contextlib.contextmanager
def _started(
    driver: Driver, request: messages.Identify | messages.RunScene, cold: bool = False
) -> Iterator[Process]:
    python = driver.profile.python
    with contextlib.ExitStack() as stack:
        empty_caches = stack.enter_context(caches.empty()) if cold else {}
        try:
            worker = workers.Worker(_WORKER, request, {**driver.worker_variables, **empty_caches}, python)
        except OSError as error:
            if not python:
                raise
            reason = f"python names {python}, which did not start ({error.strerror})"
            raise DriverError(driver, Status.NOT_LOADED, reason) from None
        specs = request.specs if isinstance(request, messages.Identify) else [request.spec]
        yield Process(
            driver, stack.enter_context(worker), bool(python) or any(".py" in spec for spec in specs)
        )
        # It exits while the next process imports its modules, which takes longer and is not timed.
        stack.callback(worker.end, EXIT_SECONDS)
        children.end_in_background(stack.pop_all().close)


def identify(driver: Driver, specs: Sequence[str] = ()) -> Driver:
    """Start the driver once, and find out what it is. It also checks that these scenes can be loaded."""
    record = driver.profile.record
    if record and (damage := record.damage()):
        raise DriverError(driver, Status.NOT_LOADED, damage)
    request = messages.Identify(
        device=driver.setup.device,
        display=driver.setup.display,
        transport=driver.setup.transport,
        protocol=messages.PROTOCOL,
        specs=[full_spec(each, on_gpu=False) for each in specs],
        # Any user can read a request, which is on the worker's command line.
        env={name: value for name, value in driver.profile.env.items() if settings.is_known(name)},
        library_folders=driver.profile.library_folders,
    )
    with _started(driver, request) as process:
        found = process.answer(messages.Identified, max(driver.limit_seconds, _LEAST_IDENTIFY_SECONDS))
    if record and (stray := record.stray_library(found.mapped_files or found.environment.libraries)):
        raise DriverError(driver, Status.NOT_LOADED, stray)
    warnings = found.warnings
    if request.library_folders and found.protocol == 1:
        warnings = [
            *warnings,
            "its release of interop cannot tell whether the library path supplied anything.",
        ]
    recorded = variables.published({**driver.profile.env, **caches.as_given(found.environment.variables)})
    environment = msgspec.structs.replace(found.environment, variables=recorded)
    return dataclasses.replace(
        driver,
        environment=environment,
        device_index=found.device,
        warnings=warnings,
        mapped_files=found.mapped_files,
        opencl_library=found.opencl_library,
        idle_opencl_libraries=found.idle_opencl_libraries,
        device_in_platform=found.device_in_platform,
        device_memory_bytes=found.device_memory_bytes,
    )


def isolated(driver: Driver) -> Driver | None:
    """An identified driver, with no other OpenCL driver loaded beside it. None if it does not start that way."""
    if not driver.idle_opencl_libraries:
        return driver
    alone = dataclasses.replace(driver, is_isolated=True, device_index=driver.device_in_platform)
    setup = Setup(str(alone.device_index), driver.environment.display, driver.setup.transport)
    try:
        found = identify(dataclasses.replace(alone, setup=setup))
    except DriverError:
        return None
    is_same_device = found.environment.cl_device == driver.environment.cl_device
    return alone if is_same_device and not found.idle_opencl_libraries else None


def variables_of(profile: Profile, checked: bool) -> dict[str, str | None]:
    """For a command that runs in a profile. If `checked`, it is refused unless its drivers are those that load."""
    driver = Driver(profile, Setup(), _LEAST_IDENTIFY_SECONDS)
    if checked:
        try:
            driver = identify(driver)
        except DriverError as error:  # the command itself will report any other failure
            if error.status == Status.NOT_LOADED:
                raise error.as_refusal() from None
    return driver.variables


def start(
    driver: Driver, scene: PinnedScene, profiling: bool = False, cold: bool = False
) -> contextlib.AbstractContextManager[Process]:
    """On the device and display that `identify` found. Its first answer comes when the scene has drawn a frame."""
    request = messages.RunScene(
        device=str(driver.device_index),
        display=driver.environment.display,
        transport=driver.setup.transport,
        protocol=messages.PROTOCOL,
        spec=scene.full_spec,
        size=scene.size,
        fps=scene.fps,
        round_frames=scene.round_frames,
        profiling=profiling,
    )
    return _started(driver, request, cold)
