"""The drivers that a program has really loaded, and whether they are those that its profile names."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from pathlib import Path

import msgspec

import interop
from interop.gate.drivers import in_use
from interop.gate.results import variables
from interop.gate.results.privacy import scrubbed
from interop.gate.results.run import Environment, Measurement
from interop.gate.targets.driver import DriverError
from interop.gate.targets.program import messages, screens
from interop.gate.targets.program.process import Process
from interop.sharing.checks import Status
from interop.system import hardware
from interop.system.drivers import caches, loaded

_NO_GL = messages.Gl(0, "", "", "", "", "", "")
_NO_CL = messages.Cl(0, "", "", "", "", "", "", False, "", "")


def _drivers_of(process: Process) -> tuple[messages.Gl, messages.Cl, list[Path]]:
    """Return the GL context that was used last, the first GPU among the OpenCL devices, and the mapped files.

    Those of a wrapper do not count.
    """
    notes = process.notes()
    pids = {process.latest.pid} if process.latest else set()
    if not process.latest or not process.has_mark(
        "swap"
    ):  # all that have worked make up a program with no frames
        workers = messages.Steps if process.latest else messages.Exited
        pids |= {note.pid for note in notes if isinstance(note, workers)}
    notes = [note for note in notes if note.pid in pids]
    contexts = [note for note in notes if isinstance(note, messages.Gl)]
    devices = [note for note in notes if isinstance(note, messages.Cl)]
    maps = "\n".join(note.maps for note in notes if isinstance(note, messages.Gl | messages.Cl))
    device = max(devices, key=lambda note: note.is_gpu, default=_NO_CL)
    return contexts[-1] if contexts else _NO_GL, device, loaded.files_in_maps(maps)


def describe(process: Process) -> Environment:
    gl, cl, mapped = _drivers_of(process)
    cl_gpu = (hardware.vendor_in(f"{cl.vendor} {cl.device}") or "GPU") if cl.is_gpu else ""
    gl_gpu = ""
    if gl.renderer and not hardware.is_software_renderer(gl.renderer):
        gl_gpu = hardware.vendor_in(f"{gl.vendor} {gl.renderer}") or "GPU"
    transport = ""
    if gl.renderer and cl.device:
        transport = "gl-sharing" if process.counts().acquires else "copy"
    environment = Environment(
        program=process.program.name,
        cl_device=cl.device.strip(),
        cl_platform=cl.platform,
        cl_driver=cl.driver,
        cl_version=" ".join(cl.version.split()),
        cl_library=cl.library and str(Path(cl.library).resolve()),
        cl_gpu=cl_gpu,
        cl_gpus=[cl_gpu] if cl_gpu else [],
        cl_extensions=sorted(cl.extensions.split()),
        gl_renderer=gl.renderer,
        gl_version=gl.version,
        gl_gpu=gl_gpu,
        gl_extensions=sorted(gl.extensions.split()),
        display=screens.kind(process.program.display),
        transport=transport,
        libraries=[str(path) for path in loaded.drivers_among(mapped)],
        other_libraries=loaded.other_libraries(mapped),
        variables=variables.published(
            {**process.driver.profile.env, **caches.as_given(loaded.variables(process.variables))}
        ),
        variables_version=variables.VERSION,
        software={"system": platform.platform(), "interop": interop.__version__},
    )
    return msgspec.convert(scrubbed(msgspec.to_builtins(environment)), Environment)


def require_profile(process: Process) -> Sequence[str]:
    """Raise an error unless the profile's drivers ran, for each API that the program uses. Return any warnings."""
    profile, (gl, cl, mapped) = process.driver.profile, _drivers_of(process)
    reasons = [
        in_use.unused_preload(profile.env, mapped),
        in_use.unused_folders(profile.library_folders, mapped),
    ]
    if cl.device:
        reasons.append(in_use.unused_opencl(profile.env, mapped, Path(cl.library).resolve()))
    if gl.renderer:
        reasons.append(in_use.unused_gl(profile.env, mapped, gl.renderer, gl.binding == "glx"))
    if profile.record:
        reasons.append(
            profile.record.damage() or profile.record.stray_library([str(file) for file in mapped])
        )
    if reason := next(filter(None, reasons), ""):
        raise DriverError(
            process.driver, Status.NOT_LOADED, f"{reason} in the program {process.program.name}"
        )
    warnings = in_use.folders_with_no_driver(profile.library_folders, mapped)
    if hardware.is_software_renderer(gl.renderer) and hardware.installed_gpus():
        warnings.append(f"{process.program.name} draws in software ({gl.renderer}), though there is a GPU.")
    return warnings


def require_same(process: Process, inspected: Measurement) -> None:
    """Raise an error unless a timed process ran on the drivers of the inspected one, and shared as it did."""
    assert inspected.environment
    now = describe(process)
    for name in ("gl_renderer", "cl_device", "transport"):
        old, new = getattr(inspected.environment, name), getattr(now, name)
        if old != new:
            raise process.failure(
                Status.ERROR, f"changed its {name} from {old!r} to {new!r} between two runs"
            )
