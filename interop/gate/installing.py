"""Keeping and adding drivers. One is published only after a process has been seen to load it."""

from __future__ import annotations

import contextlib
import dataclasses
import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from interop.errors import MachineError, UsageError
from interop.gate.drivers import conda, in_use, installed, keeping, packages, prefixes, profiles
from interop.gate.drivers.installed import Record
from interop.gate.drivers.profiles import Profile
from interop.gate.results import privacy, variables
from interop.gate.results.run import Environment, Setup
from interop.gate.targets.driver import Driver, DriverError, NotLoadedError
from interop.gate.targets.scene import process
from interop.system import files
from interop.system.drivers import caches, fetched, settings

_LIMIT_SECONDS = 90


class CannotKeepError(MachineError):
    pass


class NoDriverError(UsageError):
    """What was given holds no driver, or none that loads."""


class _GoneError(NotLoadedError, NoDriverError):
    """A profile's files are no longer there."""


def is_same_driver(first: Environment, second: Environment) -> bool:
    fields = "cl_platform", "cl_driver", "cl_device", "gl_renderer", "gl_version"
    return all(getattr(first, field) == getattr(second, field) for field in fields)


def identify_copy(name: str, record: Record, beside: Driver, original: Environment) -> Driver:
    """Identify a kept copy, started as the driver `beside` it was."""
    # A copy holds one OpenCL driver, so a device's index may differ.
    device = original.cl_device if beside.setup.device else None
    setup = Setup(device, beside.environment.display or original.display, beside.setup.transport)
    return process.identify(Driver(profiles.of_record(name, record), setup, beside.limit_seconds))


def keep(driver: Driver, name: str | None = None) -> str:
    """Copy an identified driver, and return the copy's name. With no `name`, an equal copy that loads is used again."""
    wanted = _contents(driver)
    is_named = name is not None
    name = name or f"baseline-{wanted.digest(variables.published(wanted.variables))}"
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
                installed.publish(name, replace(record, installed_by=install_commands(driver)))
    return name


def install_commands(driver: Driver, loaded: Environment | None = None) -> list[str]:
    """Return the commands that install a live driver, as a program `loaded` it or as it was identified."""
    found = loaded or driver.environment
    opencl, *libraries = (
        files.expanded(privacy.restored(path)) for path in (found.cl_library, *found.libraries)
    )
    return packages.install_commands(libraries, opencl if found.cl_library else None, driver.profile.record)


def obstacle(driver: Driver) -> str:
    """Return why it cannot be kept, as far as is known without trying."""
    found = driver.environment
    if "NVIDIA" in found.cl_platform or "NVIDIA" in found.gl_version:
        return "NVIDIA's driver cannot be kept, since its libraries must match its kernel module."
    if sys.platform != "linux":
        return "Drivers can be kept only on Linux."
    if driver.profile.python:
        return "A profile with its own `python` cannot be kept, since that is more than a driver."
    return ""


def _contents(driver: Driver) -> keeping.Contents:
    if reason := obstacle(driver):
        raise CannotKeepError(reason)
    inherited = {name: value for name, value in caches.inherited().items() if settings.is_known(name)}
    kept = {
        name: value
        for name, value in {**inherited, **driver.profile.env}.items()
        if name not in driver.profile.unset and not caches.is_location(name)
    }
    return keeping.contents([Path(file) for file in driver.mapped_files], Path(driver.opencl_library), kept)


def _require_faithful(record: Record, name: str, driver: Driver) -> None:
    try:
        copy = identify_copy(name, record, driver, driver.environment)
    except DriverError as error:
        raise CannotKeepError(
            f"{driver.versions} cannot be kept, since a copy does not work: {_one_line(error)}."
        ) from None
    if not is_same_driver(copy.environment, driver.environment):
        raise CannotKeepError(f"{driver.versions} cannot be kept, since a copy runs as {copy.versions}.")


