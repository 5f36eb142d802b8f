"""`interop drivers`"""

from __future__ import annotations

import dataclasses
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from interop.cli import options, terminal
from interop.errors import UsageError
from interop.gate.drivers import conda, installed, profiles
from interop.sharing.choices import displays_to_try
from interop.system import children
from interop.system.drivers import fetched

if TYPE_CHECKING:
    from interop.gate.installing import Installer
    from interop.gate.targets.driver import Driver

app = typer.Typer(help="Keep, install, list, use and remove drivers.", rich_markup_mode=None)

_CANNOT_RUN, _NOT_FOUND = 126, 127  # the exit codes of a shell and of `env`
_Name = Annotated[str, typer.Argument(metavar="NAME", help="It goes wherever a driver profile does.")]


@dataclasses.dataclass(frozen=True)
class _Listed:
    name: str
    source: str = "profile"
    loads: bool = False
    versions: str = ""
    reason: str = ""  # why it does not load
    size_bytes: int | None = None
    folder: Path | None = None
    packages: list[str] = dataclasses.field(default_factory=list)


@app.command("list")
def list_(
    display: options.Display = "auto",
    config: options.Config = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> int:
    """Start each profile, and show the versions that it really loads."""
    from interop.gate.report import verdict

    installer, declared = _installer(display, None, quiet), profiles.read(config)
    of_profiles = [conda.driver_name(profile.packages) for profile in declared.values() if profile.packages]
    others = [name for name in installed.names() if name not in of_profiles]
    listed = []
    for name in dict.fromkeys([*declared, *others]):
        installer.note(f"Starting {name}")
        listed.append(_examined(name, config, installer))
    if json:
        terminal.print_json({"drivers": [dataclasses.asdict(driver) for driver in listed]})
    elif not listed:
        terminal.show("There are no driver profiles. `interop drivers keep` and `add` make them.")
    else:
        rows = [(row.name, row.source, _size(row), row.versions or row.reason) for row in listed]
        terminal.show("\n".join(verdict.table([("Name", "From", "Size", "Loads"), *rows], 4)))
    return 0


@app.command()
def keep(
    name: _Name,
    driver: options.Driver = None,
    display: options.Display = "auto",
    device: options.Device = None,
    config: options.Config = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> int:
    """Copy the drivers in use, so that they can be compared live after an upgrade."""
    from interop.gate import installing
    from interop.gate.targets.driver import DriverError

    _require_free(name, config)
    installer = _installer(display, device, quiet)
    try:
        identified = installer.identify(installer.ready(profiles.named(driver, config)))
    except DriverError as error:
        raise error.as_refusal() from None
    installing.keep(identified, name)
    return _report("Kept", name, identified, json)


@app.command()
def add(
    name: _Name,
    specs: Annotated[
        list[str],
        typer.Argument(
            metavar="SPEC...",
            help="Packages of conda-forge, such as mesalib=26.1; .deb files; or one prefix.",
        ),
    ],
    display: options.Display = "auto",
    config: options.Config = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> int:
    """Install a driver beside the system's, with no root."""
    _require_free(name, config)
    return _report("Added", name, _installer(display, None, quiet).add(name, specs), json)


@app.command()
def fetch(json: options.Json = False, quiet: options.Quiet = False) -> int:
    """Install an OpenCL driver for the CPU, with no root. It is used wherever the system has none."""
    return _report("Fetched", fetched.NAME, _installer("auto", None, quiet).fetch(), json)


@app.command()
def remove(name: _Name, config: options.Config = None, json: options.Json = False) -> int:
    """Delete what keep or add made. A prefix that was added stays as it is."""
    if not installed.exists(name):
        declared = profiles.read(config).get(name)
        if declared and not declared.packages:
            raise UsageError(f"{name!r} is a profile in {config or profiles.DEFAULT}. Delete it there.")
        if declared or conda.is_versioned_spec(name):
            name = conda.driver_name(declared.packages if declared else [name])
    installed.remove(name)
    if json:
        terminal.print_json({"name": name, "folder": installed.folder_of(name)})
    else:
        terminal.show(f"Removed {installed.folder_of(name)}")
    return 0


@app.command()
def run(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A driver profile.")],
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="No shell interprets it.")],
    config: options.Config = None,
) -> int:
    """Run a command under a profile, with that profile's caches."""
    from interop.gate.targets.driver import variables_of

    profile = _installer("auto", None, quiet=False).ready(profiles.named(name, config))
    variables = children.environment(variables_of(profile))
    try:
        if sys.platform == "win32":  # where exec starts another process, and does not wait for it
            return subprocess.call(command, env=variables)
        children.wait_for_endings()
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvpe(command[0], command, variables)
    except (OSError, ValueError) as error:  # an empty name gives the second
        terminal.say(f"error: Cannot run {command[0]!r}: {getattr(error, 'strerror', 'it is empty')}.")
        return _NOT_FOUND if isinstance(error, FileNotFoundError | ValueError) else _CANNOT_RUN


def _installer(display: str, device: str | None, quiet: bool) -> Installer:
    from interop.gate.installing import Installer
    from interop.gate.results.run import Setup

    displays_to_try(display)
    return Installer(Setup(device, display), terminal.Terminal(quiet).note, quiet)


def _require_free(name: str, config: Path | None) -> None:
    installed.require_free(name)
    if name in profiles.read(config):
        raise UsageError(
            f"{name!r} is already a profile in {config or profiles.DEFAULT}. Choose another name."
        )


def _described(name: str, installed_name: str) -> _Listed:
    record = installed.read(installed_name)
    return _Listed(
        name,
        record.source,
        size_bytes=installed.size_bytes(installed_name),
        folder=installed.folder_of(installed_name),
        packages=record.packages,
    )


def _examined(name: str, config: Path | None, installer: Installer) -> _Listed:
    from interop.gate.targets.driver import DriverError

    listed = _Listed(name)
    try:
        profile = profiles.named(name, config)
        if profile.record:
            listed = _described(name, name)
        elif profile.packages:
            if not installed.exists(conda.driver_name(profile.packages)):
                return _Listed(name, "conda-forge", reason="nothing yet: it is installed on first use")
            listed = _described(name, conda.driver_name(profile.packages))
        driver = installer.identify(installer.ready(profile))
    except (DriverError, UsageError) as error:
        return dataclasses.replace(listed, reason=f"nothing: {' '.join(str(error).split())}")
    return dataclasses.replace(listed, loads=True, versions=driver.versions)


def _size(listed: _Listed) -> str:
    if listed.size_bytes is None or listed.source == "prefix":  # a prefix is not copied
        return ""
    return f"{listed.size_bytes / 1e6:.0f} MB"


def _report(verb: str, name: str, driver: Driver, json: bool) -> int:
    listed = dataclasses.replace(_described(name, name), loads=True, versions=driver.versions)
    if json:
        terminal.print_json(dataclasses.asdict(listed))
    else:
        place = f"takes {_size(listed)} in {listed.folder}" if _size(listed) else "is used where it lies"
        terminal.show(f"{verb} {name}, which loads {listed.versions}. It {place}.")
    return 0
