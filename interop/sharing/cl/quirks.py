"""What is particular to one kind of device or one driver, as named predicates."""

import ctypes
import platform
import re

import pyopencl as cl

from interop.sharing.cl import loader
from interop.system.drivers import fetched

_INTEL_VENDOR_ID = 0x8086
_IRIS_PLACEHOLDER_MHZ = 400
# radeonsi's names for the chips of APUs, which it puts in brackets after a device's name.
_APU_CHIP = re.compile(
    r"\(.*\b(kaveri|kabini|carrizo|stoney|raven|renoir|vangogh|yellow_carp|rembrandt|raphael|phoenix"
    r"|gfx1036|gfx1103|gfx115)",
    re.IGNORECASE,
)


def is_cpu(device: cl.Device) -> bool:
    # oclgrind claims every type at once; rusticl on llvmpipe or lavapipe may call itself a GPU.
    return bool(device.type & cl.device_type.CPU) or "llvmpipe" in device.name


def computes_in_host_memory(device: cl.Device) -> bool:
    """Return whether kernels run on the host's cores, straight in host memory."""
    return bool(device.type & cl.device_type.CPU) and not device.type & cl.device_type.GPU


def cuts_long_loops(device: cl.Device) -> bool:
    """Return whether a work item silently leaves its loops once they have run 65,535 times in all."""
    return "llvmpipe" in device.name


def suits_cpu_kernels(device: cl.Device) -> bool:
    """Return whether it does best with a few work items, each with long loops over vectors of its own."""
    return computes_in_host_memory(device) and not cuts_long_loops(device)


def is_discrete(device: cl.Device) -> bool:
    return not (is_cpu(device) or device.host_unified_memory or _is_apu_on_rusticl(device))


def _is_apu_on_rusticl(device: cl.Device) -> bool:
    # Older Mesa says of every AMD GPU that it has no unified memory.
    return device.platform.name == "rusticl" and _APU_CHIP.search(device.name) is not None


def is_intel_on_rusticl(device: cl.Device) -> bool:
    # rusticl's compute unit is a subslice of at least 8 execution units, where Intel's driver counts each of those.
    return device.platform.name == "rusticl" and device.vendor_id == _INTEL_VENDOR_ID


def has_placeholder_clock(device: cl.Device) -> bool:
    # Mesa reports the same clock for every Intel GPU.
    return is_intel_on_rusticl(device) and device.max_clock_frequency == _IRIS_PLACEHOLDER_MHZ


def leaks_gl_fences(device: cl.Device) -> bool:
    # Each acquire takes a fence from the current GL context, whose descriptor rusticl on lavapipe never closes.
    return device.platform.name == "rusticl" and is_cpu(device)


def crashes_on_gl_sub_buffers(device: cl.Device) -> bool:
    """Return whether making a sub-buffer of a buffer from `cl_khr_gl_sharing` ends the process."""
    return accepts_ptx(device)


def is_rocm(device: cl.Device) -> bool:
    return device.platform.name == "AMD Accelerated Parallel Processing"


def event_tick_ns(device: cl.Device) -> float:
    """Return the unit of event times. Apple's is the Mach clock's tick, which is 125/3 ns on Apple silicon."""
    if device.platform.name != "Apple":
        return 1
    timebase = (ctypes.c_uint32 * 2)()
    ctypes.CDLL(None).mach_timebase_info(timebase)
    numerator, denominator = timebase
    return float(numerator / denominator)


def needs_system_linker(device: cl.Device) -> bool:
    # PoCL links each kernel with the `ld` on PATH, and can silently return wrong results without one.
    return device.platform.name == "Portable Computing Language" and not is_bundled_pocl(device)


def breaks_on_argument_info(device: cl.Device) -> bool:
    # Given -cl-kernel-arg-info, NVIDIA's compiler writes invalid PTX for a kernel with no arguments.
    return device.platform.name == "NVIDIA CUDA"


def outlives_x_connection(device: cl.Device) -> bool:
    # NVIDIA uses the X connection of a sharing context when that is destroyed, and crashes if it has closed.
    # Any program or kernel that the caller keeps puts that moment off, past the closing of their window.
    return device.platform.name == "NVIDIA CUDA"


def is_bundled_pocl(device: cl.Device) -> bool:
    """Return whether it is PoCL from its PyPI wheel, or a kept copy of that, whose compiler knows no recent CPU."""
    library = loader.driver_library(device.platform)
    return library is not None and library.parent.parent.name == "pyopencl"


def is_fetched_pocl(device: cl.Device) -> bool:
    library = loader.driver_library(device.platform)
    return library is not None and library.is_relative_to(fetched.folder())


def can_use_our_linker(device: cl.Device) -> bool:
    """Return whether it is a PoCL that was installed without root, and so may be on a machine with no `ld`."""
    return platform.machine() == "x86_64" and (is_bundled_pocl(device) or is_fetched_pocl(device))


def breaks_r16f_images(device: cl.Device) -> bool:
    # PoCL up to 5.0 reads and writes images of one half-float channel wrongly, and gives no error.
    is_pocl = device.platform.name == "Portable Computing Language"
    return is_pocl and bool(re.match(r"[0-5]\.", device.driver_version))


def breaks_wide_vectors(device: cl.Device) -> bool:
    # On an AVX-512 CPU that its LLVM does not know, PoCL's wheel crashes in built-ins over 256 bits wide.
    return is_bundled_pocl(device)


def accepts_ptx(device: cl.Device) -> bool:
    """Return whether the compiler takes inline PTX with warp shuffles, as NVIDIA's does from Maxwell on."""
    return device.platform.name == "NVIDIA CUDA" and device.compute_capability_major_nv >= 5


def has_fast_doubles(device: cl.Device) -> bool:
    # NVIDIA's data-centre chips, P100 to B200, do doubles at half speed. Others may take 64 times as long.
    if device.platform.name != "NVIDIA CUDA":
        return False
    return 6 <= device.compute_capability_major_nv <= 10 and device.compute_capability_minor_nv == 0


def has_doubles(device: cl.Device) -> bool:
    return "cl_khr_fp64" in device.extensions.split()
