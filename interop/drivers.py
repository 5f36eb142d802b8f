"""What decides how drivers behave in this process: the libraries loaded, and the variables set."""

import atexit
import contextlib
import ctypes
import functools
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from interop import files
from interop.errors import MachineError
from interop.hardware import Gpu

_LIBRARY = re.compile(
    r"lib(OpenCL|GL|EGL|OpenGL|vulkan|pocl|LLVM|nvidia|cuda|amd|hsa-|igdrcl|igc|intelocl|gallium|glapi"
    r"|RusticlOpenCL|MesaOpenCL|oclgrind)|\w+_dri\.so"
)
_VARIABLE = re.compile(
    r"(OCL|OPENCL|POCL|PYOPENCL|CL_CONFIG|RUSTICL|MESA|LIBGL|GALLIUM|LP|DRI|ZINK|RADV|EGL|__EGL|__GL|__GLX"
    r"|__NV|__VK|VK|CUDA|HSA|ROCR|GPU|AMD|NEO|INTEL|GLCONTEXT|PYGLFW)_|LD_(PRELOAD|LIBRARY_PATH)$|vblank_mode$"
)
# Each vendor's OpenCL library, and the Debian and Ubuntu packages that bring it.
_OPENCL = {
    "NVIDIA": ("libnvidia-opencl.so.1", "nvidia-opencl-icd (Ubuntu: libnvidia-compute-VERSION)"),
    "AMD": ("libamdocl64.so", "mesa-opencl-icd and set RUSTICL_ENABLE=radeonsi, or rocm-opencl-icd"),
    "Intel": ("/usr/lib/x86_64-linux-gnu/intel-opencl/libigdrcl.so", "intel-opencl-icd"),
}
_PACKAGES = ("pyopencl", "moderngl", "glfw", "imageio-ffmpeg", "pocl-binary-distribution", "numpy")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_x_handlers: list[object] = []  # Xlib keeps only their addresses
ICD_FOLDER = Path("/etc/OpenCL/vendors")
SECRET = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|LICEN[CS]E|AUTH", re.IGNORECASE)


def mapped_files() -> list[Path]:
    """Empty where the system does not tell."""
    try:
        lines = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    except OSError:
        return []
    return sorted({Path(line[line.index("/") :]) for line in lines if "/" in line})


def loaded_libraries() -> list[Path]:
    """The GL, OpenCL and Vulkan libraries really mapped."""
    return [file for file in mapped_files() if _LIBRARY.match(file.name)]


def package_versions() -> dict[str, str]:
    import importlib.metadata  # slow, and seldom needed

    versions = {}
    for name in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions


def variables() -> dict[str, str]:
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if _VARIABLE.match(name) and not SECRET.search(name)
    }


def can_load(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True


def system() -> str:
    """`linux` stands for any system whose drivers are packages, and whose GL is GLX or EGL."""
    return {"win32": "windows", "darwin": "macos"}.get(sys.platform, "linux")


def advice(*, linux: str, windows: str, macos: str) -> str:
    """The fix for this operating system."""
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
    if not can_load(library):
        return f"{start} Install {packages}."
    listed = "".join(os.fsdecode(file.read_bytes()) for file in ICD_FOLDER.glob("*.icd"))
    if Path(library).name not in listed:
        icd = ICD_FOLDER / f"{gpu.vendor.lower()}.icd"
        return f"{start} Its driver is installed but has no ICD file: echo {library} | sudo tee {icd}"
    return f"{start} Its driver lists no device: check that the kernel module is loaded and matches it."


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


def on_lost_x_server(last_words: Callable[[], object]) -> None:
    """Xlib cannot go on, and would exit with 1 and two cryptic lines. This process says why, and exits with 4."""

    def handle(connection: int) -> None:
        try:
            last_words()
        finally:
            os._exit(MachineError.exit_code)

    if can_load("libX11.so.6"):
        _x_handlers.append(ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(handle))
        ctypes.CDLL("libX11.so.6").XSetIOErrorHandler(_x_handlers[-1])


def _glibc() -> ctypes.CDLL | None:
    return libc if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim") else None


def keep_freed_memory() -> None:
    """llvmpipe frees tens of megabytes after each frame. Where they chance to lie at the top of the heap, glibc
    returns them to the system, and the page faults halve that process's FPS.
    """
    if libc := _glibc():
        libc.mallopt(_M_TRIM_THRESHOLD, 2**28)
        libc.mallopt(
            _M_MMAP_THRESHOLD, 2**25
        )  # its default's upper end: the first call stops it from adapting


def return_freed_memory() -> None:
    if libc := _glibc():
        libc.malloc_trim(0)


@functools.cache
def replace_unwritable_cache() -> str:
    """Call it before OpenCL is loaded: with nowhere to write, PoCL lists no device and pyopencl fails.

    Gives a warning if a temporary folder had to be used.
    """
    if sys.platform != "linux":
        return ""
    folder = files.expanded(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as probe:
            os.posix_fallocate(probe.fileno(), 0, 2**22)
    except OSError as error:
        os.environ["XDG_CACHE_HOME"] = temporary = tempfile.mkdtemp(prefix="interop-")
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        return f"{folder} cannot be written ({error.strerror}), so kernels compile anew. Set XDG_CACHE_HOME."
    return ""
