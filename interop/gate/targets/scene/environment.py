"""Describing the drivers behind a bridge, and telling whether those that a profile names are among them."""

from __future__ import annotations

import platform
import sys
from collections.abc import Mapping

import msgspec
import pyopencl as cl

import interop
from interop.errors import InteropError, MachineError, UsageError
from interop.gate.drivers import in_use
from interop.gate.results import variables
from interop.gate.results.privacy import scrubbed
from interop.gate.results.run import Environment
from interop.gate.targets.scene.messages import Failure, Identified, Identify, Reply
from interop.sharing import diagnosis, selection
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Status
from interop.sharing.cl import devices, loader
from interop.system.drivers import loaded
from interop.system.hardware import Gpu


def identify(request: Identify) -> Reply[Identified] | Failure:
    setup = request.setup
    try:
        bridge = Bridge(*selection.connect(setup.display, setup.device, setup.transport))
    except (MachineError, UsageError) as error:
        return _failure_to_start(request, error)
    with bridge:
        device, mapped = bridge.device, loaded.mapped_files()
        warnings = diagnosis.of_bridge(bridge.calls, device, chosen=setup.device is not None)
        # A driver that was passed over did load. It is broken, which the comparison will say.
        if not bridge.selection.devices_passed_over:
            if missing := _not_in_use(request.env, bridge) or in_use.unused_folders(
                request.library_folders, mapped
            ):
                return Failure(Status.NOT_LOADED, missing)
            warnings += in_use.folders_with_no_driver(request.library_folders, mapped)
        library = loader.driver_library(device.platform)
        idle_libraries = set(map(loader.driver_library, cl.get_platforms())) - {library}
        identified = Identified(
            environment=describe(bridge, request.env),
            device_index=devices.all_devices().index(device),
            warnings=warnings,
            mapped_files=list(map(str, loaded.mapped_files())),
            device_memory_bytes=device.global_mem_size,
            opencl_library=str(library or ""),
            idle_opencl_libraries=sorted(map(str, idle_libraries)),
            device_in_platform=device.platform.get_devices().index(device),
        )
        return Reply(identified)


def _failure_to_start(request: Identify, error: InteropError) -> Failure:
    if missing := _not_in_use(request.env, None):
        return Failure(Status.NOT_LOADED, missing)
    if isinstance(error, selection.NoWorkingDeviceError):
        return Failure(Status.ERROR, str(error))
    return Failure(Status.NO_MATCH if isinstance(error, UsageError) else Status.UNAVAILABLE, str(error))


def _not_in_use(profile_env: Mapping[str, str], bridge: Bridge | None) -> str:
    """Return what a profile names that is not what runs, or an empty string."""
    if not (mapped := loaded.mapped_files()):
        return ""
    driver = loader.driver_library(bridge.device.platform) if bridge else None
    reason = in_use.unused_opencl(profile_env, mapped, driver) or in_use.unused_preload(profile_env, mapped)
    if reason or not bridge:
        return reason
    binding = bridge.calls.binding
    return in_use.unused_gl(
        profile_env, mapped, bridge.gl.info["GL_RENDERER"], bool(binding and binding.api == "glx")
    )


def describe(bridge: Bridge, profile_env: Mapping[str, str]) -> Environment:
    device, gl, gl_gpu = bridge.device, bridge.gl, bridge.calls.gpu()
    environment = Environment(
        cl_device=device.name.strip(),
        cl_platform=device.platform.name,
        cl_driver=device.driver_version,
        cl_version=" ".join(device.platform.version.split()),
        cl_library=str(loader.driver_library(device.platform) or ""),
        cl_gpu=_vendor_and_address(devices.gpu_of(device)),
        cl_gpus=[_vendor_and_address(gpu) for gpu in map(devices.gpu_of, devices.all_devices()) if gpu],
        cl_extensions=sorted(device.extensions.split()),
        gl_renderer=gl.info["GL_RENDERER"],
        gl_version=gl.info["GL_VERSION"],
        gl_gpu=(gl_gpu.vendor or "GPU") if gl_gpu else "",
        gl_extensions=sorted(gl.extensions),
        display=bridge.display.kind if bridge.display else "",
        transport=bridge.transport,
        texture_transport=bridge.texture_transport,
        passed_over=bridge.selection.textures_passed_over | bridge.selection.passed_over,
        devices_passed_over=bridge.selection.devices_passed_over,
        libraries=[str(path) for path in loaded.loaded_libraries()],
        variables=variables.published({**profile_env, **loaded.variables()}),
        variables_version=variables.VERSION,
        software={
            "system": platform.platform(),
            "python": platform.python_version(),
            "install": sys.prefix,
            "interop": interop.__version__,
            **loaded.package_versions(),
        },
    )
    return msgspec.convert(scrubbed(msgspec.to_builtins(environment)), Environment)


def _vendor_and_address(gpu: Gpu | None) -> str:
    return f"{gpu.vendor or 'GPU'} {gpu.pci}".strip() if gpu else ""
