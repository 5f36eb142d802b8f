"""The figures that describe a series of frames."""

from collections.abc import Sequence

import numpy as np

from interop.results.run import FrameTimes, Sample


def summary(samples: Sequence[Sample]) -> FrameTimes | None:
    if not samples:
        return None
    fps = sum(each.frames for each in samples) / sum(each.seconds for each in samples)
    frame_ms = np.sort(np.concatenate([each.frame_ms for each in samples]))
    if not frame_ms.any():
        return FrameTimes(fps)
    median_ms, p99_ms = np.percentile(frame_ms, [50, 99]).tolist()
    slowest_ms = float(frame_ms[-max(len(frame_ms) // 100, 1) :].mean())
    return FrameTimes(fps, median_ms, p99_ms, 1000 / slowest_ms, 1000 / p99_ms if p99_ms else None)
