"""Finding the drivers in a prefix, which is a folder with lib, share and etc in it, as /usr is."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from interop.errors import MachineError, UsageError
from interop.system import children
from interop.system.drivers import manifests

_LIBRARY_FOLDERS = ("lib", "lib64", "lib/*-linux-gnu*")
_INNER_PREFIXES = ("", "usr/", "usr/local/")  # as in a package, or after `make install DESTDIR=…`
_MESA_FILES = ("libEGL_mesa.so.0", "libGLX_mesa.so.0", "libgallium*.so", "dri/*_dri.so")
_MESA_LIBRARY = r"lib(EGL_mesa|GLX_mesa|gallium)|\w+_dri\.so"
_VULKAN_LIBRARY = "libvulkan_"
_POCL_LIBRARY = r"libpocl(\.|-devices)"
_DPKG_SECONDS = 600


def _library_folders(prefix: Path) -> list[Path]:
    return [
        folder
        for inner in _INNER_PREFIXES
        for pattern in _LIBRARY_FOLDERS
        for folder in sorted(prefix.glob(inner + pattern))
        if folder.is_dir()
    ]


def _libraries(prefix: Path, *patterns: str) -> list[Path]:
    return [file for folder in _library_folders(prefix) for name in patterns for file in folder.glob(name)]


def has_mesa(prefix: Path) -> bool:
    return bool(_libraries(prefix, *_MESA_FILES))


def _opencl_drivers(prefix: Path) -> list[Path]:
    """Return the prefix's OpenCL drivers. An ICD file gives a name, a full path, or the path that it has under /."""
    found = []
    icds = [icd for inner in _INNER_PREFIXES for icd in prefix.glob(f"{inner}etc/OpenCL/vendors/*.icd")]
    for icd in sorted(icds):
        named = Path(os.fsdecode(icd.read_bytes()).strip())
        places = [
            prefix / named,
            prefix / str(named).lstrip("/"),
            *(folder / named.name for folder in _library_folders(prefix)),
        ]
        found += [file for file in places if file.is_file() and file.resolve().is_relative_to(prefix)][:1]
    return found or _libraries(prefix, "libpocl.so.?")[:1]


def aliases_for(library_folders: Sequence[Path], folder: Path) -> list[Path]:
    """Return what a library path needs besides, if it leads to a Mesa that was built without glvnd."""

    def found(*patterns: str) -> list[Path]:
        return [file for place in library_folders for pattern in patterns for file in place.glob(pattern)]

    libgl = found("libGL.so.1")
    if not (libgl and found(*_MESA_FILES)) or found("libGLdispatch.so.0", "libGLX_mesa.so.0"):
        return []
    return [manifests.for_mesa_without_glvnd(folder, libgl[0])]


def selecting(prefix: Path, folder: Path) -> tuple[dict[str, str], str]:
    """Return the variables that select its drivers, and a pattern for the libraries that must then come from it.

    Both are empty if it holds no driver. Files for the loaders are written to `folder`.
    """
    env: dict[str, str] = {}
    patterns = []
    library_folders = _library_folders(prefix)
    if has_mesa(prefix):
        patterns.append(_MESA_LIBRARY)
        env["__GLX_VENDOR_LIBRARY_NAME"] = "mesa"
        if dri_folders := _libraries(prefix, "dri"):
            env["LIBGL_DRIVERS_PATH"] = os.pathsep.join(map(str, dri_folders))
        if egl := _libraries(prefix, "libEGL_mesa.so.0"):
            env |= manifests.for_egl(folder, egl[0])
        library_folders += aliases_for(library_folders, folder)
        if vulkan := sorted(_libraries(prefix, "libvulkan_*.so")):
            patterns.append(_VULKAN_LIBRARY)
            env |= manifests.for_vulkan(folder, vulkan)
    if opencl := _opencl_drivers(prefix):
        patterns.append(_POCL_LIBRARY)
        env |= manifests.for_opencl(folder, opencl)
    if env:
        env["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, library_folders))
    return env, "|".join(patterns)


def unpack_debs(debs: Sequence[Path], prefix: Path) -> list[str]:
    """Unpack the packages, running none of their scripts, and return their names and versions."""
    if not shutil.which("dpkg-deb"):
        raise MachineError("Unpacking a .deb file needs dpkg-deb. Install dpkg, or give an unpacked folder.")
    packages = []
    for deb in debs:
        shown = children.run(
            ["dpkg-deb", "--show", "--showformat=${Package}=${Version}", str(deb.absolute())], _DPKG_SECONDS
        )
        if shown.status != 0:
            raise UsageError(f"{deb} cannot be read as a Debian package: dpkg-deb {shown.how}.")
        unpacked = children.run(["dpkg-deb", "--extract", str(deb.absolute()), str(prefix)], _DPKG_SECONDS)
        if unpacked.status != 0:
            reason = unpacked.log.strip().partition("\n")[0]  # tar's, which comes before dpkg-deb's own
            raise MachineError(f"{deb} could not be unpacked into {prefix}: {reason}.")
        packages.append(shown.output)
    return packages
