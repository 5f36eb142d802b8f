"""OpenCL calls that pyopencl's wheels are built without, made in the ICD loader that pyopencl loaded."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import pyopencl as cl

from interop.errors import BuildError, MachineError
from interop.sharing.checks import Status
from interop.system.drivers import fetched, loaded, manifests

if sys.platform == "win32":
    _prototype = ctypes.WINFUNCTYPE
else:
    _prototype = ctypes.CFUNCTYPE

_HAND_OVER = (c_int, c_void_p, c_uint, c_void_p, c_uint, c_void_p, c_void_p)
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "clCreateBufferWithProperties": (c_void_p, c_void_p, c_void_p, c_uint64, c_size_t, c_void_p, c_void_p),
    "clCreateContext": (c_void_p, c_void_p, c_uint, c_void_p, c_void_p, c_void_p, c_void_p),
    "clCreateFromGLBuffer": (c_void_p, c_void_p, c_uint64, c_uint, c_void_p),
    "clCreateFromGLRenderbuffer": (c_void_p, c_void_p, c_uint64, c_uint, c_void_p),
    "clCreateFromGLTexture": (c_void_p, c_void_p, c_uint64, c_uint, c_int, c_uint, c_void_p),
    "clCreateImageWithProperties": (c_void_p, c_void_p, c_void_p, c_uint64, *[c_void_p] * 4),
    "clEnqueueAcquireExternalMemObjectsKHR": _HAND_OVER,
    "clEnqueueReleaseExternalMemObjectsKHR": _HAND_OVER,
    "clEnqueueAcquireGLObjects": _HAND_OVER,
    "clEnqueueReleaseGLObjects": _HAND_OVER,
    "clEnqueueNDRangeKernel": (
        c_int,
        c_void_p,
        c_void_p,
        c_uint,
        *[c_void_p] * 3,
        c_uint,
        c_void_p,
        c_void_p,
    ),
    "clGetDeviceInfo": (c_int, c_void_p, c_uint, c_size_t, c_void_p, c_void_p),
    "clGetExtensionFunctionAddressForPlatform": (c_void_p, c_void_p, c_char_p),
}
_GL_STATUS = {-1000: "INVALID_GL_SHAREGROUP_REFERENCE_KHR", -60: "INVALID_GL_OBJECT"}
_OUT_OF_RESOURCES = (
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_RESOURCES,
    cl.status_code.OUT_OF_HOST_MEMORY,
)


class CallError(MachineError):
    def __init__(self, name: str, code: int) -> None:
        meaning = _GL_STATUS.get(code) or cl.status_code.to_string(code, "status %d")  # type: ignore[operator]
        super().__init__(f"{name} failed with {meaning} ({code})")
        self.code = code


def status_of(error: Exception) -> Status:
    """Return the status of a check or a scene that raised this error."""
    if isinstance(error, BuildError):
        return Status.BUILD_ERROR
    code = error.code if isinstance(error, cl.Error | CallError) else None
    if isinstance(error, MemoryError) or code in _OUT_OF_RESOURCES:
        return Status.OUT_OF_RESOURCES
    return Status.ERROR


@functools.cache
def _library() -> ctypes.CDLL:
    if sys.platform == "win32":
        # Windows does not search a module's dependencies, and newer wheels bring a loader of their own.
        bundled = Path(cl.__file__).parents[1].glob("pyopencl.libs/opencl*.dll")
        return ctypes.WinDLL(str(next(bundled, "OpenCL.dll")))
    return ctypes.CDLL(cl._cl.__file__)  # noqa: SLF001 (its extension module links the loader)


@functools.cache
def start() -> None:
    """Have the loader open the drivers. It reads its variables only now, so they need not stay set."""
    if sys.platform != "linux":
        return
    with contextlib.ExitStack() as stack:
        vendors = loaded.icd_folder()
        if (library := fetched.library()) and fetched.is_wanted():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="interop-")))
            others = loaded.opencl_libraries(vendors) if vendors.is_dir() else []
            manifests.for_opencl(folder, [*map(Path, others), library])
            stack.enter_context(loaded.variables_set({"OCL_ICD_VENDORS": str(folder / "vendors")}))
        elif os.environ.get("OCL_ICD_VENDORS") and not vendors.is_dir() and not _is_ocl_icd():
            # Khronos's loader takes only a folder there. probe/lookup.c does the same for other programs.
            named = os.environ.get("OCL_ICD_FILENAMES") or loaded.opencl_libraries(vendors)[0]
            stack.enter_context(loaded.variables_set({"OCL_ICD_FILENAMES": named}))
        with contextlib.suppress(cl.Error):
            cl.get_platforms()


def _is_ocl_icd() -> bool:
    file = _file_at(ctypes.cast(_library().clGetPlatformIDs, c_void_p).value)
    return file is None or b"OPENCL_VENDOR_PATH" in file.read_bytes()


@functools.cache
def function(name: str) -> Callable[..., Any]:
    if not hasattr(_library(), name):
        raise MachineError(f"the OpenCL loader has no {name}")
    return _declare(name, (name, _library()))


def extension(platform: cl.Platform, name: str) -> Callable[..., Any]:
    if not (address := function("clGetExtensionFunctionAddressForPlatform")(platform.int_ptr, name.encode())):
        raise MachineError(f"the OpenCL driver has no {name}")
    return _declare(name, address)


def _declare(name: str, location: Any) -> Callable[..., Any]:
    declared: Any = _prototype(*_SIGNATURES[name])(location)
    declared.__name__ = name  # for error messages
    return declared


def create(name: str, *arguments: Any) -> int:
    """Call a function that returns a handle, and whose last argument receives the status."""
    status = c_int()
    handle = function(name)(*arguments, ctypes.byref(status))
    if status.value or not handle:
        raise CallError(name, status.value)
    return int(handle)


def enqueue_hand_over(call: Callable[..., int], queue: cl.CommandQueue, handles: Sequence[int]) -> None:
    """Enqueue an acquire or a release of memory objects."""
    if status := call(queue.int_ptr, len(handles), (c_void_p * len(handles))(*handles), 0, None, None):
        raise CallError(call.__name__, status)


def launch_without_event(
    queue: cl.CommandQueue,
    kernel: cl.Kernel,
    global_size: tuple[int, ...],
    local_size: tuple[int, ...] | None,
) -> None:
    """Enqueue a kernel. pyopencl always asks for an event, which is most of the cost of a launch on NVIDIA."""
    ranges = len(global_size), None, _sizes(global_size), local_size and _sizes(local_size)
    call = function("clEnqueueNDRangeKernel")
    if status := call(queue.int_ptr, kernel.int_ptr, *ranges, 0, None, None):
        raise CallError(call.__name__, status)


@functools.lru_cache(256)
def _sizes(sizes: tuple[int, ...]) -> Any:
    return (c_size_t * len(sizes))(*sizes)


def device_info(device: cl.Device, name: int, size_bytes: int) -> bytes | None:
    value = ctypes.create_string_buffer(size_bytes)
    return None if function("clGetDeviceInfo")(device.int_ptr, name, size_bytes, value, None) else value.raw


class _SymbolInfo(ctypes.Structure):
    _fields_ = (("file", c_char_p), ("base", c_void_p), ("symbol", c_char_p), ("address", c_void_p))


def driver_library(platform: cl.Platform) -> Path | None:
    """Return the shared library behind a platform, on Linux."""
    if sys.platform != "linux":
        return None
    # An ICD's handle starts with its dispatch table, whose functions lie in that library.
    table = c_void_p.from_address(platform.int_ptr).value or 0
    return _file_at((c_void_p * 2).from_address(table)[1])  # clGetPlatformInfo


def _file_at(address: int | None) -> Path | None:
    info = _SymbolInfo()
    found = ctypes.CDLL(None).dladdr(c_void_p(address), ctypes.byref(info))
    return Path(os.fsdecode(info.file)).resolve() if found and info.file else None
