"""Naming, in plain words, why GL or OpenCL is not where it should be."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import pyopencl as cl

from interop.sharing.cl import devices, quirks
from interop.sharing.gl.calls import Calls
from interop.sharing.gl.display import NVIDIA_GLX, dri_prime
from interop.system import hardware
from interop.system.drivers import fixes, loaded
from interop.system.hardware import Gpu

_FORCING_SOFTWARE = ("LIBGL_ALWAYS_SOFTWARE", "GALLIUM_DRIVER")


def of_bridge(calls: Calls, device: cl.Device, *, chosen: bool) -> list[str]:
    """Return warnings about where GL and OpenCL run. `chosen` says that the user named the device."""
    installed, gl_gpu, cl_gpu = hardware.installed_gpus(), calls.gpu(), devices.gpu_of(device)
    findings = []
    if gl_gpu is None and (gpu := cl_gpu or hardware.likeliest(installed)):
        findings.append(software_gl(gpu))
    if cl_gpu is None and (gpu := gl_gpu or hardware.likeliest(installed)):
        reachable = any(not quirks.is_cpu(other) for other in devices.all_devices())
        if not reachable:
            findings.append(fixes.missing_opencl(gpu))
        elif not chosen:
            findings.append("OpenCL runs on the CPU, because no GPU device passed its trial.")
        else:
            findings.append("OpenCL runs on the CPU, as --device asks, though this machine has a GPU.")
    if gl_gpu and cl_gpu and not cl_gpu.likeness(gl_gpu):
        findings.append(different_gpus(calls.gl.info["GL_RENDERER"], device.name.strip(), cl_gpu))
    elif cl_gpu and not chosen and fixes.system() == "windows" and not quirks.is_discrete(device):
        discrete = list(filter(quirks.is_discrete, devices.all_devices()))
        if discrete:
            findings.append(
                f"Windows put GL on the integrated GPU, so OpenCL runs there too. To use "
                f"{discrete[0].name.strip()}, {_windows_gpu_preference()}."
            )
    return findings


def _windows_gpu_preference() -> str:
    # In a virtual environment, sys.executable only starts the interpreter that Windows sees.
    python = Path(sys.base_prefix, "python.exe")
    return f"set {python} to High performance in Settings > System > Display > Graphics"


def software_gl(gpu: Gpu) -> str:
    start = f"GL renders in software, though this machine has a GPU ({gpu.vendor})."
    if forced := [name for name in _FORCING_SOFTWARE if os.environ.get(name)]:
        return f"{start} Unset {' and '.join(forced)}."
    if fixes.system() == "windows":
        return f"{start} Install the driver from the GPU's maker, and remove any opengl32.dll beside Python."
    if fixes.system() == "macos":
        return f"{start} Run this in a desktop session, outside any virtual machine."
    if gpu.vendor == "NVIDIA" and loaded.can_load(NVIDIA_GLX):
        return (
            f"{start} Mesa's libGL answered in place of NVIDIA's: set __GLX_VENDOR_LIBRARY_NAME=nvidia, and take "
            "any other libGL off LD_LIBRARY_PATH. For EGL, glvnd needs egl_vendor.d/10_nvidia.json."
        )
    if gpu.vendor == "NVIDIA":
        return (
            f"{start} Install libglx-nvidia0 and libegl-nvidia0 (Ubuntu: libnvidia-gl-VERSION); in a container, "
            "set NVIDIA_DRIVER_CAPABILITIES=all."
        )
    if not any(os.access(node, os.R_OK | os.W_OK) for node in Path("/dev/dri").glob("renderD*")):
        return f"{start} /dev/dri is out of reach: join the group `render`, or pass it into the container."
    return f"{start} Use --display egl (Xvfb cannot reach this GPU), and install libgl1-mesa-dri."


def different_gpus(renderer: str, device_name: str, cl_gpu: Gpu) -> str:
    if cl_gpu.vendor == "NVIDIA":
        variables = "__NV_PRIME_RENDER_OFFLOAD=1 __GLX_VENDOR_LIBRARY_NAME=nvidia"
    else:
        variables = f"DRI_PRIME={dri_prime(cl_gpu)}"
    fix = fixes.advice(
        linux=f"Set {variables}, use --display egl, or choose GL's GPU with --device.",
        windows=f"Choose GL's GPU with --device, or {_windows_gpu_preference()}.",
        macos="Choose GL's GPU with --device.",
    )
    return f"GL and OpenCL are on different GPUs ({renderer}; {device_name}), so every frame is copied. {fix}"
