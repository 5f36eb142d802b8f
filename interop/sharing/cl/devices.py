"""Listing, describing and ranking OpenCL devices."""

import struct
from typing import Any

import pyopencl as cl

from interop.errors import MachineError, UsageError
from interop.sharing.cl import linker, loader, quirks
from interop.system import hardware
from interop.system.drivers import fetched, fixes

_CL_DEVICE_UUID_KHR = 0x106A
_CL_DEVICE_PCI_BUS_INFO_KHR = 0x410F
_CL_DEVICE_TOPOLOGY_AMD = 0x4037
_LANES_PER_UNIT = {"NVIDIA": 128, "AMD": 64, "Apple": 128}
_LANES_PER_OTHER_UNIT = 8  # an Intel GPU's execution unit, or a CPU's core
_LANES_PER_SUBSLICE = 64
_USUAL_INTEL_MHZ = 1100
_INTEGRATED_INTEL_ADDRESS = "0000:00:02.0"


def all_devices() -> list[cl.Device]:
    """Return the devices in the loader's order, which `--device` indexes. One that is listed twice counts once."""
    try:
        loader.start()
        platforms = cl.get_platforms()
    except cl.Error:
        return []
    found: dict[int, cl.Device] = {}
    for platform in platforms:
        try:
            found |= {device.int_ptr: device for device in platform.get_devices()}
        except cl.Error:  # a driver whose hardware is absent
            continue
    return list(found.values())


def queue_on(
    context: cl.Context, device: cl.Device | None = None, profiling: bool = False
) -> cl.CommandQueue:
    if quirks.can_use_our_linker(context.devices[0]):
        linker.provide_if_missing()
    properties: Any = cl.command_queue_properties.PROFILING_ENABLE if profiling else 0
    queue = cl.CommandQueue(context, device, properties)
    vars(queue)["_context"] = context  # Intel's CPU runtime destroys a context that only a queue holds
    return queue


def require_doubles(device: cl.Device) -> None:
    if not quirks.has_doubles(device):
        raise MachineError(f"{device.name.strip()} has no doubles. Use single, or another device.")


def describe(device: cl.Device) -> str:
    return f"{device.name.strip()} ({device.platform.name} {device.driver_version})"


def candidates(choice: str | int | None, near: hardware.Gpu | None = None) -> list[cl.Device]:
    """Return the devices that `choice` (an index, or part of a name) allows, best first.

    The GPU `near` comes first, then discrete GPUs, integrated ones, the system's CPU drivers,
    the fetched driver, PoCL's wheel and accelerators.
    """
    devices = all_devices()
    if not devices and fetched.would_help():
        raise fetched.NeededError(
            "No OpenCL device was found. If there is a GPU, install its OpenCL driver.\n" + fetched.ADVICE
        )
    if not devices:
        fix = fixes.advice(
            linux="Install your GPU's OpenCL driver, or one for the CPU "
            "(Debian and Ubuntu: apt install pocl-opencl-icd).",
            windows="Install the driver from your GPU's maker, or Intel's CPU runtime for OpenCL.",
            macos="OpenCL is part of macOS, but a virtual machine may have no device for it.",
        )
        raise MachineError(f"No OpenCL device was found. {fix}")
    allowed = devices
    if choice is not None:
        text = str(choice).strip().lower()
        if text.isdecimal() and len(text) < 3:  # a longer number is part of a name, such as 4090
            allowed = devices[int(text) : int(text) + 1]
        else:
            allowed = [device for device in devices if text in _search_text(device)]
    if not allowed:
        listed = "; ".join(f"{index}: {describe(device)}" for index, device in enumerate(devices))
        raise UsageError(
            f"No OpenCL device matches {str(choice)!r}. Give an index or part of a name.\n{listed}"
        )

    def rank(device: cl.Device) -> tuple[float, ...]:
        if not device.type & (cl.device_type.CPU | cl.device_type.GPU):  # such as Intel's FPGA emulator
            return (-1,)
        if gpu := gpu_of(device):
            return (1, gpu.likeness(near), quirks.is_discrete(device), peak_gflops(device))
        is_bundled, is_fetched = quirks.is_bundled_pocl(device), quirks.is_fetched_pocl(device)
        return (0, quirks.computes_in_host_memory(device), not is_bundled, not is_fetched)

    return sorted(allowed, key=rank, reverse=True)


def _search_text(device: cl.Device) -> str:
    return f"{describe(device)} {device.platform.version} {'cpu' if quirks.is_cpu(device) else 'gpu'}".lower()


def gpu_of(device: cl.Device) -> hardware.Gpu | None:
    if quirks.is_cpu(device):
        return None
    vendor = hardware.PCI_VENDORS.get(device.vendor_id) or hardware.vendor_in(device.vendor)
    return hardware.Gpu(vendor, _pci_address_of(device), uuid_of(device))


def _pci_address_of(device: cl.Device) -> str:
    extensions = device.extensions.split()
    if "cl_khr_pci_bus_info" in extensions and (
        info := loader.device_info(device, _CL_DEVICE_PCI_BUS_INFO_KHR, 16)
    ):
        address = hardware.pci_address(*struct.unpack("4I", info))
        is_intel_card = quirks.is_intel_on_rusticl(device) and quirks.is_discrete(device)
        if is_intel_card and address == _INTEGRATED_INTEL_ADDRESS:  # Mesa gives this for every Intel GPU
            return ""
        return address
    if "cl_amd_device_attribute_query" in extensions and (
        info := loader.device_info(device, _CL_DEVICE_TOPOLOGY_AMD, 24)
    ):
        # AMD's record has no PCI domain, so that is taken from the GPU which the system has in that slot.
        address = hardware.pci_address(0, *struct.unpack("21x3B", info))
        slot = address.removeprefix("0000")
        in_slot = [gpu for gpu in hardware.installed_gpus() if gpu.vendor == "AMD" and gpu.pci.endswith(slot)]
        if len(in_slot) > 1:
            return ""
        return in_slot[0].pci if in_slot else address
    return ""


def uuid_of(device: cl.Device) -> str:
    if "cl_khr_device_uuid" not in device.extensions:
        return ""
    uuid = loader.device_info(device, _CL_DEVICE_UUID_KHR, 16)
    return uuid.hex() if uuid else ""


def peak_gflops(device: cl.Device) -> float:
    """Return a rough figure from the data sheet, for choosing sizes that do not depend on timing."""
    lanes = _LANES_PER_OTHER_UNIT
    if quirks.is_intel_on_rusticl(device):
        lanes = _LANES_PER_SUBSLICE
    elif gpu := gpu_of(device):
        lanes = _LANES_PER_UNIT.get(gpu.vendor, _LANES_PER_OTHER_UNIT)
    clock_mhz = _USUAL_INTEL_MHZ if quirks.has_placeholder_clock(device) else device.max_clock_frequency
    return 2 * lanes * device.max_compute_units * clock_mhz / 1000
