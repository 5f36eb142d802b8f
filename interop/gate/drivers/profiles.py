"""interop.toml: driver profiles, each an environment in which one driver is the one in use."""

from __future__ import annotations

import os
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from interop.errors import UsageError
from interop.gate.drivers import conda, installed
from interop.system import encoding, files
from interop.system.drivers import caches, loaded, settings

DEFAULT = Path("interop.toml")
DEFAULT_STORE = Path("captures/runs")
LIBRARY_PATHS = ("LD_LIBRARY_PATH", "LIBGL_DRIVERS_PATH")
_LARGEST_BYTES = 2**20


@dataclass(frozen=True)
class Profile:
    """A driver's environment. The profile with no name is the machine as it is."""

    name: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    python: str | None = None  # of another install of interop
    packages: tuple[str, ...] = ()  # of conda-forge, to be installed on first use
    record: installed.Record | None = None  # of a kept or added driver
    unset: tuple[str, ...] = ()  # variables that its processes do not inherit

    @property
    def library_folders(self) -> list[str]:
        """The folders that it adds to what it inherits, as in `lib:$LD_LIBRARY_PATH`."""
        folders = []
        for variable in LIBRARY_PATHS:
            inherited = os.environ.get(variable, "").split(os.pathsep)
            ignored = ["", f"${variable}", f"${{{variable}}}", *inherited]
            folders += [path for path in self.env.get(variable, "").split(os.pathsep) if path not in ignored]
        return folders


def read(path: Path | None) -> dict[str, Profile]:
    """Return a file's profiles. None stands for interop.toml, which need not exist."""
    path, tables = section(path, "drivers")
    return {name: _profile(path, name, table) for name, table in tables.items()}


def section(path: Path | None, key: str) -> tuple[Path, dict[str, object]]:
    """Return the file, and its table of drivers or of programs."""
    if path is None and not DEFAULT.exists():
        return DEFAULT, {}
    path = files.expanded(path or DEFAULT)
    text = encoding.decode(path, files.read(path, _LARGEST_BYTES))
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        raise UsageError(f"{path} is not TOML: {error}.") from None
    except RecursionError:
        raise UsageError(f"{path} has brackets nested too deeply to be read.") from None
    sections = _table(path, "the file", document, "drivers", "programs")
    return path, _table(path, key, sections.get(key, {}))


def named(name: str | None, path: Path | None) -> Profile:
    if name is None:
        if path:
            read(path)  # a file that was named must be sound
        return Profile()
    declared = read(path)
    if name in declared:
        return declared[name]
    if installed.exists(name):
        return of_record(name, installed.current(name))
    if conda.is_versioned_spec(name):
        return Profile(name, packages=(name,))
    file = path or DEFAULT
    hint = f"{file} has {', '.join(declared)}" if declared else f"Add [drivers.NAME] to {file}"
    if others := ", ".join(installed.names()):
        hint += f". Kept or added: {others}"
    raise UsageError(f"There is no driver profile {name!r}. {hint}.")


def among(names: Sequence[str], path: Path | None) -> dict[str, Profile]:
    """Return the file's profiles, and the kept or added drivers that have one of these names."""
    return {name: named(name, path) for name in names if installed.exists(name)} | read(path)


def of_record(name: str, record: installed.Record) -> Profile:
    """Return an installed driver's profile. A kept one has the settings of its day, so a change of those shows."""
    env = dict(record.env)
    if inherited := os.environ.get("LD_LIBRARY_PATH"):  # Python itself may need it
        env["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [env.get("LD_LIBRARY_PATH"), inherited]))
    unset = _conflicting_variables(env)
    if record.source == "kept":
        later = [name for name in loaded.variables() if name not in env and not caches.is_location(name)]
        was_kept = settings.was_recorded_by_release_1_1 if record.version == 1 else settings.is_known
        unset = tuple(filter(was_kept, later))
    return Profile(name, env, record=record, unset=unset)


def _conflicting_variables(env: Mapping[str, str]) -> tuple[str, ...]:
    """Return the inherited variable that would add another OpenCL driver, or hide the chosen one from ocl-icd."""
    conflicts = "OCL_ICD_VENDORS" in env and "OCL_ICD_FILENAMES" in os.environ.keys() - env.keys()
    return ("OCL_ICD_FILENAMES",) if conflicts else ()


def _table(path: Path, where: str, value: object, *keys: str) -> dict[str, object]:
    """Return the value if it is a table. If `keys` are given, it may hold no others."""
    if not isinstance(value, dict):
        raise UsageError(f"{path}: {where} must be a table.")
    for key in value:
        if keys and key not in keys:
            dotted = isinstance(value[key], dict) and where.startswith("drivers.")
            hint = ' A name with a dot needs quotes: [drivers."pocl-3.1"].' if dotted else ""
            raise UsageError(
                f"{path}: {where} has the unknown key {key!r}. It takes {' and '.join(keys)}.{hint}"
            )
    return value


def _profile(path: Path, name: str, value: object) -> Profile:
    where, folder = f"drivers.{name}", path.absolute().parent
    table, env = _table(path, where, value, "env", "python", "packages"), {}
    for variable, text in _table(path, f"{where}.env", table.get("env", {})).items():
        is_name = variable and "=" not in variable
        if not (is_name and isinstance(text, str | int | float)) or "\0" in variable + str(text):
            raise UsageError(
                f"{path}: {where}.env.{variable} must be a variable's name with text or a number."
            )
        parts = os.path.expandvars(str(int(text) if isinstance(text, bool) else text)).split(os.pathsep)
        is_path = variable in LIBRARY_PATHS
        env[variable] = os.pathsep.join(_located(part, folder, is_path) for part in parts)
    python = table.get("python")
    if python is not None:
        if not (isinstance(python, str) and python):
            raise UsageError(f"{path}: {where}.python must be the path of a Python, in quotes.")
        python = _located(python, folder)
        python = shutil.which(python) or python
    packages = table.get("packages", [])
    if not (
        isinstance(packages, list) and all(isinstance(spec, str) and conda.is_spec(spec) for spec in packages)
    ):
        raise UsageError(
            f'{path}: {where}.packages must be a list of conda-forge\'s, as in ["mesalib=26.1"].'
        )
    return Profile(name, env, python, tuple(packages), unset=_conflicting_variables(env))


def _located(text: str, folder: Path, is_path: bool = False) -> str:
    """Return a path as seen from the file's folder. Links stay, since a virtual environment's Python is one."""
    path = folder / files.expanded(text)
    is_path = is_path or "/" in text or bool(Path(text).suffix)
    return str(path) if text and is_path and os.path.exists(path) else text  # noqa: PTH110 (for any text)
