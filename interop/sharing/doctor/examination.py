"""What drivers this machine has, what works, and how to mend what does not. No driver is loaded here."""

from __future__ import annotations

import concurrent.futures
import contextlib
import platform
import sys
import time

import interop
from interop.errors import MachineError
from interop.sharing.doctor import listing, messages
from interop.sharing.doctor.facts import DisplayFacts, EncoderFacts, Facts, TransportFacts
from interop.sharing.doctor.messages import Trial
from interop.sharing.doctor.survey import Survey, survey
from interop.system import children, hardware
from interop.system.drivers import caches, fixes, loaded, settings
from interop.video import ffmpeg
from interop.video.settings import ENCODERS, VideoSettings

_THREADS = 16  # each only waits for a child process
_ENCODER_PLATFORMS = {"h264_videotoolbox": "darwin", "h264_vaapi": "linux"}
_PATIENCE_SECONDS = 3  # about what a healthy driver needs to answer
_RAISE_BUDGET = "If the machine is busy or slow, raise --budget."
_FIXES = {
    "gl-sharing": "It needs a GPU driver that has it, with GL on the same GPU. The next transport is used instead.",
    "external-memory": "It needs Linux, with NVIDIA's OpenCL, GL and Vulkan drivers on one GPU, and libvulkan1.",
    "mapped": "It needs a CPU device (--device cpu), and GL 4.4 or GL_ARB_buffer_storage.",
    "copy": "It needs only a working OpenCL and GL: see the findings.",
}


def examine(device: str | None, display: str, budget_seconds: float) -> Facts:
    """Ask everything at once. What has not answered when the budget ends has hung, or is not determined."""
    deadline = time.monotonic() + budget_seconds
    kinds = ("hidden", "virtual", "egl") if sys.platform == "linux" else ("hidden",)
    names = [name for name in ENCODERS if _ENCODER_PLATFORMS.get(name, sys.platform) == sys.platform]
    with concurrent.futures.ThreadPoolExecutor(_THREADS) as pool, contextlib.ExitStack() as ending:
        ending.callback(children.stop_all)
        describing = [pool.submit(_describe_display, kind, deadline) for kind in kinds]
        encoding = [pool.submit(_try_encoder, name, budget_seconds) for name in names]
        surveying = pool.submit(_survey_best_working, device, display, deadline)
        opencl = listing.list_devices(pool, deadline, min(_PATIENCE_SECONDS, budget_seconds / 3))
        pool.shutdown()  # waits for the answers, before any child is stopped
    found, passed_over = surveying.result()
    encoders = [future.result() for future in encoding]
    displays, libraries = [], set(opencl.libraries)
    for future in describing:
        facts, its_libraries = future.result()
        displays.append(facts)
        libraries.update(its_libraries)

    findings = _findings(opencl, found, passed_over)
    unanswered = [
        *opencl.unanswered,
        *(f"the display {facts.kind}" for facts in displays if not facts.determined),
        *(encoder.name for encoder in encoders if not encoder.determined),
        *(trial.name for trial in found.trials.values() if not trial.determined),
    ]
    if unanswered:
        findings.append(f"Not determined in {budget_seconds:g} s: {', '.join(unanswered)}. {_RAISE_BUDGET}")
    return Facts(
        interop=interop.__version__,
        system=f"{platform.platform()}, Python {platform.python_version()}",
        packages=loaded.package_versions(),
        gpus=[f"{gpu.vendor} {gpu.pci}".strip() for gpu in hardware.installed_gpus()],
        devices=opencl.devices,
        displays=displays,
        libraries=sorted(libraries),
        variables=settings.readable(loaded.variables()),
        encoders=encoders,
        **found.facts,
        transports=[_describe_transport(trial) for trial in found.trials.values()],
        findings=findings,
        determined=not unanswered,
    )


def _describe_display(kind: str, deadline: float) -> tuple[DisplayFacts, list[str]]:
    """Return what a display is, and the libraries that it loads."""
    answer = messages.ask(messages.DescribeDisplay(kind), deadline)
    if described := answer.last(messages.DescribedDisplay):
        return described.facts, described.libraries
    failure = messages.failure_of(answer, "GL")
    reason = _reason(failure.detail, failure.determined)
    return DisplayFacts(kind=kind, works=False, determined=failure.determined, reason=reason), []


def _reason(text: str, determined: bool) -> str:
    line = " ".join(text.split())
    return line if determined else f"not determined: {line}"


def _try_encoder(name: str, limit_seconds: float) -> EncoderFacts:
    try:
        failure = ffmpeg.try_encoder(VideoSettings((256, 256), 30, encoder=name), limit_seconds)
    except MachineError as error:
        failure = ffmpeg.Failure(str(error))
    if not failure:
        return EncoderFacts(name=name, works=True, determined=True, reason="", fix="")
    fix = f"If this machine has the hardware, {ffmpeg.OTHER_FFMPEG}." if failure.determined else ""
    reason = _reason(failure.reason, failure.determined)
    return EncoderFacts(name=name, works=False, determined=failure.determined, reason=reason, fix=fix)


def _survey_best_working(device: str | None, display: str, deadline: float) -> tuple[Survey, list[str]]:
    """Like `run`, go on to the next device when one cannot run a kernel. Each such device is a finding."""
    passed_over: list[str] = []
    while True:
        found = survey(device, display, deadline - time.monotonic(), passed_over=len(passed_over))
        copy = found.trials["copy"]
        if found.failure or not found.device or copy.works or not copy.determined:
            return found, passed_over
        passed_over.append(f"{found.device.name} does not run a test kernel correctly: {copy.buffers}.")
        if len(passed_over) == found.device.candidates or deadline - time.monotonic() < _PATIENCE_SECONDS:
            return found, passed_over


def _findings(opencl: listing.Listing, found: Survey, passed_over: list[str]) -> list[str]:
    findings = list(passed_over)  # first, since a broken device is the cause of what is found on the next one
    if found.display:
        findings += found.display.findings
    if unwritable := caches.replace_unwritable_cache():
        findings.append(unwritable)
    findings += opencl.findings
    if opencl.loader_answered and found.failure and found.trials["copy"].determined:
        findings.append(_reason(found.failure.detail, determined=True))

    # With no device or no GL there is no bridge to diagnose, yet the missing GPU driver is the news.
    gpu = hardware.likeliest(hardware.installed_gpus())
    if gpu and not opencl.unanswered and all(device.type == "cpu" for device in opencl.devices):
        missing = fixes.missing_opencl(gpu)
        if missing not in findings:
            findings.append(missing)

    sharing = found.trials["gl-sharing"]
    if sharing.claimed and not sharing.works and sharing.determined:
        findings.append(f"cl_khr_gl_sharing is advertised but broken: {sharing.buffers}.")
    if sharing.works and not sharing.claimed:
        findings.append(
            "cl_khr_gl_sharing works but is not advertised. interop uses it; programs that ask first will not."
        )
    return findings


def _describe_transport(trial: Trial) -> TransportFacts:
    fix = _FIXES[trial.name] if trial.determined else _RAISE_BUDGET
    return TransportFacts(
        name=trial.name,
        works=trial.works,
        textures=not trial.textures,
        determined=trial.determined,
        reason=_reason(trial.reason, trial.determined),
        fix="" if trial.works else fix,
        display=trial.display,
    )
