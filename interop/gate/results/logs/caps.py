"""Finding out from a log whether vsync or a frame limiter set the pace."""

from __future__ import annotations

import numpy as np

from interop.gate.results.logs.frames import Floats

_SCREEN_RATES_HZ = (30, 60, 72, 75, 90, 120, 144, 165, 180, 240, 360)
# Under a variable refresh rate, limiters are set a little below the screen's rate.
_USUAL_CAPS_FPS = np.array([*_SCREEN_RATES_HZ, 57, 116, 117, 138, 141, 158, 162, 237])
_RATE_TOLERANCE = 0.0025  # a 60 Hz screen may run at 59.94
_STEADY_TOLERANCE = 0.015  # of a frame that sits on a cap
_STRETCH_FRAMES = 32
_MOST_JITTER = 0.3  # of a period
_BEAT_STEADINESS = 3  # stretches vary this many times less than independent frames would make them
_FULL_LOAD = 0.95


def is_capped(frame_ms: Floats, has_vsync: bool = False, gpu_load: float = 0) -> bool:
    """Return whether the log shows that its frames waited. Steady frames alone do not show it.

    `gpu_load` is the share of the time that the GPU worked, or 0 if that is not known.
    """
    if gpu_load >= _FULL_LOAD:
        return False
    usual_ms = float(np.median(frame_ms))
    is_steady = _spread(frame_ms, usual_ms) < _STEADY_TOLERANCE
    return has_vsync or (gpu_load > 0 and is_steady and _is_usual_cap(usual_ms)) or _keeps_a_beat(frame_ms)


def _keeps_a_beat(frame_ms: Floats) -> bool:
    """Return whether a late frame shortens the next, so that unsteady frames still add up to a cap's rate."""
    if len(frame_ms) < 4 * _STRETCH_FRAMES:
        return False
    stretch_ms = np.convolve(frame_ms, np.full(_STRETCH_FRAMES, 1 / _STRETCH_FRAMES), "valid")
    period_ms = float(np.median(stretch_ms))
    least_jitter = _spread(stretch_ms, period_ms) * _STRETCH_FRAMES**0.5 * _BEAT_STEADINESS + 1e-6
    return _is_usual_cap(period_ms) and least_jitter < _spread(frame_ms, period_ms) < _MOST_JITTER


def _spread(times_ms: Floats, period_ms: float) -> float:
    return float(np.median(np.abs(times_ms / period_ms - 1)))


def _is_usual_cap(period_ms: float) -> bool:
    return bool(np.abs(period_ms * _USUAL_CAPS_FPS / 1000 - 1).min() < _RATE_TOLERANCE)
