"""The figures that describe a series of frames."""

from collections.abc import Sequence

import numpy as np

from interop.gate.results.run import FrameTimes, Sample

_MOST_STRETCHES, _LEAST_STRETCHES = 10, 4


def summary(samples: Sequence[Sample]) -> FrameTimes | None:
    if not samples:
        return None
    fps = sum(each.frames for each in samples) / sum(each.seconds for each in samples)
    frame_ms = np.sort(np.concatenate([each.frame_ms for each in samples]))
    if not frame_ms.any():
        return FrameTimes(fps)
    slowest_ms = frame_ms[-(len(frame_ms) // 100 + 1) :]  # as NVIDIA's FrameView counts them
    p99_ms = float(slowest_ms[0])
    return FrameTimes(
        fps,
        median_ms=float(np.median(frame_ms)),
        p99_ms=p99_ms,
        low_1_mean_fps=1000 / float(slowest_ms.mean()),
        low_1_percentile_fps=1000 / p99_ms if p99_ms else None,
    )


def pair_error(before: Sample, after: Sample) -> float | None:
    """The standard error of the log ratio of two processes' FPS, from stretches of the frames that both drew."""
    count = min(len(before.frame_ms), _MOST_STRETCHES)
    if count < _LEAST_STRETCHES or len(before.frame_ms) != len(after.frame_ms):
        return None
    old_ms, new_ms = (
        np.array([stretch.sum() for stretch in np.array_split(each.frame_ms, count)])
        for each in (before, after)
    )
    if not (old_ms.any() and new_ms.any()):
        return None
    differences = old_ms / old_ms.mean() - new_ms / new_ms.mean()
    return round(float(differences.std(ddof=1) / np.sqrt(count)), 5)
