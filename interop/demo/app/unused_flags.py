"""Warnings for the flags of `run` that have no effect on this run."""

from __future__ import annotations

from interop.demo.app.job import Job
from interop.demo.scenes import parameters
from interop.demo.scenes.contract import Extras
from interop.video.settings import format_of

_ENCODERS_WITHOUT_PRESETS = ("h264_vaapi", "h264_videotoolbox")


def warnings(job: Job, extras: Extras, in_window: bool) -> list[str]:
    reasons = _of_the_run(job, in_window) | _of_the_scene(job, extras)
    return [f"--{name.replace('_', '-')} has no effect: {reason}." for name, reason in reasons.items()]


def _of_the_run(job: Job, in_window: bool) -> dict[str, str]:
    reasons = {}
    if not (job.record or in_window):  # in a window, V records
        video = {"crf": job.crf, "encoder": job.encoder, "encoder_preset": job.encoder_preset}
        reasons = {name: "there is no --record" for name, value in video.items() if value is not None}
    elif job.record and (kind := format_of(job.record)) != "mp4":
        video = {"encoder_preset": job.encoder_preset, "crf": None if kind == "webm" else job.crf}
        reasons = {
            name: f"{kind.upper()} has no such setting" for name, value in video.items() if value is not None
        }
    elif job.encoder_preset and job.encoder in _ENCODERS_WITHOUT_PRESETS:
        reasons["encoder_preset"] = f"{job.encoder} has no presets"
    if job.uncapped and not in_window:
        reasons["uncapped"] = "with no window, a run always goes as fast as it can"
    if job.overlay and not (in_window or job.record or job.screenshot):
        reasons["overlay"] = "there is no window, video or still to show it in"
    if not job.serve:
        reasons |= {
            name: "there is no --serve" for name in ("host", "port") if getattr(job, name) is not None
        }
    if job.config and job.driver is None:
        reasons["config"] = "no --driver chooses one of its profiles"
    return reasons


def _of_the_scene(job: Job, extras: Extras) -> dict[str, str]:
    choice, unused = job.choice, dict(extras.unused)
    if "seed" not in parameters.kinds(choice.kind.Parameters):
        unused["seed"] = f"{choice.name} takes no seed"
    directing = {
        "camera": job.camera or job.keyframes,
        "view": job.direction.view,
        "pace": job.direction.pace,
    }
    given = choice.given | {name for name, value in directing.items() if value}
    return {name: reason for name, reason in unused.items() if name in given}
