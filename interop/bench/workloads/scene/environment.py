"""Describing the drivers behind a bridge, and telling whether those that a profile names are among them."""

from __future__ import annotations

import os
import platform
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

import interop
from interop.compute import devices, loader
from interop.drivers import loaded
from interop.graphics.calls import Calls
from interop.results.privacy import scrubbed
from interop.results.run import Environment
from interop.sharing.bridge import Bridge, connection_of
from interop.sharing.connection import Connection
from interop.system.hardware import Gpu

_DRIVER = re.compile(
    r"lib(GLX_|EGL_|gallium|vulkan_|pocl|nvidia|cuda|amd|igdrcl|intelocl|RusticlOpenCL|MesaOpenCL|oclgrind)|\w+_dri\.so"
)
_NAMED_IN_RENDERER = ("llvmpipe", "softpipe", "zink")  # other Gallium drivers go by other names there
_PLAIN_VALUE = re.compile(r"[\w.+-]{0,16}")


def describe(bridge: Bridge, profile_env: Mapping[str, str]) -> Environment:
    connection = connection_of(bridge)
    device, gl, gl_gpu = bridge.device, bridge.gl, connection.calls.gpu()
    # A profile may set any variable, and only a driver's own are known to hold no secret.
    others = {
        name: value if _PLAIN_VALUE.fullmatch(value) and not loaded.SECRET.search(name) else "(set)"
        for name, value in profile_env.items()
    }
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
        variables=others | loaded.variables(),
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
    """What a profile names that is not what runs. Loaders pass over such things in silence."""
    if not (mapped := loaded.mapped_files()):
        return ""
    for variable in ("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "OPENCL_LAYERS", "LD_PRELOAD"):
        for entry in filter(None, profile_env.get(variable, "").split(os.pathsep)):
            in_use = mapped
            if variable == "OCL_ICD_VENDORS" and connection:
                library = loader.driver_library(connection.plan.device.platform)
                in_use = [library] if library else mapped
            if not any(_is_among(name, in_use) for name in _libraries_of(entry)):
                there = Path(entry).exists() or (loaded.ICD_FOLDER / entry).exists()
                return f"{variable} names {entry}, which {'did not load' if there else 'does not exist'}"
    return _gl_not_in_use(profile_env, connection.calls, mapped) if connection else ""


def _gl_not_in_use(profile_env: Mapping[str, str], calls: Calls, mapped: list[Path]) -> str:
    renderer = calls.gl.info["GL_RENDERER"]
    gallium = profile_env.get("GALLIUM_DRIVER", "")
    if gallium in _NAMED_IN_RENDERER and gallium not in renderer:
        return f"GALLIUM_DRIVER names {gallium}, but GL runs on {renderer}"
    vendor = profile_env.get("__GLX_VENDOR_LIBRARY_NAME")
    on_glx = calls.binding is not None and calls.binding.api == "glx"
    if vendor and on_glx and not _is_among(f"libGLX_{vendor}.so", mapped):
        return f"__GLX_VENDOR_LIBRARY_NAME names {vendor}, but GL runs on {renderer}"
    return ""


def unused_folders(folders: Sequence[str]) -> str:
    """Why a profile's library path is of no use, if it is of none."""
    if folders and loaded.mapped_files() and not _supplied_by(folders):
        return f"nothing was loaded from the library path {', '.join(folders)}"
    return ""


def folders_with_no_driver(folders: Sequence[str]) -> list[str]:
    """A warning, since a profile may mean to change only a library that a driver needs."""
    supplied = _supplied_by(folders)
    if not supplied or any(_DRIVER.match(library.name) for library in supplied):
        return []
    names = ", ".join(library.name for library in supplied[:3])
    return [f"{', '.join(folders)} supplied no GL or OpenCL driver, only libraries such as {names}."]


def _supplied_by(folders: Sequence[str]) -> list[Path]:
    """The libraries in this process that lie in these folders, or that a link there points to."""
    offered = {file.resolve() for folder in folders for file in Path(folder).glob("*.so*")}
    return [file for file in loaded.mapped_files() if file in offered]


def _libraries_of(entry: str) -> list[str]:
    """An entry is a library, an .icd file that names one, or a folder of those."""
    path = Path(entry) if Path(entry).exists() else loaded.ICD_FOLDER / entry
    if path.is_dir() or (path.suffix == ".icd" and path.exists()):
        icds = path.glob("*.icd") if path.is_dir() else [path]
        return [os.fsdecode(icd.read_bytes()).strip() for icd in icds]
    return [entry]


def _is_among(library: str, files: list[Path]) -> bool:
    if os.sep in library:
        return Path(library).resolve() in files
    return any(file.name.partition(".so")[0] == library.partition(".so")[0] for file in files)
