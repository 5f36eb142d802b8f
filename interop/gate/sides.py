"""Resolving a live side of a comparison: from a profile to a driver that is identified and verified."""

from __future__ import annotations

import concurrent.futures
import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from interop.gate.drivers.profiles import Profile
from interop.gate.installing import Installer
from interop.gate.measuring import failures
from interop.gate.options import Log, Options
from interop.gate.results.outcomes import Result
from interop.gate.results.run import CheckResult, Setup
from interop.gate.targets.catalog import Catalog
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.scene import process
from interop.sharing.checks import Status
from interop.system import children


def prepare(options: Options, profile: Profile, like: Setup) -> Driver:
    """Return the profile's driver, not yet identified. Its packages are installed on their first use."""
    setup = Setup(
        options.device or like.device, options.display or like.display, options.transport or like.transport
    )
    installer = Installer(Setup(display=setup.display), options.log.note, options.log.quiet)
    return Driver(installer.ready(profile), setup, options.timeout_seconds)


def identify(
    options: Options,
    catalog: Catalog,
    profile: Profile,
    reference: Setup | None = None,
    *,
    is_live: bool = False,
    whole: bool = False,
) -> Driver:
    """Start the profile's driver, and return it with what it loaded.

    `reference` is the setup of an earlier driver that worked, just now if it `is_live`. A driver that fails to
    start after that is a finding, and is returned with its `failure`. Any other failure is raised.
    """
    driver = prepare(options, profile, reference or catalog.earlier_setup)
    try:
        driver = failures.until_it_starts(
            lambda: catalog.identify(driver, has_worked=is_live, whole=whole), bool(reference)
        )
    except DriverError as error:
        if not reference or error.status in (Status.BAD_INPUT, Status.NOT_LOADED):
            raise error.as_refusal() from None
        if error.status == Status.NO_MATCH and driver.setup.device != reference.device:  # a mistyped --device
            raise error.as_refusal() from None
        return failed(options.log, error)
    announce(options.log, driver)
    return driver


def identify_pair(
    options: Options, catalog: Catalog, before: Profile, after: Profile
) -> tuple[Driver, Driver]:
    first = identify(options, catalog, before)
    reference = replace(first.setup, display=first.environment.display)
    second = identify(options, catalog, after, reference, is_live=True)
    if second.failure and catalog.chooses_its_own_device:
        options.log.note(f"The program fails with {after.name}. Trying it with {before.name} again")
        if error := failures.in_its_place(first, catalog.identify):
            return failed(options.log, error), second
    return first, second


def without_idle_drivers(log: Log, before: Driver, after: Driver) -> tuple[Driver, Driver]:
    """Return drivers that load alike. The loader opens every OpenCL driver, and idle ones cost memory and time."""
    are_known = before.opencl_library and after.opencl_library
    if not are_known or before.idle_opencl_libraries == after.idle_opencl_libraries:
        return before, after
    if (old := process.isolated(before)) and (new := process.isolated(after)):
        return old, new
    log.remark(
        "The two sides load different OpenCL drivers beside those in use, "
        "and these count in their peak memory and their first frame."
    )
    return before, after


def failed(log: Log, error: DriverError) -> Driver:
    """Return the driver that did not start, with its failure."""
    if error.output:
        log.warn(error.output)
    return dataclasses.replace(error.driver, failure=error.as_failure())


def announce(log: Log, driver: Driver) -> None:
    environment = driver.environment
    prefix = f"{driver.profile.name}: " if driver.profile.name else ""
    device = environment.cl_device or environment.gl_renderer
    transport = f", transport {environment.transport}" if environment.transport else ""
    log.note(
        f"{prefix}{driver.versions}{device and f' on {device}'}; display {environment.display}{transport}"
    )
    for warning in driver.warnings:
        log.remark(prefix + warning)


def verified(options: Options, catalog: Catalog, driver: Driver) -> Driver:
    """Return the driver with the results of the checks that bear on the catalog's targets."""
    patterns = catalog.check_patterns
    if not patterns or driver.failure or driver.checks:
        return driver
    options.log.note("Verifying sharing and the scenes")
    parts = [patterns[:1], patterns[1:]] if driver.has_room_for_many else [patterns]
    with concurrent.futures.ThreadPoolExecutor() as pool:
        try:
            running = [pool.submit(_run_checks, driver, only) for only in parts if only]
            return dataclasses.replace(driver, checks=[check for part in running for check in part.result()])
        except BaseException:
            children.stop_all()  # or the pool would wait for them
            raise


def _run_checks(driver: Driver, only: Sequence[str]) -> list[CheckResult]:
    from interop.gate.verify import runner  # comparing stored runs needs none of its packages

    asked = runner.Options(
        only=only,
        device=driver.setup.device,
        display=driver.environment.display,
        limit_seconds=driver.limit_seconds,
        variables=driver.worker_variables,
        python=driver.profile.python,
    )
    return [as_stored(result) for result in runner.verify(asked)]


def as_stored(result: Result) -> CheckResult:
    detail = result.detail if result.failed else ""
    return CheckResult(result.name, Status(result.status), detail, undetermined=result.undetermined)
