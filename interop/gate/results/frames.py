"""The statistics of frame times that a run stores."""

import heapq
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from interop.gate.results.run import FrameTimes, Sample

_MAX_STRETCHES, _MIN_STRETCHES = 10, 4
_SLOWEST_PERCENT, _MIN_SLOWEST, _MAX_SLOWEST = 3, 4, 200


def summary(samples: Sequence[Sample]) -> FrameTimes | None:
    if not samples:
        return None
    fps = sum(sample.frames for sample in samples) / sum(sample.seconds for sample in samples)
    frame_ms = np.sort(np.concatenate([sample.frame_ms for sample in samples]))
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


def only_slowest(sample: Sample) -> Sample:
    """Return the sample with only its slowest frames, which are enough to tell new hitches from old ones."""
    count = min(max(sample.frames * _SLOWEST_PERCENT // 100, _MIN_SLOWEST), _MAX_SLOWEST)
    return replace(sample, frame_ms=[], slowest_ms=heapq.nlargest(count, sample.frame_ms))


def pair_error(before: Sample, after: Sample) -> float | None:
    """Return the standard error of the log ratio of two processes' FPS, from stretches of the same frames."""
    count = min(len(before.frame_ms), _MAX_STRETCHES)
    if count < _MIN_STRETCHES or len(before.frame_ms) != len(after.frame_ms):
        return None
    old_ms, new_ms = (
        np.array([stretch.sum() for stretch in np.array_split(sample.frame_ms, count)])
        for sample in (before, after)
    )
    if not (old_ms.any() and new_ms.any()):
        return None
    differences = old_ms / old_ms.mean() - new_ms / new_ms.mean()
    return round(float(differences.std(ddof=1) / np.sqrt(count)), 5)
