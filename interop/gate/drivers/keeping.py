"""Copying the drivers that a process has loaded, with all that they need.

The copy repeats each file's whole path, since drivers find their plug-ins and data relative to themselves.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from interop.gate.drivers.installed import Record
from interop.system import children
from interop.system.drivers import manifests

# Not libOpenCL, the loader, which is pyopencl's own.
DRIVER_LIBRARY = (
    r"lib(GL\.|GLX|GLdispatch|GLES|OpenGL|EGL|glapi|gallium|gbm|drm|vulkan_|LLVM|clang|pocl|RusticlOpenCL"
    r"|MesaOpenCL|igdrcl|igc|igdfcl|intelocl|amdocl|amd_comgr|hsa-)(?!_?nvidia)|\w+_(dri|gbm)\.so"
)
_C_LIBRARY = re.compile(r"ld-linux|lib(c|m|mvec|dl|rt|pthread|resolv|util)\.so")
_COMPILER_RUNTIME = re.compile(r"lib(stdc\+\+|gcc_s)\.so")
_SYSTEM_FOLDER = re.compile(r"(/usr)?/lib(64)?(/[\w-]+-linux-gnu\w*)?")
# What Mesa loads only on another display, for another API, or into an X server.
_BESIDE_MESA = ("libEGL_mesa.so.0", "libGLX_mesa.so.0", "gbm/*_gbm.so", "libvulkan_*.so")
# What other programs link to. They are glvnd's, or Mesa's own if it was built without glvnd.
_GL_API_LIBRARIES = (
    "libGL.so.1",
    "libEGL.so.1",
    "libGLX.so.0",
    "libOpenGL.so.0",
    "libGLESv2.so.2",
    "libGLESv1_CM.so.1",
)
_LDD_SECONDS = 60


@dataclass(frozen=True)
class Contents:
    """What a copy of a driver holds. Every path is the original's, with no link in it."""

    libraries: Sequence[Path]
    data: Sequence[Path]
    opencl: Path
    variables: Mapping[str, str]  # the drivers' settings, and the profile's

    def digest(self, published: Mapping[str, str]) -> str:
        """Return a name for these files and settings. Baselines hold it, so it takes the variables as published."""
        states = [
            (file, file.stat().st_size, file.stat().st_mtime_ns) for file in (*self.libraries, *self.data)
        ]
        return hashlib.sha256(repr((states, sorted(published.items()))).encode()).hexdigest()[:10]


def contents(mapped: Sequence[Path], opencl: Path, variables: Mapping[str, str]) -> Contents:
    """Return what to copy of the drivers that a process has mapped. `opencl` is the library behind its device."""
    loaded = {file for file in mapped if re.match(DRIVER_LIBRARY, file.name)}
    # Of several PoCLs, only the one in use.
    loaded = {file for file in loaded if "pocl" not in file.name or file.is_relative_to(opencl.parent)}
    loaded.add(opencl)
    data: list[Path] = []

    api_libraries = [file for file in loaded if file.name.startswith(("libGL.so", "libEGL.so"))]
    vendors = [file for file in loaded if file.name.startswith(("libEGL_mesa", "libGLX_mesa"))]
    loaded.update(
        file for api in api_libraries for name in _GL_API_LIBRARIES for file in api.parent.glob(name)
    )
    for vendor in vendors or api_libraries:
        for pattern in _BESIDE_MESA:
            loaded.update(vendor.parent.glob(pattern))
        dri_folders = {file.parent for file in loaded if file.name.endswith("_dri.so")}
        for folder in dri_folders or {vendor.parent / "dri"}:
            loaded.update(folder.glob("*_dri.so"))
        data += _shared_data(vendor, "drirc.d")
    if "pocl" in opencl.name:
        data += _shared_data(opencl, "pocl")
    elif not _SYSTEM_FOLDER.fullmatch(str(opencl.parent)):
        loaded |= _opened_later(opencl) | {file for file in mapped if file.parent == opencl.parent}
        data += [
            file.resolve() for file in opencl.parent.iterdir() if file.is_file() and not _is_library(file)
        ]

    libraries = {file.resolve() for file in (*loaded, *_dependencies(loaded, variables)) if file.is_file()}
    return Contents(sorted(libraries), sorted(set(data) - libraries), opencl, variables)


def _is_library(file: Path) -> bool:
    return bool(re.fullmatch(r"lib.+\.(so(\..*)?|a)", file.name))


def _opened_later(driver: Path) -> set[Path]:
    """Return the libraries beside a vendor's driver that it names, or that those name in turn.

    It may open one, such as its compiler, at any time. The rest, such as ROCm's BLAS, can take many gigabytes.
    """
    neighbours = {
        file.name.partition(".so")[0].removeprefix("lib") for file in driver.parent.glob("lib*.so*")
    }
    found, waiting = {driver}, [driver]
    while waiting:
        content = waiting.pop().read_bytes()
        for name in [name for name in neighbours if re.search(_mention(name), content)]:
            neighbours.remove(name)
            versions = {file.resolve() for file in driver.parent.glob(f"lib{name}.so*") if file.is_file()}
            waiting += versions - found
            found |= versions
    return found


