"""Keeping and adding drivers. One is published only after a process has been seen to load it."""

from __future__ import annotations

import dataclasses
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from interop.bench.driver import Driver, DriverError
from interop.bench.workloads.scene import process
from interop.drivers import caches, conda, installed, keeping, prefixes, profiles
from interop.drivers.installed import Record
from interop.drivers.profiles import Profile
from interop.errors import MachineError, UsageError
from interop.results.run import Environment, Setup
from interop.system import files

_LIMIT_SECONDS = 90


class CannotKeepError(MachineError):
    pass


class NoDriverError(UsageError):
    """What was given holds no driver, or none that loads."""


def is_same_driver(first: Environment, second: Environment) -> bool:
    return (first.cl_platform, first.cl_driver, first.cl_device, first.gl_renderer, first.gl_version) == (
        second.cl_platform,
        second.cl_driver,
        second.cl_device,
        second.gl_renderer,
        second.gl_version,
    )


def identify_copy(name: str, record: Record, beside: Driver, original: Environment) -> Driver:
    """Started as the driver `beside` it was. A copy holds one OpenCL driver, so a device's index may differ."""
    device = original.cl_device if beside.setup.device else None
    setup = Setup(device, beside.environment.display or original.display, beside.setup.transport)
    return process.identify(Driver(profiles.of_record(name, record), setup, beside.limit_seconds))


def keep(driver: Driver, name: str | None = None) -> str:
    """Copy an identified driver, and give the copy's name. With no `name`, an equal copy that loads is used again."""
    wanted = _plan(driver)
    is_named, name = name is not None, name or f"baseline-{wanted.digest}"
    if not is_named and installed.exists(name):
        try:
            _require_faithful(installed.read(name), name, driver)
        except (CannotKeepError, UsageError):
            installed.remove(name)
    with installed.locked():
        if is_named or not installed.exists(name):
            with installed.making(name) as folder:
                record = keeping.copy(wanted, folder)
                _require_faithful(record, name, driver)
                installed.publish(name, record)
    return name


def obstacle(driver: Driver) -> str:
    """Why it cannot be kept, as far as is known without trying."""
    found = driver.environment
    if "NVIDIA" in found.cl_platform or "NVIDIA" in found.gl_version:
        return "NVIDIA's driver cannot be kept, since its libraries must match its kernel module."
    if sys.platform != "linux":
        return "Drivers can be kept only on Linux."
    if driver.profile.python:
        return "A profile with its own `python` cannot be kept, since that is more than a driver."
    return ""


def _plan(driver: Driver) -> keeping.Plan:
    if reason := obstacle(driver):
        raise CannotKeepError(reason)
    given = {**caches.inherited(), **driver.profile.env}
    variables = {
        name: value
        for name, value in given.items()
        if name not in driver.profile.unset and not caches.is_location(name)
    }
    return keeping.plan([Path(each) for each in driver.mapped_files], Path(driver.opencl_library), variables)


def _require_faithful(record: Record, name: str, driver: Driver) -> None:
    try:
        copy = identify_copy(name, record, driver, driver.environment)
    except DriverError as error:
        reason = " ".join(error.detail.split()).rstrip(".")
        raise CannotKeepError(
            f"{driver.versions} cannot be kept, since a copy does not work: {reason}."
        ) from None
    if not is_same_driver(copy.environment, driver.environment):
        raise CannotKeepError(f"{driver.versions} cannot be kept, since a copy runs as {copy.versions}.")


@dataclass(frozen=True)
class Installer:
    setup: Setup  # with which a new driver must load
    note: Callable[[str], None]
    quiet: bool

    def add(self, name: str, specs: Sequence[str]) -> Driver:
        """`specs` are packages of conda-forge, .deb files, or one prefix. Gives the driver, identified."""
        _require_one_kind(specs)
        with installed.locked():
            return self._add(name, specs)

    def ready(self, profile: Profile) -> Profile:
        """With its `packages` installed, and selected by its variables."""
        if not profile.packages or profile.record:
            return profile
        name = conda.driver_name(profile.packages)
        if not installed.exists(name):
            with installed.locked():
                if not installed.exists(name):  # another command may have held the lock to install it
                    self._add(name, profile.packages, is_conda=True)
        packaged = profiles.of_record(profile.name, installed.read(name))
        return dataclasses.replace(profile, env={**packaged.env, **profile.env}, record=packaged.record)

    def _add(self, name: str, specs: Sequence[str], is_conda: bool = False) -> Driver:
        what = " ".join(specs)
        with installed.making(name) as folder:
            record = self._fetched(specs, folder, "conda-forge" if is_conda else _kind(specs[0]))
            root = Path(record.root)
            env, own_libraries = prefixes.selecting(root, folder)
            asks_for_mesa = record.source == "conda-forge" and any(each.startswith("mesa") for each in specs)
            if asks_for_mesa and not prefixes.has_mesa(root):
                raise NoDriverError(
                    f"{what} holds no GL driver, so the system's would run in its place. "
                    "conda-forge's mesalib 26.1 and later hold one."
                )
            if not env:
                raise NoDriverError(
                    f"{what} holds neither Mesa's GL driver nor an OpenCL driver with an ICD file."
                )
            record = replace(record, env=env, own_libraries=own_libraries)
            try:
                driver = process.identify(
                    Driver(profiles.of_record(name, record), self.setup, _LIMIT_SECONDS)
                )
            except DriverError as error:
                reason = " ".join(error.detail.split()).rstrip(".")
                raise NoDriverError(f"{what} does not load, and was not added: {reason}.") from None
            installed.publish(name, record)
        return driver

    def _fetched(self, specs: Sequence[str], folder: Path, kind: installed.Source) -> Record:
        root, packages = folder / "files", []
        if kind == "prefix":
            root = files.expanded(specs[0]).resolve()
        elif kind == "deb":
            packages = prefixes.unpack_debs([files.expanded(each) for each in specs], root)
        else:
            self.note(f"Installing {' '.join(specs)} from conda-forge into {folder}")
            packages = conda.install(specs, root, shows_progress=not self.quiet)
            shutil.rmtree(folder / "downloads")
        return Record(
            source=kind, root=str(root), env={}, own_libraries="", specs=list(specs), packages=packages
        )


def _kind(spec: str) -> installed.Source:
    if os.path.isdir(files.expanded(spec)) and spec:  # noqa: PTH112 (for any text)
        return "prefix"
    if spec.endswith(".deb"):
        return "deb"
    if conda.is_spec(spec):
        return "conda-forge"
    raise UsageError(f"{spec!r} is not a folder, a .deb file or a package such as mesalib=26.1.")


def _require_one_kind(specs: Sequence[str]) -> None:
    kinds = [_kind(spec) for spec in specs]
    if len(set(kinds)) > 1 or kinds.count("prefix") > 1:
        raise UsageError("Give packages of conda-forge, or .deb files, or one folder. They cannot be mixed.")
