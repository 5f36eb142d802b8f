"""Device memory that Vulkan allocates and exports. Neither GL nor OpenCL can export; both can import."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import vulkan as vk

from interop.errors import MachineError

_OPAQUE_FD = vk.VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
# The layout may depend on these, and GL cannot state them, so GL_EXT_memory_object requires all that RGBA8 has.
_EVERY_USAGE = (
    vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT
    | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
    | vk.VK_IMAGE_USAGE_SAMPLED_BIT
    | vk.VK_IMAGE_USAGE_STORAGE_BIT
    | vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT
    | vk.VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT
)


@dataclass(frozen=True)
class Allocation:
    memory: Any
    size_bytes: int


@contextlib.contextmanager
def _errors_reported(action: str) -> Iterator[None]:
    try:
        yield
    except (vk.VkError, vk.VkException) as error:
        raise MachineError(f"Vulkan could not {action} ({type(error).__name__})") from None


class Exporter:
    """Allocates exportable memory on the GPU that has a UUID."""

    def __init__(self, uuid: str) -> None:
        with _errors_reported("start"):
            application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 1, 0))
            instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
            matching = [gpu for gpu in vk.vkEnumeratePhysicalDevices(instance) if _uuid_of(gpu) == uuid]
            if not matching:
                raise MachineError("no Vulkan device has this GPU's UUID: install the vendor's Vulkan driver")
            queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])
            info = vk.VkDeviceCreateInfo(
                pQueueCreateInfos=[queue], ppEnabledExtensionNames=["VK_KHR_external_memory_fd"]
            )
            self._device = vk.vkCreateDevice(matching[0], info, None)
            self._memory_properties = vk.vkGetPhysicalDeviceMemoryProperties(matching[0])
            self._get_fd = vk.vkGetDeviceProcAddr(self._device, "vkGetMemoryFdKHR")

    def for_buffer(self, size_bytes: int, cleanup: contextlib.ExitStack) -> Allocation:
        external = vk.VkExternalMemoryBufferCreateInfo(handleTypes=_OPAQUE_FD)
        usage = vk.VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
        with _errors_reported(f"allocate {size_bytes:,} bytes"):
            info = vk.VkBufferCreateInfo(pNext=external, size=size_bytes, usage=usage)
            buffer = vk.vkCreateBuffer(self._device, info, None)
            requirements = vk.vkGetBufferMemoryRequirements(self._device, buffer)
            vk.vkDestroyBuffer(self._device, buffer, None)
            return self._allocate(requirements, cleanup)

    def for_rgba8_image(self, size: tuple[int, int], cleanup: contextlib.ExitStack) -> Allocation:
        external = vk.VkExternalMemoryImageCreateInfo(handleTypes=_OPAQUE_FD)
        info = vk.VkImageCreateInfo(
            pNext=external,
            imageType=vk.VK_IMAGE_TYPE_2D,
            format=vk.VK_FORMAT_R8G8B8A8_UNORM,
            extent=vk.VkExtent3D(*size, 1),
            mipLevels=1,
            arrayLayers=1,
            samples=vk.VK_SAMPLE_COUNT_1_BIT,
            tiling=vk.VK_IMAGE_TILING_OPTIMAL,
            usage=_EVERY_USAGE,
            flags=vk.VK_IMAGE_CREATE_MUTABLE_FORMAT_BIT,
        )
        with _errors_reported("allocate an image of {}×{}".format(*size)):
            image = vk.vkCreateImage(self._device, info, None)
            requirements = vk.vkGetImageMemoryRequirements(self._device, image)
            vk.vkDestroyImage(self._device, image, None)
            return self._allocate(requirements, cleanup)

    def _allocate(self, requirements: Any, cleanup: contextlib.ExitStack) -> Allocation:
        properties = self._memory_properties
        memory_type = next(
            index
            for index in range(properties.memoryTypeCount)
            if requirements.memoryTypeBits >> index & 1
            and properties.memoryTypes[index].propertyFlags & vk.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
        )
        exported = vk.VkExportMemoryAllocateInfo(handleTypes=_OPAQUE_FD)
        info = vk.VkMemoryAllocateInfo(
            pNext=exported, allocationSize=requirements.size, memoryTypeIndex=memory_type
        )
        memory = vk.vkAllocateMemory(self._device, info, None)
        cleanup.callback(vk.vkFreeMemory, self._device, memory, None)
        return Allocation(memory, requirements.size)

    def descriptor(self, allocation: Allocation) -> int:
        """Return a new file descriptor, which belongs to whoever imports it."""
        with _errors_reported("export memory"):
            return self._get_fd(
                self._device, vk.VkMemoryGetFdInfoKHR(memory=allocation.memory, handleType=_OPAQUE_FD)
            )


@functools.cache
def exporter_for(uuid: str) -> Exporter:
    """Return an exporter that is never closed: on NVIDIA, shutting Vulkan down kills the caller's EGL context."""
    return Exporter(uuid)


def _uuid_of(device: Any) -> str:
    identity = vk.VkPhysicalDeviceIDProperties()
    properties = vk.VkPhysicalDeviceProperties2(pNext=identity)
    vk.vkGetPhysicalDeviceProperties2(device, vk.ffi.addressof(properties))
    return bytes(identity.deviceUUID).hex()
