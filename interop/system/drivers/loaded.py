"""What decides how drivers behave in this process: the libraries loaded, and the variables set."""

import contextlib
import ctypes
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from interop.system.drivers import settings

_LIBRARY = re.compile(
    r"lib(OpenCL|GL|EGL|OpenGL|vulkan|pocl|LLVM|nvidia|cuda|amd|hsa-|igdrcl|igc|intelocl|gallium|glapi"
    r"|RusticlOpenCL|MesaOpenCL|oclgrind)|\w+_dri\.so"
)
_PACKAGES = ("pyopencl", "moderngl", "glfw", "imageio-ffmpeg", "pocl-binary-distribution", "numpy")
ICD_FOLDER = Path("/etc/OpenCL/vendors")


def mapped_files() -> list[Path]:
    """Return the files that this process has mapped. Only Linux lists them."""
    try:
        return files_in_maps(os.fsdecode(Path("/proc/self/maps").read_bytes()))
    except OSError:
        return []


def files_in_maps(maps: str) -> list[Path]:
    names = {line[line.index("/") :] for line in maps.splitlines() if "/" in line}
    return sorted(map(Path, names))


def loaded_libraries() -> list[Path]:
    """Return the GL, OpenCL and Vulkan libraries that this process has mapped."""
    return drivers_among(mapped_files())


def drivers_among(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if _LIBRARY.match(file.name)]


def other_libraries(files: Sequence[Path]) -> dict[str, str]:
    """Describe each library that is no driver, by its name. Two builds often differ only in their size."""
    found = {}
    for file in files:
        name, is_shared, _ = file.name.partition(".so")
        if is_shared and name.startswith("lib") and not _LIBRARY.match(file.name):
            with contextlib.suppress(OSError):  # it was deleted, or is in a container
                found[name] = f"{file.name} ({file.stat().st_size:,} bytes)"
    return found


def package_versions() -> dict[str, str]:
    import importlib.metadata  # slow, and seldom needed

    versions = {}
    for name in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


def variables(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Return the variables that may affect drivers. They can hold a secret: see results/variables.py."""
    return {name: value for name, value in sorted(environment.items()) if settings.may_affect_drivers(name)}


def icd_folder() -> Path:
    """Return where the OpenCL loader looks for drivers. It may be a file that names one."""
    return Path(os.environ.get("OCL_ICD_VENDORS") or os.environ.get("OPENCL_VENDOR_PATH") or ICD_FOLDER)


def opencl_libraries(entry: str | Path) -> list[str]:
    """Return the libraries that an entry stands for: a library, an .icd file that names one, or a folder of those."""
    path = Path(entry) if Path(entry).exists() else ICD_FOLDER / entry
    if not (path.is_dir() or (path.suffix == ".icd" and path.exists())):
        return [str(entry)]
    icds = sorted(path.glob("*.icd")) if path.is_dir() else [path]
    return [os.fsdecode(icd.read_bytes()).strip() for icd in icds if os.access(icd, os.R_OK)]


def can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


@contextlib.contextmanager
def variables_set(changes: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in changes if name in os.environ}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name in changes:
            os.environ.pop(name, None)
        os.environ.update(before)
