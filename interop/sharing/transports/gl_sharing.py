"""cl_khr_gl_sharing: OpenCL works in GL's own objects.

Only a trial in a child process can tell whether it works: PoCL 3.1 to 6.0 accept a GL context, and then exit the
process at the first shared buffer. clGetGLContextInfoKHR is never called, because ocl-icd offers it for every
platform, and crashes in it if the driver lacks it, as Mesa 22.3's rusticl and Clover do.
"""

import dataclasses
from collections.abc import Sequence
from contextlib import ExitStack
from ctypes import c_ssize_t, c_void_p
from typing import Any

import pyopencl as cl

from interop.sharing.cl import loader, quirks
from interop.sharing.formats import ImageKind
from interop.sharing.gl import xvfb
from interop.sharing.gl.binding import Binding
from interop.sharing.gl.calls import Calls
from interop.sharing.transports.transport import ACCESS_FLAGS, DeclinedError, Storage, Transport

_CL_CONTEXT_PLATFORM = 0x1084
_CL_GL_CONTEXT_KHR = 0x2008
_CL_EGL_DISPLAY_KHR = 0x2009
_CL_GLX_DISPLAY_KHR = 0x200A
_CL_WGL_HDC_KHR = 0x200B
_CL_CONTEXT_PROPERTY_USE_CGL_SHAREGROUP_APPLE = 0x10000000
_DISPLAY_PROPERTY = {"egl": _CL_EGL_DISPLAY_KHR, "glx": _CL_GLX_DISPLAY_KHR, "wgl": _CL_WGL_HDC_KHR}


def context_properties(binding: Binding, platform: int) -> list[int]:
    if binding.api == "cgl":
        return [_CL_CONTEXT_PROPERTY_USE_CGL_SHAREGROUP_APPLE, binding.display, 0]
    display = _DISPLAY_PROPERTY[binding.api], binding.display
    return [_CL_CONTEXT_PLATFORM, platform, _CL_GL_CONTEXT_KHR, binding.context, *display, 0]


def create_sharing_context(calls: Calls, device: cl.Device) -> cl.Context:
    binding = calls.binding
    if binding.api == "glx" and quirks.outlives_x_connection(device):
        binding = dataclasses.replace(binding, display=xvfb.lasting_connection(binding.display))
    values = context_properties(binding, device.platform.int_ptr)
    # Apple takes the GPUs from the share group, and only other devices from the list.
    is_in_share_group = binding.api == "cgl" and not quirks.is_cpu(device)
    devices = (0, None) if is_in_share_group else (1, (c_void_p * 1)(device.int_ptr))
    handle = loader.create("clCreateContext", (c_ssize_t * len(values))(*values), *devices, None, None)
    return cl.Context.from_int_ptr(handle, retain=False)


def is_advertised(device: cl.Device) -> bool:
    """Return whether the extension is listed. NVIDIA shares without listing it, and others list it and hang."""
    return not {"cl_khr_gl_sharing", "cl_APPLE_gl_sharing"}.isdisjoint(device.extensions.split())


class GlSharing(Transport):
    name = "gl-sharing"

    def __init__(self, calls: Calls, queue: cl.CommandQueue) -> None:
        super().__init__(calls, queue)
        self._leaks_fences = quirks.leaks_gl_fences(queue.device)

    def share(self, existing: Any, access: str, cleanup: ExitStack) -> Storage:
        self.gl.finish()
        common, kind = (self.context.int_ptr, ACCESS_FLAGS[access]), ImageKind.of(existing)
        if not kind:
            handle = loader.create("clCreateFromGLBuffer", *common, existing.glo)
            return Storage(existing, cl.Buffer.from_int_ptr(handle, retain=False), access)
        try:
            if kind is ImageKind.RENDERBUFFER:
                handle = loader.create("clCreateFromGLRenderbuffer", *common, existing.glo)
            else:
                self.calls.glBindTexture(kind.value, existing.glo)
                if any(self.calls.texture_size(kind.value, level=1)):
                    raise DeclinedError("a mipmapped texture reads as zeros on some drivers")
                handle = loader.create("clCreateFromGLTexture", *common, kind.value, 0, existing.glo)
        except loader.CallError as error:
            raise DeclinedError(str(error)) from None
        return Storage(existing, cl.Image.from_int_ptr(handle, retain=False), access)

    def acquire(self, storages: Sequence[Storage]) -> None:
        if self._leaks_fences:
            # With no current context Mesa makes no fence, and after glFinish none is needed.
            self.calls.binding.make_current(0, 0)
        try:
            self._hand_over("clEnqueueAcquireGLObjects", storages)
        finally:
            if self._leaks_fences:
                self.calls.binding.activate()

    def release(self, storages: Sequence[Storage]) -> None:
        self._hand_over("clEnqueueReleaseGLObjects", storages)

    def _hand_over(self, name: str, storages: Sequence[Storage]) -> None:
        handles = [storage.cl.int_ptr for storage in storages]
        loader.enqueue_hand_over(loader.function(name), self.queue, handles)
