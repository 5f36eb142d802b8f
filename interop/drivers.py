"""What decides how drivers behave in this process: the libraries loaded, and the variables set."""

import ctypes
import os
import re
from pathlib import Path

_LIBRARY = re.compile(
    r"lib(OpenCL|GL|EGL|OpenGL|vulkan|pocl|LLVM|nvidia|cuda|amd|hsa-|igdrcl|igc|intelocl|gallium|glapi"
    r"|RusticlOpenCL|MesaOpenCL|oclgrind)|\w+_dri\.so"
)
_VARIABLE = re.compile(
    r"(OCL|OPENCL|POCL|PYOPENCL|CL_CONFIG|RUSTICL|MESA|LIBGL|GALLIUM|LP|DRI|ZINK|RADV|EGL|__EGL|__GL|__GLX"
    r"|__NV|__VK|VK|CUDA|HSA|ROCR|GPU|AMD|NEO|INTEL|GLCONTEXT|PYGLFW)_|LD_(PRELOAD|LIBRARY_PATH)$|vblank_mode$"
)
_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|LICEN[CS]E|AUTH", re.IGNORECASE)


def loaded_libraries() -> list[Path]:
    """The GL, OpenCL and Vulkan libraries really mapped. Empty where the system does not tell."""
    try:
        lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    except OSError:
        return []
    mapped = {Path(line[line.index("/") :]) for line in lines if "/" in line}
    return sorted(file for file in mapped if _LIBRARY.match(file.name))


def variables() -> dict[str, str]:
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if _VARIABLE.match(name) and not _SECRET.search(name)
    }


def can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
