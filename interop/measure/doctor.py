"""What drivers this machine has, what works, and how to mend what does not. No driver is loaded here."""

from __future__ import annotations

import concurrent.futures
import contextlib
import importlib.util
import os
import platform
import sys
import time
from pathlib import Path
from typing import Any

import interop
from interop import children, drivers, hardware, workers
from interop.errors import MachineError
from interop.measure.survey import Survey, Trial, survey
from interop.video import ffmpeg
from interop.video.settings import ENCODERS, VideoSettings

_PROBE = "interop.measure.probe"
_ENCODER_PLATFORMS = {"h264_videotoolbox": "darwin", "h264_vaapi": "linux"}
_PATIENCE_SECONDS = 3  # after this, a listing of OpenCL is suspected of hanging
_FIXES = {
    "gl-sharing": "It needs a GPU driver that has it, with GL on the same GPU. The next transport is used instead.",
    "external-memory": "It needs NVIDIA's OpenCL, GL and Vulkan drivers on one GPU, and libvulkan1.",
    "mapped": "It needs a CPU device (--device cpu), and GL 4.4 or GL_ARB_buffer_storage.",
    "copy": "It needs only a working OpenCL and GL: see the findings.",
}


def examine(device: str | None, display: str, budget_seconds: float) -> dict[str, Any]:
    """Everything is asked at once, and what has not answered when the budget ends is reported as hung."""
    deadline = time.monotonic() + budget_seconds
    kinds = ("hidden", "virtual", "egl") if sys.platform == "linux" else ("hidden",)
    encoders = [name for name in ENCODERS if _ENCODER_PLATFORMS.get(name, sys.platform) == sys.platform]
    with concurrent.futures.ThreadPoolExecutor(16) as pool, contextlib.ExitStack() as ending:
        ending.callback(children.stop_all)
        listing = pool.submit(_list_opencl, deadline)
        displays = [pool.submit(_describe_display, kind, deadline) for kind in kinds]
        encoded = [pool.submit(_try_encoder, name, budget_seconds) for name in encoders]
        surveyed = pool.submit(_survey_best_working, device, display, deadline)
        apart = []
        if (
            not concurrent.futures.wait([listing], min(_PATIENCE_SECONDS, budget_seconds / 3)).done
            or "error" in listing.result()
        ):
            apart = [pool.submit(_list_opencl, deadline, icd) for icd in _icd_files()]
        pool.shutdown()
    opencl, (found, passed_over) = listing.result(), surveyed.result()

    findings = [*found.findings, *passed_over, *filter(None, [drivers.replace_unwritable_cache()])]
    if "error" in opencl:
        opencl, culprits = _from_single_drivers([each.result() for each in apart])
        findings += culprits or [f"Listing OpenCL's devices {listing.result()['error']}."]
    elif found.failure:
        findings.append(" ".join(found.failure.split()))
    findings += _unlisted_drivers(opencl, findings) + _sharing_findings(found)
    libraries = {
        path for part in (opencl, *(each.result() for each in displays)) for path in part.pop("libraries", [])
    }
    return {
        "interop": interop.__version__,
        "system": f"{platform.platform()}, Python {platform.python_version()}",
        "packages": drivers.package_versions(),
        "gpus": [f"{gpu.vendor} {gpu.pci}".strip() for gpu in hardware.installed_gpus()],
        "devices": opencl["devices"],
        "displays": [each.result() for each in displays],
        "libraries": sorted(libraries),
        "variables": drivers.variables(),
        "encoders": [each.result() for each in encoded],
        "cl_device": found.device and found.device["name"],
        "gl_renderer": found.renderer,
        "display": found.display,
        "transports": [_describe_transport(trial) for trial in found.trials],
        "findings": findings,
    }