def _mention(name: str) -> bytes:
    """Return a pattern for a library's file name, or for its bare name as a string of its own."""
    stem = re.escape(os.fsencode(name))
    return stem + rb"(?:(?<=lib%b)(?:\.so|\0)|(?<=\0%b)\0)" % (stem, stem)


def _shared_data(library: Path, name: str) -> list[Path]:
    """Return the files in share/`name` of the library's prefix. It lies in lib, or one folder deeper."""
    for prefix in library.parents[1:3]:
        if (folder := prefix / "share" / name).is_dir():
            return [file for file in folder.rglob("*") if file.is_file()]
    return []


def _dependencies(libraries: Iterable[Path], variables: Mapping[str, str]) -> list[Path]:
    """Return what they link to, but for the system's C and C++ runtimes, whose later versions serve them too."""
    env = {**os.environ, "LD_LIBRARY_PATH": variables.get("LD_LIBRARY_PATH", "")}
    listing = children.run(["ldd", *map(str, libraries)], _LDD_SECONDS, env=env).output
    found = []
    for path in set(re.findall(r"=> (/.*) \(0x", listing)):
        file = Path(path)
        is_systems_runtime = _COMPILER_RUNTIME.match(file.name) and _is_in_system(file.resolve())
        if not (_C_LIBRARY.match(file.name) or is_systems_runtime):
            found.append(file)
    return found


def _is_in_system(file: Path) -> bool:
    return bool(_SYSTEM_FOLDER.fullmatch(str(file.parent)))


def copy(wanted: Contents, folder: Path) -> Record:
    root = folder / "files"

    def kept(original: Path) -> Path:
        return root / original.relative_to("/")

    first_copies: dict[tuple[int, int], Path] = {}  # Debian's Mesa is one file with a dozen names
    for file in (*wanted.libraries, *wanted.data):
        kept(file).parent.mkdir(parents=True, exist_ok=True)
        first = first_copies.setdefault((file.stat().st_dev, file.stat().st_ino), kept(file))
        if first == kept(file):
            shutil.copy(file, first)
        else:
            kept(file).hardlink_to(first)

    folders = _in_search_order(wanted)
    copied = set(wanted.libraries)
    for original in folders:
        for link in original.glob("*.so*"):
            if link.is_symlink() and link.resolve() in copied and not kept(link).exists():
                kept(original).mkdir(parents=True, exist_ok=True)
                kept(link).symlink_to(os.path.relpath(link.resolve(), original))

    env = {**wanted.variables, **manifests.for_opencl(folder, [kept(wanted.opencl)])}
    env.pop("OCL_ICD_FILENAMES", None)
    env["LD_LIBRARY_PATH"] = os.pathsep.join(str(kept(path)) for path in folders if kept(path).is_dir())
    libraries = [kept(library) for library in wanted.libraries]
    libgl = [library for library in libraries if library.name.startswith("libGL.so")]
    if libgl and not any(library.name.startswith("libGLdispatch") for library in libraries):
        env["LD_LIBRARY_PATH"] += f"{os.pathsep}{manifests.for_mesa_without_glvnd(folder, libgl[0])}"
    if dri_folders := {str(library.parent) for library in libraries if library.name.endswith("_dri.so")}:
        env["LIBGL_DRIVERS_PATH"] = os.pathsep.join(sorted(dri_folders))
    for library in libraries:
        if library.name.startswith("libEGL_mesa"):
            env |= manifests.for_egl(folder, library)
        if library.name.endswith("_gbm.so"):
            env["GBM_BACKENDS_PATH"] = str(library.parent)
    if vulkan := [library for library in libraries if _is_chosen_for_vulkan(library, wanted.variables)]:
        env |= manifests.for_vulkan(folder, vulkan)
    if settings := [kept(file.parent) for file in wanted.data if file.parent.name == "drirc.d"]:
        env.setdefault("DRIRC_CONFIGDIR", str(settings[0]))

    sizes = {str(file.relative_to(root)): file.stat().st_size for file in root.rglob("*") if file.is_file()}
    return Record(source="kept", root=str(root), env=env, own_libraries=DRIVER_LIBRARY, file_bytes=sizes)


def _is_chosen_for_vulkan(library: Path, variables: Mapping[str, str]) -> bool:
    """Return whether it is a Vulkan driver, and among those that the variables name, if they name any."""
    named = variables.get("VK_DRIVER_FILES") or variables.get("VK_ICD_FILENAMES") or ""
    chosen = b"".join(file.read_bytes() for file in map(Path, named.split(os.pathsep)) if file.is_file())
    return library.name.startswith("libvulkan_") and (not chosen or os.fsencode(library.name) in chosen)


def _in_search_order(wanted: Contents) -> list[Path]:
    """Return the libraries' folders, as the dynamic linker searched them: its path, the system's, and any others."""
    given = [Path(path).resolve() for path in wanted.variables.get("LD_LIBRARY_PATH", "").split(":") if path]
    systems = [file.parent for file in wanted.libraries if _is_in_system(file)]
    return list(dict.fromkeys([*given, *systems, *(file.parent for file in wanted.libraries)]))
