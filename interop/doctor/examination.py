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
from interop.doctor.survey import Survey, Trial, survey
from interop.drivers import caches, fixes, loaded
from interop.errors import MachineError
from interop.system import children, hangs, hardware
from interop.video import ffmpeg
from interop.video.settings import ENCODERS, VideoSettings

_PROBE = "interop.doctor.worker"
_ENCODER_PLATFORMS = {"h264_videotoolbox": "darwin", "h264_vaapi": "linux"}
_PATIENCE_SECONDS = 3  # after this, a listing of OpenCL is suspected of hanging
_RAISE_BUDGET = "If the machine is busy or slow, raise --budget."
_FIXES = {
    "gl-sharing": "It needs a GPU driver that has it, with GL on the same GPU. The next transport is used instead.",
    "external-memory": "It needs Linux, with NVIDIA's OpenCL, GL and Vulkan drivers on one GPU, and libvulkan1.",
    "mapped": "It needs a CPU device (--device cpu), and GL 4.4 or GL_ARB_buffer_storage.",
    "copy": "It needs only a working OpenCL and GL: see the findings.",
}


def examine(device: str | None, display: str, budget_seconds: float) -> dict[str, Any]:
    """Everything is asked at once, and what has not answered when the budget ends has hung, or is not determined."""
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

    findings = [*found.findings, *passed_over, *filter(None, [caches.replace_unwritable_cache()])]
    is_listed = "error" not in opencl
    unanswered = []
    if not is_listed:
        listings = _results(apart)
        findings += _listing_findings(opencl, listings)
        if not opencl["determined"]:
            unanswered.append("OpenCL's devices")
        unanswered += [f"the OpenCL driver of {each['icd']}" for each in listings if not each["determined"]]
        opencl = _merged(listings)
    elif found.failure and found.trials[-1].determined:
        findings.append(" ".join(found.failure.split()))
    if not unanswered:
        findings += _unlisted_drivers(opencl, findings)
    findings += _sharing_findings(found)

    unanswered += [f"the display {each['kind']}" for each in _results(displays) if not each["determined"]]
    unanswered += [each["name"] for each in _results(encoded) if not each["determined"]]
    unanswered += [trial.name for trial in found.trials if not trial.determined]
    if unanswered:
        findings.append(f"Not determined in {budget_seconds:g} s: {', '.join(unanswered)}. {_RAISE_BUDGET}")
    libraries = {path for part in (opencl, *_results(displays)) for path in part.pop("libraries", [])}
    return {
        "interop": interop.__version__,
        "system": f"{platform.platform()}, Python {platform.python_version()}",
        "packages": loaded.package_versions(),
        "gpus": [f"{gpu.vendor} {gpu.pci}".strip() for gpu in hardware.installed_gpus()],
        "devices": opencl["devices"],
        "displays": _results(displays),
        "libraries": sorted(libraries),
        "variables": loaded.variables(),
        "encoders": _results(encoded),
        "cl_device": found.device and found.device["name"],
        "gl_renderer": found.renderer,
        "display": found.display,
        "transports": [_describe_transport(trial) for trial in found.trials],
        "findings": findings,
        "determined": not unanswered,
    }


def _results(futures: list[concurrent.futures.Future[dict[str, Any]]]) -> list[dict[str, Any]]:
    return [future.result() for future in futures]


def _list_opencl(deadline: float, icd: Path | None = None) -> dict[str, Any]:
    env = {"OCL_ICD_VENDORS": str(icd)} if icd else {}
    answer = hangs.ask(_PROBE, {"topic": "opencl"}, dict[str, Any], deadline - time.monotonic(), env)
    found = {key: value for reply in answer.replies for key, value in reply.items()}
    if "devices" in found:
        return {**found, "determined": True}
    return {"error": found.get("error", answer.how), "icd": icd, "determined": answer.determined}


def _icd_files() -> list[Path]:
    if fixes.system() != "linux":  # Windows lists its drivers in the registry, and macOS has only its own
        return []
    chosen = Path(os.environ.get("OCL_ICD_VENDORS") or loaded.ICD_FOLDER)
    if not chosen.is_dir():
        return [chosen]
    pyopencl = importlib.util.find_spec("pyopencl")
    bundled = Path(pyopencl.origin).parent.glob(".libs/libpocl*.so") if pyopencl and pyopencl.origin else ()
    return [*sorted(chosen.glob("*.icd")), *bundled]


