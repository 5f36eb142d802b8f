"""The packages that a driver's libraries came from, as commands that install them."""

from __future__ import annotations

import importlib.metadata
import json
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from interop.gate.drivers.installed import Record
from interop.system import children
from interop.system.drivers import loaded

# Beside the OpenCL driver's own libraries: GL's drivers and the compiler. The loaders are anyone's.
_DRIVER_OR_COMPILER = re.compile(r"lib(LLVM|gallium|GLX_|EGL_|nvidia-(gl|egl)core)|\w+_dri\.so")
_DPKG_SECONDS = 30


def install_commands(libraries: Sequence[Path], opencl: Path | None, record: Record | None) -> list[str]:
    """Return the commands that install the driver among these loaded libraries. `opencl` is the device's own."""
    if record and record.source == "kept":  # its originals may have been upgraded since
        return record.installed_by
    own = {file for file in libraries if _DRIVER_OR_COMPILER.match(file.name)}
    if opencl:
        own |= {opencl, *(file for file in libraries if _is_plugin(file, opencl))}
    conda, debian = _of_conda(own), _of_debian({*own, *_icd_files(opencl)})
    if record and record.source == "deb":
        debian += record.packages
    elif record and record.source == "conda-forge":
        asked = {re.split(r"[=<>!~]", spec)[0] for spec in record.specs}
        conda += [package for package in record.packages if package.partition("=")[0] in asked]
    commands = []
    if conda := sorted(set(conda)):
        prefix = "-".join(conda[-1].split("=")[:2])
        commands.append(
            shlex.join(["micromamba", "create", "-p", f"./{prefix}", "-c", "conda-forge", *conda])
        )
        if opencl:
            commands.append(f'export OCL_ICD_VENDORS="$PWD"/{shlex.quote(prefix)}/etc/OpenCL/vendors')
    elif wheels := _of_pip(own):
        commands.append(shlex.join(["pip", "install", *sorted(set(wheels))]))
    if debian:
        commands.append(shlex.join(["apt", "install", *sorted(set(debian))]))
    return commands


def _is_plugin(file: Path, driver: Path) -> bool:
    family = re.split(r"[-.]", driver.name)[0]
    return file.name.startswith(family) and file.is_relative_to(driver.parent)


def _icd_files(opencl: Path | None) -> list[Path]:
    """Return the system's ICD files that name this driver. Debian has them in packages of their own."""
    if not (opencl and opencl.parts[1:2] in (("usr",), ("lib",))):
        return []
    stem = opencl.name.partition(".so")[0]
    return [icd for icd in loaded.ICD_FOLDER.glob("*.icd") if stem in "".join(loaded.opencl_libraries(icd))]


def _of_conda(files: set[Path]) -> list[str]:
    found = []
    for prefix in {parent for file in files for parent in file.parents}:
        for metadata in prefix.glob("conda-meta/*.json"):
            package = json.loads(metadata.read_bytes())
            if not files.isdisjoint(prefix / name for name in package.get("files", ())):
                found.append(f"{package['name']}={package['version']}={package['build']}")
    return found


def _of_pip(files: set[Path]) -> list[str]:
    """A wheel's library lies under site-packages, or else in the environment's own lib."""
    folders = {parent for file in files for parent in file.parents if parent.name.endswith("-packages")}
    folders |= {folder for file in files for folder in file.parent.glob("python3*/site-packages")}
    names = {file.name for file in files}
    return [
        f"{wheel.name}=={wheel.version}"
        for wheel in importlib.metadata.distributions(path=list(map(str, folders)))
        for entry in wheel.files or ()
        if entry.name in names and Path(str(entry.locate())).resolve() in files
    ]


def _of_debian(files: set[Path]) -> list[str]:
    if not (files and shutil.which("dpkg-query")):
        return []
    env = {**os.environ, "LC_ALL": "C"}
    # dpkg knows some files of a merged /usr by their old paths.
    paths = {path for file in files for path in (str(file), re.sub("^/usr/lib", "/lib", str(file)))}
    owners = children.run(["dpkg-query", "--search", *paths], _DPKG_SECONDS, env=env).output
    names = re.findall(r"^([\w.+:-]+)(?:, \S+)*: /", owners, re.MULTILINE)
    show = ["dpkg-query", "--show", "--showformat=${Package}=${Version}\n", *names]
    return children.run(show, _DPKG_SECONDS, env=env).output.split() if names else []
