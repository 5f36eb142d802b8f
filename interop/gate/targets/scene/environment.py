"""Describing the drivers behind a bridge, and telling whether those that a profile names are among them."""

from __future__ import annotations

import platform
import sys
from collections.abc import Mapping, Sequence

import msgspec

import interop
from interop.gate.drivers import in_use
from interop.gate.results import variables
from interop.gate.results.privacy import scrubbed
from interop.gate.results.run import Environment
from interop.sharing.bridge import Bridge, connection_of
from interop.sharing.cl import devices, loader
from interop.sharing.connection import Connection
from interop.system.drivers import loaded
from interop.system.hardware import Gpu


def describe(bridge: Bridge, profile_env: Mapping[str, str]) -> Environment:
    connection = connection_of(bridge)
    device, gl, gl_gpu = bridge.device, bridge.gl, connection.calls.gpu()
    environment = Environment(
        cl_device=device.name.strip(),
        cl_platform=device.platform.name,
        cl_driver=device.driver_version,
        cl_version=" ".join(device.platform.version.split()),
        cl_library=str(loader.driver_library(device.platform) or ""),
        cl_gpu=_place(devices.gpu_of(device)),
        cl_gpus=[_place(gpu) for gpu in map(devices.gpu_of, devices.all_devices()) if gpu],
        cl_extensions=sorted(device.extensions.split()),
        gl_renderer=gl.info["GL_RENDERER"],
        gl_version=gl.info["GL_VERSION"],
        gl_gpu=(gl_gpu.vendor or "GPU") if gl_gpu else "",
        gl_extensions=sorted(gl.extensions),
        display=connection.display.kind if connection.display else "",
        transport=bridge.transport,
        texture_transport=bridge.texture_transport,
        passed_over=connection.plan.textures_passed_over | connection.plan.passed_over,
        devices_passed_over=connection.plan.devices_passed_over,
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


def _place(gpu: Gpu | None) -> str:
    return f"{gpu.vendor or 'GPU'} {gpu.pci}".strip() if gpu else ""


def not_in_use(profile_env: Mapping[str, str], connection: Connection | None) -> str:
    """What a profile names that is not what runs."""
    if not (mapped := loaded.mapped_files()):
        return ""
    driver = loader.driver_library(connection.plan.device.platform) if connection else None
    reason = in_use.unused_opencl(profile_env, mapped, driver) or in_use.unused_preload(profile_env, mapped)
    if reason or not connection:
        return reason
    binding = connection.calls.binding
    return in_use.unused_gl(
        profile_env, mapped, connection.calls.gl.info["GL_RENDERER"], bool(binding and binding.api == "glx")
    )


def unused_folders(folders: Sequence[str]) -> str:
    return in_use.unused_folders(folders, loaded.mapped_files())


def folders_with_no_driver(folders: Sequence[str]) -> list[str]:
    return in_use.folders_with_no_driver(folders, loaded.mapped_files())