def _merged(listings: list[dict[str, Any]]) -> dict[str, Any]:
    """One bad driver takes the loader down for all, so each was asked alone."""
    merged = {
        key: [item for each in listings for item in each.get(key, [])] for key in ("devices", "libraries")
    }
    for device in merged["devices"]:
        device["index"] = None
    return merged


def _listing_findings(together: dict[str, Any], listings: list[dict[str, Any]]) -> list[str]:
    culprits = [
        f"The OpenCL driver of {each['icd']} {each['error']}. Remove or reinstall it, or point OCL_ICD_VENDORS "
        "at another driver's .icd file."
        for each in listings
        if "error" in each and each["determined"]
    ]
    if not culprits and together["determined"]:
        return [f"Listing OpenCL's devices {together['error']}."]
    return culprits


def _describe_display(kind: str, deadline: float) -> dict[str, Any]:
    answer = hangs.ask(
        _PROBE, {"topic": "display", "kind": kind}, dict[str, Any], deadline - time.monotonic()
    )
    found = {key: value for reply in answer.replies for key, value in reply.items()}
    if "gl" in found:
        facts = {**found["gl"], "libraries": found["libraries"]}
        return {"kind": kind, "works": True, "determined": True, "reason": "", **facts}
    determined = answer.determined or "error" in found
    return {"kind": kind, "works": False, **_why_not(found.get("error", f"GL {answer.how}"), determined)}


def _why_not(reason: str, determined: bool) -> dict[str, Any]:
    reason = " ".join(reason.split())
    return {"determined": determined, "reason": reason if determined else f"not determined: {reason}"}


def _try_encoder(name: str, limit_seconds: float) -> dict[str, Any]:
    try:
        reason = ffmpeg.encoder_failure(VideoSettings((256, 256), 30, encoder=name), limit_seconds)
    except MachineError as error:
        reason = str(error)
    determined = reason != ffmpeg.NO_ANSWER
    fix = f"If this machine has the hardware, {ffmpeg.OTHER_FFMPEG}." if reason and determined else ""
    return {"name": name, "works": not reason, **_why_not(reason, determined), "fix": fix}


def _survey_best_working(device: str | None, display: str, deadline: float) -> tuple[Survey, list[str]]:
    """Like `run`, go on to the next device when one cannot run a kernel."""
    passed_over: list[str] = []
    while True:
        found = survey(device, display, deadline - time.monotonic(), passed_over=len(passed_over))
        copy = found.trials[-1]
        if found.failure or not found.device or copy.works or not copy.determined:
            return found, passed_over
        passed_over.append(f"{found.device['name']} does not run a test kernel rightly: {copy.buffers}.")
        if len(passed_over) == found.device["candidates"] or deadline - time.monotonic() < _PATIENCE_SECONDS:
            return found, passed_over


def _unlisted_drivers(opencl: dict[str, Any], findings: list[str]) -> list[str]:
    """With no device or no GL there is no bridge to diagnose, yet the missing GPU driver is the news."""
    gpu = hardware.likeliest(hardware.installed_gpus())
    if not gpu or any(device["type"] == "gpu" for device in opencl["devices"]):
        return []
    return [finding] if (finding := fixes.missing_opencl(gpu)) not in findings else []


def _sharing_findings(found: Survey) -> list[str]:
    sharing = found.trials[0]
    if sharing.claimed and not sharing.works and sharing.determined:
        return [f"cl_khr_gl_sharing is advertised but broken: {sharing.buffers}."]
    if sharing.works and not sharing.claimed:
        return [
            "cl_khr_gl_sharing works but is not advertised. interop uses it; programs that ask first will not."
        ]
    return []


def _describe_transport(trial: Trial) -> dict[str, Any]:
    fix = _FIXES[trial.name] if trial.determined else _RAISE_BUDGET
    return {
        "name": trial.name,
        "works": trial.works,
        "textures": not trial.textures,
        **_why_not(trial.buffers or trial.textures, trial.determined),
        "fix": "" if trial.works else fix,
        "display": trial.display,
    }
