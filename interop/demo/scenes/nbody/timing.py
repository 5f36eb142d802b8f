"""How nbody spreads simulated time over frames, and how it puts that time in words."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

from interop.demo.gravity.model import Model
from interop.demo.scenes.contract import SceneTime
from interop.system.tables import units

_MAX_STEPS_PER_FRAME = 10_000  # at a dt that was given
_COARSEST = 5  # times the default step, for one that follows from steps_per_frame
_ROUNDING = 1e-6
_TIME_UNITS = ("Gyr", "Myr", "years", "days", "hours", "s")
_CLIP_SECONDS = 10


@dataclass(frozen=True)
class FrameSteps:
    """The steps that one frame takes."""

    fps: float
    dt: float
    count: int
    is_slowed: bool = False  # against the model's pace, and not at the user's wish

    @property
    def time_per_frame(self) -> float:
        return self.dt * self.count


def choose_steps(
    fps: float, model: Model, longest_dt: float, dt: float | None, steps_per_frame: int | None
) -> FrameSteps:
    """Return steps with which a second of video covers the same simulated time at any frame rate.

    That is less than the model's own pace where it would take too many steps, or too long ones.
    """
    frame_time = model.time_per_second / fps
    if dt and steps_per_frame:
        return FrameSteps(fps, dt, steps_per_frame)
    if dt:
        wanted = frame_time / dt
        count = max(round(min(wanted, _MAX_STEPS_PER_FRAME)), 1)
        return FrameSteps(fps, dt, count, is_slowed=wanted > _MAX_STEPS_PER_FRAME)
    if steps_per_frame and frame_time / steps_per_frame > _COARSEST * longest_dt:
        return FrameSteps(fps, longest_dt, steps_per_frame, is_slowed=True)
    if steps_per_frame:
        return FrameSteps(fps, frame_time / steps_per_frame, steps_per_frame)
    affordable = longest_dt * _most_steps_per_second(len(model.bodies)) / fps
    is_slowed = frame_time > affordable * (1 + _ROUNDING)
    if is_slowed:
        frame_time = affordable
    steps = max(math.ceil(frame_time / longest_dt - _ROUNDING), 1)
    return FrameSteps(fps, frame_time / steps, steps, is_slowed)


def _most_steps_per_second(bodies: int) -> float:
    """Return the limit for a second of video. It ignores the device, so that one command gives one video."""
    return min(max(3e6 / bodies, 1200), 30_000)


def seconds_left(model: Model, steps: FrameSteps) -> float | None:
    """Return the video's length until the action is over, or None if that has no end or is over already."""
    if model.seconds is None:
        return None
    time_left = model.seconds * model.time_per_second - model.time
    frames = math.ceil(time_left / steps.time_per_frame * (1 - _ROUNDING) - _ROUNDING)
    return frames / steps.fps if frames > 0 else None


def notes(model: Model, steps: FrameSteps, pace: float) -> list[str]:
    """Return notes on how this clip differs from the usual one."""
    found = []
    if steps.is_slowed:
        time_per_second = steps.time_per_frame * steps.fps
        why = f"a frame has {steps.count:,} steps of {steps.dt:.3g}"
        if model.longest_dt / 2 < steps.dt <= model.longest_dt * (1 + _ROUNDING):
            why = f"this system needs steps of {steps.dt:.3g}"
        found.append(
            f"The clip is slowed {model.time_per_second / time_per_second:.3g} times, to {time_per_second * pace:.3g} "
            f"units of time a second, since {why}. More --steps-per-frame would speed it up."
        )
    seconds = seconds_left(model, steps)
    if model.seconds and not seconds:
        found.append("This snapshot is past the end of the action, so the run has no length of its own.")
    elif model.seconds and seconds and not math.isclose(seconds, model.seconds, rel_tol=0.01):
        what = "What remains of the action" if model.time else "At this step, the action"
        found.append(f"{what} takes {seconds / pace:,.1f} s of video.")
    return found


def scene_time(model: Model, time: float, time_per_frame: float) -> SceneTime:
    """Return the time. Its text's unit and digits follow from the pace alone, so that a caption does not jump."""
    name, scale = _time_unit(model.time_unit_seconds, _CLIP_SECONDS * model.time_per_second)
    step = time_per_frame * scale
    spec = f",.{max(math.ceil(-math.log10(step)), 0)}f" if 1e-9 < step < 1e9 else ".3e"
    return SceneTime(time, time_per_frame, f"{time * scale:{spec}} {name}".strip(), time * scale)


@functools.cache
def _time_unit(model_unit_seconds: float | None, clip_time: float) -> tuple[str, float]:
    """Return the model's own unit if it has a name, or else one that suits the clip, and the factor to it."""
    if not model_unit_seconds:
        return "", 1
    sizes = {name: unit.si for name in _TIME_UNITS if (unit := units.parse(name))}
    for name, seconds in sizes.items():
        if math.isclose(seconds, model_unit_seconds, rel_tol=1e-3):
            return name, 1
    name = next((name for name, seconds in sizes.items() if seconds <= clip_time * model_unit_seconds), "s")
    return name, model_unit_seconds / sizes[name]
