"""This machine's cores and memory, and its GPUs whether or not a driver reaches them."""

from __future__ import annotations

import contextlib
import os
import re
import struct
from dataclasses import dataclass
from pathlib import Path

from interop.errors import MachineError

PCI_VENDORS = {0x10DE: "NVIDIA", 0x1002: "AMD", 0x8086: "Intel"}
_SOFTWARE_RENDERERS = ("llvmpipe", "softpipe", "swrast", "swiftshader", "software", "basic render")
_VENDOR_WORDS = {
    "NVIDIA": r"nvidia|nouveau|geforce",
    "AMD": r"\bamd\b|\bati\b|radeon|advanced micro",
    "Intel": r"intel",
    "Apple": r"apple",
}


@dataclass(frozen=True)
class Gpu:
    """A GPU, as far as one API describes it. What that API does not tell is empty."""

    vendor: str
    pci: str = ""  # such as 0000:01:00.0
    uuid: str = ""

    def likeness(self, other: Gpu | None) -> int:
        """Return 2 for surely the same GPU, 1 for the same vendor with no sign of another GPU, or else 0."""
        if other is None:
            return 0
        if (self.uuid and self.uuid == other.uuid) or (self.pci and self.pci == other.pci):
            return 2
        # Two drivers for one AMD or Intel GPU make up different UUIDs; NVIDIA's agree.
        differs = (self.pci and other.pci) or (self.uuid and other.uuid and self.vendor == "NVIDIA")
        return int(self.vendor == other.vendor and not differs)


def pci_address(domain: int, bus: int, device: int, function: int) -> str:
    return f"{domain:04x}:{bus:02x}:{device:02x}.{function:x}"


def gpu_with_uuid(vendor: str, uuid: str) -> Gpu:
    """GL tells no PCI address and ROCm no UUID, but Mesa's UUID for an AMD GPU is its address, in four words."""
    if vendor != "AMD" or not uuid:
        return Gpu(vendor, uuid=uuid)
    domain, bus, device, function = struct.unpack("4I", bytes.fromhex(uuid))
    is_address = domain <= 0xFFFF and bus <= 0xFF and device <= 0x1F and function <= 7
    if not is_address or not any((domain, bus, device, function)):  # zeros: Mesa did not know it
        return Gpu(vendor, uuid=uuid)
    return Gpu(vendor, pci_address(domain, bus, device, function), uuid)


def vendor_in(text: str) -> str:
    return next((name for name, words in _VENDOR_WORDS.items() if re.search(words, text, re.IGNORECASE)), "")


def is_software_renderer(gl_renderer: str) -> bool:
    return any(word in gl_renderer.lower() for word in _SOFTWARE_RENDERERS)


def gpu_at(device: Path) -> Gpu | None:
    """Return the GPU behind a sysfs device folder. A server's management chip and an emulated VGA card are none."""
    try:
        is_display = (device / "class").read_text().startswith("0x03")
        vendor = PCI_VENDORS.get(int((device / "vendor").read_text(), 16))
    except OSError:
        return None
    return Gpu(vendor, device.resolve().name) if is_display and vendor else None


def installed_gpus(root: Path = Path("/")) -> list[Gpu]:
    """Return the GPUs on the bus. Only Linux lists them."""
    gpus = [gpu for device in sorted(root.glob("sys/bus/pci/devices/*")) if (gpu := gpu_at(device))]
    # Some sandboxes pass a GPU through and hide the PCI bus.
    if (root / "dev/nvidiactl").exists() and not any(gpu.vendor == "NVIDIA" for gpu in gpus):
        gpus.append(Gpu("NVIDIA"))
    return gpus


def gpu_models(root: Path = Path("/")) -> tuple[str, ...]:
    """Return each GPU's vendor and PCI device id, which neither its slot nor its driver changes."""
    folder = root / "sys/bus/pci/devices"
    return tuple(
        sorted(
            f"{gpu.vendor} {(folder / gpu.pci / 'device').read_text().strip()}" if gpu.pci else gpu.vendor
            for gpu in installed_gpus(root)
        )
    )


def cores() -> list[int]:
    """Return the numbers of the cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def free_memory_bytes(root: Path = Path("/")) -> int:
    """Return the free memory, within a container's limit. Cached files give way, so they count as free."""
    import psutil

    free, cgroup = psutil.virtual_memory().available, root / "sys/fs/cgroup"
    for limit, used in [("memory.max", "anon"), ("memory/memory.limit_in_bytes", "total_rss")]:
        with contextlib.suppress(OSError, ValueError, KeyError):
            counts = dict(map(str.split, (cgroup / limit).with_name("memory.stat").read_text().splitlines()))
            free = min(free, max(int((cgroup / limit).read_text()) - int(counts[used]), 2**24))
    return free


def require_memory(what: str, size_bytes: int) -> None:
    """Refuse at once what the system would later kill."""
    if size_bytes > 2**28 and size_bytes > (free := free_memory_bytes()):
        raise MachineError(
            f"{what} would take about {size_bytes / 2**30:,.1f} GiB of memory, and {free / 2**30:,.1f} GiB is free. "
            "Use less, or a larger machine."
        )


def likeliest(gpus: list[Gpu]) -> Gpu | None:
    """Return the GPU that is most likely to be discrete."""
    return min(gpus, key=lambda gpu: gpu.vendor == "Intel", default=None)
