"""Memory from Vulkan that both GL and OpenCL import: no copy, and no X server.

A hand-over waits with glFinish and clFinish, and not with the semaphores that the extensions specify.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from ctypes import c_size_t, c_uint, c_uint64
from typing import TYPE_CHECKING

import pyopencl as cl

from interop.sharing.cl import devices, loader
from interop.sharing.formats import RGBA8, ImageKind, TextureFormat
from interop.sharing.gl import enums as GL
from interop.sharing.gl.calls import Calls
from interop.sharing.transports.transport import ACCESS_FLAGS, DeclinedError, Storage, Transport
from interop.system.drivers import loaded

if TYPE_CHECKING:
    from interop.sharing.transports.vulkan_memory import Allocation

_CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR = 0x2060


class ExternalMemory(Transport):
    name = "external-memory"
    buffers_can_be_mapped = False  # GL_EXT_memory_object forbids it

    @staticmethod
    def obstacle(calls: Calls, device: cl.Device) -> str:
        if "cl_khr_external_memory_opaque_fd" not in device.extensions.split():
            return "the OpenCL driver has no cl_khr_external_memory_opaque_fd"
        if "GL_EXT_memory_object_fd" not in calls.gl.extensions:
            return "GL lacks GL_EXT_memory_object_fd"
        if calls.device_uuid() != devices.uuid_of(device):
            return "GL renders on another device than OpenCL's"
        if not loaded.can_load("libvulkan.so.1"):
            return "the Vulkan loader is missing (Debian and Ubuntu: apt install libvulkan1)"
        return ""

    def __init__(self, calls: Calls, queue: cl.CommandQueue) -> None:
        from interop.sharing.transports import vulkan_memory  # it fails to import without Vulkan's loader

        super().__init__(calls, queue)
        self._acquire = loader.extension(queue.device.platform, "clEnqueueAcquireExternalMemObjectsKHR")
        self._release = loader.extension(queue.device.platform, "clEnqueueReleaseExternalMemObjectsKHR")
        self._exporter = vulkan_memory.exporter_for(calls.device_uuid())

    def buffer(self, size_bytes: int, access: str, cleanup: ExitStack) -> Storage:
        calls, allocation = self.calls, self._exporter.for_buffer(size_bytes, cleanup)
        memory = self._import_into_gl(allocation, cleanup)
        buffer = self._bound_buffer(size_bytes, cleanup)
        calls.glBufferStorageMemEXT(GL.ARRAY_BUFFER, size_bytes, memory, 0)
        handle = self._import_into_cl("clCreateBufferWithProperties", allocation, access, size_bytes)
        return Storage(buffer, cl.Buffer.from_int_ptr(handle, retain=False), access)

    def image(
        self, kind: ImageKind, size: tuple[int, ...], format: TextureFormat, access: str, cleanup: ExitStack
    ) -> Storage:
        if (kind, format) != (ImageKind.TEXTURE, RGBA8):
            raise DeclinedError("external-memory carries only RGBA8 textures of two dimensions")
        size = size[0], size[1]
        calls, allocation = self.calls, self._exporter.for_rgba8_image(size, cleanup)
        memory = self._import_into_gl(allocation, cleanup)
        # An ordinary moderngl texture, whose storage is then replaced, keeps all of its methods.
        texture = self.gl.texture(size, 4)
        cleanup.callback(texture.release)
        calls.glBindTexture(GL.TEXTURE_2D, texture.glo)
        calls.glTexStorageMem2DEXT(GL.TEXTURE_2D, 1, GL.RGBA8, *size, memory, 0)
        image_format = (c_uint * 2)(format.cl.channel_order, format.cl.channel_data_type)
        description = (c_size_t * 9)(cl.mem_object_type.IMAGE2D, *size)  # cl_image_desc; the rest is zero
        handle = self._import_into_cl(
            "clCreateImageWithProperties", allocation, access, image_format, description
        )
        return Storage(texture, cl.Image.from_int_ptr(handle, retain=False), access)

    def _import_into_gl(self, allocation: Allocation, cleanup: ExitStack) -> int:
        calls = self.calls
        memory = calls.generate(calls.glCreateMemoryObjectsEXT)
        cleanup.callback(calls.delete, calls.glDeleteMemoryObjectsEXT, memory)
        calls.glImportMemoryFdEXT(
            memory, allocation.size_bytes, GL.HANDLE_TYPE_OPAQUE_FD_EXT, self._exporter.descriptor(allocation)
        )
        return memory

    def _import_into_cl(self, call: str, allocation: Allocation, access: str, *shape: object) -> int:
        properties = (c_uint64 * 3)(
            _CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR, self._exporter.descriptor(allocation), 0
        )
        return loader.create(call, self.context.int_ptr, properties, ACCESS_FLAGS[access], *shape, None)

    def acquire(self, storages: Sequence[Storage]) -> None:
        loader.enqueue_hand_over(self._acquire, self.queue, [storage.cl.int_ptr for storage in storages])

    def release(self, storages: Sequence[Storage]) -> None:
        loader.enqueue_hand_over(self._release, self.queue, [storage.cl.int_ptr for storage in storages])
