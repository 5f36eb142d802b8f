"""What to tell the user to do about a driver, on each operating system."""

import os
import sys
from pathlib import Path

from interop.system.drivers import loaded
from interop.system.hardware import Gpu

# Each vendor's OpenCL library, and the Debian and Ubuntu packages that bring it.
_OPENCL = {
    "NVIDIA": ("libnvidia-opencl.so.1", "nvidia-opencl-icd (Ubuntu: libnvidia-compute-VERSION)"),
    "AMD": ("libamdocl64.so", "mesa-opencl-icd and set RUSTICL_ENABLE=radeonsi, or rocm-opencl-icd"),
    "Intel": ("/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so", "intel-opencl-icd"),
}


def system() -> str:
    """Return the kind of system. `linux` is any whose drivers are packages, and whose GL is GLX or EGL."""
    return {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")


def advice(*, linux: str, windows: str, macos: str) -> str:
    """Return the fix for this operating system."""
    return {"linux": linux, "windows": windows, "macos": macos}[system()]


def missing_opencl(gpu: Gpu) -> str:
    start = f"OpenCL does not reach this machine's GPU ({gpu.vendor}), only the CPU."
    if limits := [name for name in ("OCL_ICD_VENDORS", "CUDA_VISIBLE_DEVICES") if name in os.environ]:
        return f"{start} {' and '.join(limits)} may be hiding it: unset that."
    if system() == "windows":
        return f"{start} Install the driver from the GPU's maker, which includes OpenCL."
    if system() == "macos":
        return f"{start} Its driver is part of macOS: update macOS."
    if gpu.vendor not in _OPENCL:
        return f"{start} Install its OpenCL driver."
    library, packages = _OPENCL[gpu.vendor]
    if not loaded.can_load(library):
        return f"{start} Install {packages}."
    listed = "".join(os.fsdecode(file.read_bytes()) for file in loaded.ICD_FOLDER.glob("*.icd"))
    if Path(library).name not in listed:
        icd = loaded.ICD_FOLDER / f"{gpu.vendor.lower()}.icd"
        return f"{start} Its driver is installed but has no ICD file: echo {library} | sudo tee {icd}"
    return f"{start} Its driver lists no device: check that the kernel module is loaded and matches it."
