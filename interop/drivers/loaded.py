"""What decides how drivers behave in this process: the libraries loaded, and the variables set."""

import contextlib
import ctypes
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

_LIBRARY = re.compile(
    r"lib(OpenCL|GL|EGL|OpenGL|vulkan|pocl|LLVM|nvidia|cuda|amd|hsa-|igdrcl|igc|intelocl|gallium|glapi"
    r"|RusticlOpenCL|MesaOpenCL|oclgrind)|\w+_dri\.so"
)
_VARIABLE = re.compile(
    r"(OCL|OPENCL|POCL|PYOPENCL|CL_CONFIG|RUSTICL|MESA|LIBGL|GALLIUM|LP|DRI|ZINK|RADV|EGL|__EGL|__GL|__GLX"
    r"|__NV|__VK|VK|CUDA|HSA|ROCR|GPU|AMD|NEO|INTEL|GLCONTEXT|PYGLFW)_|LD_(PRELOAD|LIBRARY_PATH)$|vblank_mode$"
)
_PACKAGES = ("pyopencl", "moderngl", "glfw", "imageio-ffmpeg", "pocl-binary-distribution", "numpy")
ICD_FOLDER = Path("/etc/OpenCL/vendors")
SECRET = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|LICEN[CS]E|AUTH", re.IGNORECASE)


def mapped_files() -> list[Path]:
    """Empty where the system does not tell."""
    try:
        return files_in_maps(os.fsdecode(Path("/proc/self/maps").read_bytes()))
    except OSError:
        return []


def files_in_maps(maps: str) -> list[Path]:
    names = {line[line.index("/") :] for line in maps.splitlines() if "/" in line}
    return sorted(map(Path, names))


def loaded_libraries() -> list[Path]:
    """The GL, OpenCL and Vulkan libraries really mapped."""
    return drivers_among(mapped_files())


def drivers_among(files: Iterable[Path]) -> list[Path]:
    return [file for file in files if _LIBRARY.match(file.name)]


def package_versions() -> dict[str, str]:
    import importlib.metadata  # slow, and seldom needed

    versions = {}
    for name in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


def variables(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    return {
        name: value
        for name, value in sorted(environment.items())
        if _VARIABLE.match(name) and not SECRET.search(name)
    }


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