@dataclass(frozen=True)
class Installer:
    setup: Setup  # with which a new driver must load
    note: Callable[[str], None]
    quiet: bool

    def add(self, name: str, specs: Sequence[str]) -> Driver:
        """Install packages of conda-forge, .deb files or one prefix, and return the driver, identified."""
        _require_linux()
        source = _source_of(specs)
        with installed.locked():
            return self._add(name, specs, source)

    def identify(self, profile: Profile) -> Driver:
        return process.identify(Driver(profile, self.setup, _LIMIT_SECONDS))

    def fetch(self) -> Driver:
        """Install the driver for a machine that has none, unless it is there already."""
        if installed.exists(fetched.NAME):
            record = installed.current(fetched.NAME)
            if record.specs != [fetched.PACKAGE]:
                installed.require_free(fetched.NAME)
            with contextlib.suppress(DriverError):
                return self.identify(profiles.of_record(fetched.NAME, record))
            installed.remove(fetched.NAME)
        return self.add(fetched.NAME, [fetched.PACKAGE])

    def ready(self, profile: Profile) -> Profile:
        """Return the profile with its `packages` installed and selected, once its files are known to be there."""
        if profile.packages and not profile.record:
            profile = self._with_packages(profile)
        missing = profile.record.damage() if profile.record else ""
        if not (missing or profile.python):  # another Python may run in a container, with other files
            missing = in_use.missing_file(profile.env, profile.library_folders)
        if missing:
            raise _GoneError(profile.name, missing)
        return profile if profile.record else _with_aliases(profile)

    def _with_packages(self, profile: Profile) -> Profile:
        _require_linux()
        name = conda.driver_name(profile.packages)
        if not installed.exists(name):
            with installed.locked():
                if not installed.exists(name):  # another command may have held the lock to install it
                    self._add(name, profile.packages, "conda-forge")
        packaged = profiles.of_record(profile.name, installed.current(name))
        return dataclasses.replace(
            profile,
            env={**packaged.env, **profile.env},
            record=packaged.record,
            unset=(*packaged.unset, *profile.unset),
        )

    def _add(self, name: str, specs: Sequence[str], source: installed.Source) -> Driver:
        what = " ".join(specs)
        with installed.making(name) as folder:
            root, unpacked = self._unpack(specs, source, folder)
            env, own_libraries = prefixes.selecting(root, folder)
            asks_for_mesa = source == "conda-forge" and any(spec.startswith("mesa") for spec in specs)
            if asks_for_mesa and not prefixes.has_mesa(root):
                raise NoDriverError(
                    f"{what} holds no GL driver, so the system's would run in its place. "
                    "conda-forge's mesalib 26.1 and later hold one."
                )
            if not env:
                raise NoDriverError(
                    f"{what} holds neither Mesa's GL driver nor an OpenCL driver with an ICD file."
                )
            record = Record(
                source=source,
                root=str(root),
                env=env,
                own_libraries=own_libraries,
                specs=list(specs),
                packages=unpacked,
            )
            try:
                driver = self.identify(profiles.of_record(name, record))
            except DriverError as error:
                raise NoDriverError(f"{what} does not load, and was not added: {_one_line(error)}.") from None
            installed.publish(name, record)
        return driver

    def _unpack(self, specs: Sequence[str], source: installed.Source, folder: Path) -> tuple[Path, list[str]]:
        """Return the prefix that holds the driver's files, and the packages that they came from."""
        if source == "prefix":
            return files.expanded(specs[0]).resolve(), []
        root = folder / "files"
        if source == "deb":
            return root, prefixes.unpack_debs([files.expanded(spec) for spec in specs], root)
        self.note(f"Installing {' '.join(specs)} from conda-forge into {folder}")
        unpacked = conda.install(specs, root, shows_progress=not self.quiet)
        shutil.rmtree(folder / "downloads")
        shutil.rmtree(root / "conda-meta")  # it holds the mirror's URL, with any password
        return root, unpacked


def _with_aliases(profile: Profile) -> Profile:
    """Return a profile whose own library path selects a Mesa without glvnd for GLFW too."""
    folders = [Path(folder) for folder in profile.library_folders]
    key = hashlib.sha256(repr(folders).encode()).hexdigest()[:16]
    if not (aliases := prefixes.aliases_for(folders, installed.home() / ".aliases" / key)):
        return profile
    path = os.pathsep.join(filter(None, [*map(str, aliases), profile.env.get("LD_LIBRARY_PATH")]))
    return dataclasses.replace(profile, env={**profile.env, "LD_LIBRARY_PATH": path})


def _one_line(error: DriverError) -> str:
    return " ".join(error.detail.split()).rstrip(".")


def _require_linux() -> None:
    if sys.platform != "linux":
        raise MachineError(
            "Drivers can be added only on Linux. Here, install one with its maker's installer."
        )


def _source_of(specs: Sequence[str]) -> installed.Source:
    sources: list[installed.Source] = []
    for spec in specs:
        if spec and os.path.isdir(files.expanded(spec)):  # noqa: PTH112 (for any text)
            sources.append("prefix")
        elif spec.endswith(".deb"):
            sources.append("deb")
        elif conda.is_spec(spec):
            sources.append("conda-forge")
        else:
            raise UsageError(f"{spec!r} is not a folder, a .deb file or a package such as mesalib=26.1.")
    if len(set(sources)) > 1 or sources.count("prefix") > 1:
        raise UsageError("Give packages of conda-forge, or .deb files, or one folder. They cannot be mixed.")
    return sources[0]
