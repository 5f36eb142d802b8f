"""The small files that tell each API's loader where a driver lies. Most functions return the variables to set."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from interop.system import files

_VULKAN_FOLDERS = (Path("/etc/vulkan/icd.d"), Path("/usr/share/vulkan/icd.d"))
_GLVND_LIBRARIES = ("libGLX.so.0", "libOpenGL.so.0")


def for_opencl(folder: Path, libraries: Sequence[Path]) -> dict[str, str]:
    vendors = folder / "vendors"
    vendors.mkdir(exist_ok=True)
    written = [
        _write(vendors / f"{number}.icd", os.fsencode(library) + b"\n")
        for number, library in enumerate(libraries)
    ]
    # Given a folder, pyopencl's loader adds the PoCL of its wheel.
    return {"OCL_ICD_VENDORS": str(written[0] if len(written) == 1 else vendors)}


def for_egl(folder: Path, library: Path) -> dict[str, str]:
    return {"__EGL_VENDOR_LIBRARY_FILENAMES": str(_write_json(folder / "egl.json", library))}


def for_vulkan(folder: Path, libraries: Sequence[Path]) -> dict[str, str]:
    """Mesa's drivers take the place of the system's. NVIDIA's stays, or a program would change its GPU."""
    written = [
        _write_json(folder / f"vulkan-{number}.json", library, api_version="1.3.0")
        for number, library in enumerate(libraries)
    ]
    nvidia = [file for place in _VULKAN_FOLDERS for file in sorted(place.glob("nvidia*.json"))]
    listed = os.pathsep.join(map(str, [*nvidia, *written]))
    return {"VK_DRIVER_FILES": listed, "VK_ICD_FILENAMES": listed}  # the second for loaders before 1.3.207


def for_mesa_without_glvnd(folder: Path, library: Path) -> Path:
    """Return a folder that gives its libGL under glvnd's names too, which GLFW and many programs load first."""
    aliases = folder / "aliases"
    aliases.mkdir(parents=True, exist_ok=True)
    for name in _GLVND_LIBRARIES:
        if (aliases / name).resolve() != library.resolve():
            with files.replacing(aliases / name, durable=False) as temporary:
                temporary.symlink_to(library)
    return aliases


def _write_json(file: Path, library: Path, **more: str) -> Path:
    manifest = {"file_format_version": "1.0.0", "ICD": {"library_path": str(library), **more}}
    return _write(file, json.dumps(manifest).encode())


def _write(file: Path, content: bytes) -> Path:
    if not file.exists() or file.read_bytes() != content:
        with files.replacing(file) as temporary:  # another command may be reading it
            temporary.write_bytes(content)
    return file
