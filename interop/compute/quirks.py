"""What is particular to one kind of device or one driver, as named predicates."""

from pathlib import Path

import pyopencl as cl

from interop.compute import loader


def is_cpu(device: cl.Device) -> bool:
    # oclgrind claims every type at once; rusticl on llvmpipe or lavapipe may call itself a GPU.
    return bool(device.type & cl.device_type.CPU) or "llvmpipe" in device.name


def computes_in_host_memory(device: cl.Device) -> bool:
    """Kernels run on the host's cores, straight on a USE_HOST_PTR buffer, one work item after another."""
    return bool(device.type & cl.device_type.CPU) and not device.type & cl.device_type.GPU


def is_discrete(device: cl.Device) -> bool:
    return not is_cpu(device) and not device.host_unified_memory


def needs_system_linker(device: cl.Device) -> bool:
    """PoCL links each kernel with the `ld` on PATH, and can return wrong results in silence without one."""
    return device.platform.name == "Portable Computing Language" and not is_bundled_pocl(device)


def breaks_on_argument_info(device: cl.Device) -> bool:
    """Given -cl-kernel-arg-info, NVIDIA's compiler writes invalid PTX for a kernel with no arguments."""
    return device.platform.name == "NVIDIA CUDA"


def outlives_x_connection(device: cl.Device) -> bool:
    """NVIDIA uses the X connection of a sharing context when that is destroyed, and crashes if it has closed.

    Any program or kernel that the caller keeps puts that moment off, past the closing of their window.
    """
    return device.platform.name == "NVIDIA CUDA"


def is_bundled_pocl(device: cl.Device) -> bool:
    """PoCL from its PyPI wheel: an old compiler that knows no recent CPU, so the last resort."""
    library = loader.driver_library(device.platform)
    return library is not None and library.is_relative_to(Path(cl.__file__).resolve().parent)


def breaks_wide_vectors(device: cl.Device) -> bool:
    """On an AVX-512 CPU that its LLVM does not know, PoCL's wheel crashes in built-ins over 256 bits wide."""
    return is_bundled_pocl(device)


def accepts_ptx(device: cl.Device) -> bool:
    """NVIDIA's compiler takes inline PTX, which reaches warp shuffles (Maxwell and later are assumed)."""
    return device.platform.name == "NVIDIA CUDA" and device.compute_capability_major_nv >= 5


def has_doubles(device: cl.Device) -> bool:
    return "cl_khr_fp64" in device.extensions.split()
