"""GL with no window system, on one of EGL's devices."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_int, c_ssize_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import moderngl

from interop.errors import MachineError
from interop.sharing.gl import enums as GL
from interop.sharing.gl.binding import address_of, library, load_function
from interop.system import hardware
from interop.system.drivers import fixes

_MAX_DEVICES = 64


@dataclass(frozen=True)
class EglDevice:
    index: int
    handle: int
    gpu: hardware.Gpu | None  # None if it renders in software


def _call_if_present(name: str, *arguments: Any) -> Any:
    return load_function("egl", name)(*arguments) if address_of("egl", name) else None


def devices() -> list[EglDevice]:
    if fixes.system() != "linux":
        raise MachineError("the display egl is for Linux: use hidden")
    if not library("egl"):
        raise MachineError("libEGL.so.1 is missing (Debian and Ubuntu: apt install libegl1 libgl1-mesa-dri)")
    handles = (c_void_p * _MAX_DEVICES)()
    _call_if_present("eglQueryDevicesEXT", len(handles), handles, byref(c_int()))
    return [EglDevice(index, handle, _gpu_of(handle)) for index, handle in enumerate(handles) if handle]


def _gpu_of(device: int) -> hardware.Gpu | None:
    def text(name: int) -> str:
        return (_call_if_present("eglQueryDeviceStringEXT", device, name) or b"").decode()

    extensions = text(GL.EGL_EXTENSIONS).split()
    if "EGL_MESA_device_software" in extensions:
        return None
    uuid = ctypes.create_string_buffer(16)
    if "EGL_EXT_device_persistent_id" in extensions:
        _call_if_present("eglQueryDeviceBinaryEXT", device, GL.EGL_DEVICE_UUID_EXT, 16, uuid, byref(c_int()))
    node = Path(text(GL.EGL_DRM_DEVICE_FILE_EXT)).name if "EGL_EXT_device_drm" in extensions else ""
    on_bus = hardware.gpu_at(Path("/sys/class/drm", node, "device")) if node else None
    # Mesa lists an NVIDIA card that the vendor's driver owns as well, and cannot drive it.
    vendor = on_bus.vendor if on_bus else ""
    if "EGL_NV_device_cuda" in extensions:
        vendor = "NVIDIA"
    return hardware.Gpu(vendor, on_bus.pci if on_bus else "", uuid.raw.hex() if any(uuid.raw) else "")


def index_behind(display: int) -> int | None:
    """Return the index of the device that an EGL display is on."""
    handle = c_ssize_t()
    _call_if_present("eglQueryDisplayAttribEXT", display, GL.EGL_DEVICE_EXT, byref(handle))
    return next((device.index for device in devices() if device.handle == handle.value), None)


def ranked(found: list[EglDevice], gpu: hardware.Gpu | None) -> list[EglDevice]:
    """Sort the device that is `gpu` first, then other hardware, then software."""
    return sorted(found, key=lambda device: -device.gpu.likeness(gpu) if device.gpu else 1)


def create_context(gpu: hardware.Gpu | None, index: int | None = None) -> moderngl.Context:
    reason = "it lists no device (Debian and Ubuntu: apt install libegl-mesa0 libgl1-mesa-dri)"
    for device in ranked(devices(), gpu):
        if index not in (None, device.index):
            continue
        settings: dict[str, Any] = {"backend": "egl", "device_index": device.index}
        # The unversioned names that glcontext looks for come only with development packages.
        settings |= {"libegl": "libEGL.so.1", "libgl": "libGL.so.1" if library("glx") else "libEGL.so.1"}
        try:
            return moderngl.create_context(330, standalone=True, **settings)
        except Exception as error:  # glcontext raises the base class
            reason = str(error)
    raise MachineError(reason)