def _list_opencl(deadline: float, icd: Path | None = None) -> dict[str, Any]:
    env = {"OCL_ICD_VENDORS": str(icd)} if icd else {}
    found, ended = workers.ask(_PROBE, {"topic": "opencl"}, deadline - time.monotonic(), env)
    return found if "devices" in found else {"error": found.get("error", ended.how), "icd": icd}


def _icd_files() -> list[Path]:
    chosen = Path(os.environ.get("OCL_ICD_VENDORS") or drivers.ICD_FOLDER)
    if not chosen.is_dir():
        return [chosen]
    pyopencl = importlib.util.find_spec("pyopencl")
    bundled = Path(pyopencl.origin).parent.glob(".libs/libpocl*.so") if pyopencl and pyopencl.origin else ()
    return [*sorted(chosen.glob("*.icd")), *bundled]


def _from_single_drivers(listings: list[dict[str, Any]]) -> tuple[dict[str, Any], list[str]]:
    """One bad driver takes the loader down for all, so each was asked alone."""
    merged = {
        key: [item for each in listings for item in each.get(key, [])] for key in ("devices", "libraries")
    }
    for device in merged["devices"]:
        device["index"] = None
    culprits = [
        f"The OpenCL driver of {each['icd']} {each['error']}. Remove or reinstall it, or point OCL_ICD_VENDORS "
        "at another driver's .icd file."
        for each in listings
        if "error" in each
    ]
    return merged, culprits


def _describe_display(kind: str, deadline: float) -> dict[str, Any]:
    found, ended = workers.ask(_PROBE, {"topic": "display", "kind": kind}, deadline - time.monotonic())
    if "gl" not in found:
        return {"kind": kind, "works": False, "reason": found.get("error", f"GL {ended.how}")}
    return {"kind": kind, "works": True, "reason": "", **found["gl"], "libraries": found["libraries"]}


def _try_encoder(name: str, limit_seconds: float) -> dict[str, Any]:
    try:
        reason = ffmpeg.encoder_failure(VideoSettings((256, 256), 30, encoder=name), limit_seconds)
    except MachineError as error:
        reason = str(error)
    return {"name": name, "works": not reason, "reason": reason}


def _survey_best_working(device: str | None, display: str, deadline: float) -> tuple[Survey, list[str]]:
    """Like `run`, go on to the next device when one cannot run a kernel."""
    passed_over: list[str] = []
    while True:
        found = survey(device, display, deadline - time.monotonic(), passed_over=len(passed_over))
        copy = found.trials[-1]
        if found.failure or not found.device or copy.works:
            return found, passed_over
        passed_over.append(f"{found.device['name']} does not run a test kernel rightly: {copy.buffers}.")
        if len(passed_over) == found.device["candidates"] or deadline - time.monotonic() < _PATIENCE_SECONDS:
            return found, passed_over


def _unlisted_drivers(opencl: dict[str, Any], findings: list[str]) -> list[str]:
    """With no device or no GL there is no bridge to diagnose, yet the missing GPU driver is the news."""
    gpu = hardware.likeliest(hardware.installed_gpus())
    if not gpu or any(device["type"] == "gpu" for device in opencl["devices"]):
        return []
    return [finding] if (finding := drivers.missing_opencl(gpu)) not in findings else []


def _sharing_findings(found: Survey) -> list[str]:
    sharing = found.trials[0]
    if sharing.claimed and not sharing.works:
        return [f"cl_khr_gl_sharing is advertised but broken: {sharing.buffers}."]
    if sharing.works and not sharing.claimed:
        return [
            "cl_khr_gl_sharing works but is not advertised. interop uses it; programs that ask first will not."
        ]
    return []


def _describe_transport(trial: Trial) -> dict[str, Any]:
    fix = "If the machine is only slow, raise --budget." if trial.status == "timeout" else _FIXES[trial.name]
    return {
        "name": trial.name,
        "works": trial.works,
        "textures": not trial.textures,
        "reason": " ".join((trial.buffers or trial.textures).split()),
        "fix": "" if trial.works else fix,
        "display": trial.display,
    }
