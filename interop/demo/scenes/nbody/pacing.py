"""How `nbody` spreads simulated time over frames."""

from __future__ import annotations

import math
from dataclasses import dataclass

from interop.demo.gravity.model import Model

_MOST_STEPS_A_FRAME = 10_000  # at a dt that was given
_COARSEST = 5  # times the default step, for one that follows from steps_per_frame
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Pace:
    fps: float
    dt: float
    steps_per_frame: int
    is_slowed: bool = False  # against the model's pace, and not at the user's wish

    @property
    def time_per_frame(self) -> float:
        return self.dt * self.steps_per_frame


def pace_at(
    fps: float, model: Model, longest_dt: float, dt: float | None, steps_per_frame: int | None
) -> Pace:
    """Whatever the frame rate, a second of video covers the same simulated time.

    That is less than the model's own pace where it would take too many steps, or too long ones.
    """
    frame_time = model.time_per_second / fps
    if dt and steps_per_frame:
        return Pace(fps, dt, steps_per_frame)
    if dt:
        wanted = frame_time / dt
        return Pace(fps, dt, max(round(min(wanted, _MOST_STEPS_A_FRAME)), 1), wanted > _MOST_STEPS_A_FRAME)
    if steps_per_frame and frame_time / steps_per_frame > _COARSEST * longest_dt:
        return Pace(fps, longest_dt, steps_per_frame, is_slowed=True)
    if steps_per_frame:
        return Pace(fps, frame_time / steps_per_frame, steps_per_frame)
    affordable = longest_dt * _most_steps_a_second(len(model.bodies)) / fps
    is_slowed = frame_time > affordable * (1 + _ROUNDING)
    if is_slowed:
        frame_time = affordable
    steps = max(math.ceil(frame_time / longest_dt - _ROUNDING), 1)
    return Pace(fps, frame_time / steps, steps, is_slowed)


def _most_steps_a_second(bodies: int) -> float:
    """Of video. It comes from the count alone, so that one command gives one video on any device."""
    return min(max(3e6 / bodies, 1200), 30_000)


def seconds_left(model: Model, pace: Pace) -> float | None:
    """Of video, until the action is over. None if it has no end, or was over when the snapshot was saved."""
    if model.seconds is None:
        return None
    time_left = model.seconds * model.time_per_second - model.time
    frames = math.ceil(time_left / pace.time_per_frame * (1 - _ROUNDING) - _ROUNDING)
    return frames / pace.fps if frames > 0 else None


def notes(model: Model, pace: Pace, speed: float = 1) -> list[str]:
    """How this differs from the usual clip, at that `speed` of motion."""
    found = []
    if pace.is_slowed:
        time_per_second = pace.time_per_frame * pace.fps
        why = f"a frame has {pace.steps_per_frame:,} steps of {pace.dt:.3g}"
        if model.longest_dt / 2 < pace.dt <= model.longest_dt * (1 + _ROUNDING):
            why = f"this system needs steps of {pace.dt:.3g}"
        found.append(
            f"The clip is slowed {model.time_per_second / time_per_second:.3g} times, to {time_per_second * speed:.3g} "
            f"units of time a second, since {why}. More --steps-per-frame would speed it up."
        )
    seconds = seconds_left(model, pace)
    if model.seconds and not seconds:
        found.append("This snapshot is past the end of the action, so the run has no length of its own.")
    elif model.seconds and seconds and not math.isclose(seconds, model.seconds, rel_tol=0.01):
        what = "What remains of the action" if model.time else "At this step, the action"
        found.append(f"{what} takes {seconds / speed:,.1f} s of video.")
    return found
