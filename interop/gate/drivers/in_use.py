"""Whether the drivers that a profile names are those that a process runs. Loaders pass over the rest in silence."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from interop.system.drivers import loaded

_NAMING_FILES = (
    "OCL_ICD_VENDORS",
    "OCL_ICD_FILENAMES",
    "OPENCL_LAYERS",
    "__EGL_VENDOR_LIBRARY_FILENAMES",
    "VK_DRIVER_FILES",
    "VK_ICD_FILENAMES",
)
_MESA = ("libgallium*.so", "*_dri.so", "dri/*_dri.so")
_DRIVER = re.compile(
    r"lib(GLX_|EGL_|gallium|vulkan_|pocl|nvidia|cuda|amd|igdrcl|intelocl|RusticlOpenCL|MesaOpenCL|oclgrind)|\w+_dri\.so"
)


def missing_file(profile_env: Mapping[str, str], library_folders: Sequence[str]) -> str:
    """Return what a profile names that is gone. A program would fail, or run on the system's driver instead."""
    for variable in _NAMING_FILES:
        for entry in profile_env.get(variable, "").split(os.pathsep):
            if os.sep in entry and not Path(entry).exists():
                return f"{variable} names {entry}, which does not exist"
            if entry.endswith(".icd"):
                for library in loaded.opencl_libraries(entry):
                    if (os.sep in library or library == entry) and not Path(library).exists():
                        return f"{variable} leads to {library}, which does not exist"
    if library_folders and not any(Path(folder).is_dir() for folder in library_folders):
        return f"the library path {', '.join(library_folders)} does not exist"
    return ""


def unused_opencl(profile_env: Mapping[str, str], mapped: Sequence[Path], driver: Path | None) -> str:
    """Return which OpenCL driver or layer of a profile is not in use. `driver` is the device's library, if known."""
    return (
        _not_loaded(profile_env, "OCL_ICD_VENDORS", [driver] if driver else mapped)
        or _not_loaded(profile_env, "OCL_ICD_FILENAMES", mapped)
        or _not_loaded(profile_env, "OPENCL_LAYERS", mapped)
    )


def unused_preload(profile_env: Mapping[str, str], mapped: Sequence[Path]) -> str:
    return _not_loaded(profile_env, "LD_PRELOAD", mapped)


def unused_gl(profile_env: Mapping[str, str], mapped: Sequence[Path], renderer: str, is_on_glx: bool) -> str:
    gallium = profile_env.get("GALLIUM_DRIVER", "")
    if gallium in ("llvmpipe", "softpipe", "zink") and gallium not in renderer:  # others go by other names
        return f"GALLIUM_DRIVER names {gallium}, but GL runs on {renderer}"
    vendor = profile_env.get("__GLX_VENDOR_LIBRARY_NAME")
    is_mesas_own_libgl = vendor == "mesa" and not _is_among("libGLdispatch.so", mapped)  # built without glvnd
    if vendor and is_on_glx and not (is_mesas_own_libgl or _is_among(f"libGLX_{vendor}.so", mapped)):
        return f"__GLX_VENDOR_LIBRARY_NAME names {vendor}, but GL runs on {renderer}"
    return ""


def unused_folders(folders: Sequence[str], mapped: Sequence[Path]) -> str:
    """Return why a profile's library path had no effect, or nothing if it had one."""
    if folders and mapped and not _supplied_by(folders, mapped):
        return f"nothing was loaded from the library path {', '.join(folders)}"
    offered = {file.resolve() for folder in folders for name in _MESA for file in Path(folder).glob(name)}
    in_use = [file for file in mapped if any(map(file.match, _MESA))]
    if offered and in_use and offered.isdisjoint(in_use):
        return (
            f"GL runs on {in_use[0]}, and not on the Mesa in {', '.join(folders)} "
            "(`interop drivers add` selects all of a prefix)"
        )
    return ""


def folders_with_no_driver(folders: Sequence[str], mapped: Sequence[Path]) -> list[str]:
    """Return a warning if they supplied no driver. A profile may mean to change only a library that one needs."""
    supplied = _supplied_by(folders, mapped)
    if not supplied or any(_DRIVER.match(library.name) for library in supplied):
        return []
    names = ", ".join(library.name for library in supplied[:3])
    return [f"{', '.join(folders)} supplied no GL or OpenCL driver, only libraries such as {names}."]


def _not_loaded(profile_env: Mapping[str, str], variable: str, mapped: Sequence[Path]) -> str:
    for entry in filter(None, profile_env.get(variable, "").split(os.pathsep)):
        if not any(_is_among(name, mapped) for name in loaded.opencl_libraries(entry)):
            exists = Path(entry).exists() or (loaded.ICD_FOLDER / entry).exists()
            return f"{variable} names {entry}, which {'did not load' if exists else 'does not exist'}"
    return ""


def _supplied_by(folders: Sequence[str], mapped: Sequence[Path]) -> list[Path]:
    """Return the mapped libraries that lie in these folders, or that a link there points to."""
    offered = {file.resolve() for folder in folders for file in Path(folder).glob("*.so*")}
    return [file for file in mapped if file in offered]


def _is_among(library: str, files: Sequence[Path]) -> bool:
    if os.sep in library:
        return Path(library).resolve() in files
    return any(file.name.partition(".so")[0] == library.partition(".so")[0] for file in files)
