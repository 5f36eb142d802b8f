"""Finding out from a log whether vsync or a frame limiter set the pace."""

from __future__ import annotations

import numpy as np

from interop.results.logs.frames import Floats

_USUAL_CAPS_FPS = np.array([30, 60, 72, 75, 90, 120, 144, 165, 180, 240, 360])
_RATE_TOLERANCE = 0.0025  # a 60 Hz screen may run at 59.94
_STEADY_TOLERANCE = 0.015  # of a frame that sits on a cap
_LIMITER_TOLERANCE_FPS = 0.05  # from a whole number
_FEWEST_FRAMES = 24
_STRETCH_FRAMES = 64
_MOST_JITTER = 0.3  # of a period
_BEAT_STEADINESS = 3  # stretches vary this many times less than independent frames would make them
_FULL_LOAD = 0.95


def is_capped(frame_ms: Floats, has_vsync: bool = False, gpu_load: float = 0) -> bool:
    """`gpu_load` is the share of the time that the GPU worked. A GPU that never waits sets the pace itself."""
    if gpu_load >= _FULL_LOAD:
        return False
    if has_vsync:
        return True
    if len(frame_ms) < _FEWEST_FRAMES:
        return False
    return _sits_on_a_usual_cap(frame_ms) or _keeps_a_beat(frame_ms)


def _sits_on_a_usual_cap(frame_ms: Floats) -> bool:
    for fps in _USUAL_CAPS_FPS:
        errors = frame_ms * fps / 1000 - 1
        if np.mean(np.abs(errors) < _STEADY_TOLERANCE) > 0.5 and abs(np.median(errors)) < _RATE_TOLERANCE:
            return True
    return False


def _keeps_a_beat(frame_ms: Floats) -> bool:
    """Return whether a late frame shortens the next, so that unsteady frames still add up to a round rate."""
    if len(frame_ms) < 2 * _STRETCH_FRAMES:
        return False
    ends_ms = np.cumsum(frame_ms)
    stretch_ms = (ends_ms[_STRETCH_FRAMES:] - ends_ms[:-_STRETCH_FRAMES]) / _STRETCH_FRAMES
    period_ms = np.median(stretch_ms)
    jitter, wander = (np.median(np.abs(times / period_ms - 1)) for times in (frame_ms, stretch_ms))
    if not wander * _STRETCH_FRAMES**0.5 * _BEAT_STEADINESS < jitter < _MOST_JITTER:
        return False
    fps = 1000 / period_ms
    return bool(
        abs(fps - round(fps)) < _LIMITER_TOLERANCE_FPS
        or np.abs(fps / _USUAL_CAPS_FPS - 1).min() < _RATE_TOLERANCE
    )
