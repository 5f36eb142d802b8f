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
    slowest_ms = frame_ms[-(len(frame_ms) // 100 + 1) :]  # as NVIDIA's FrameView counts them
    p99_ms = float(slowest_ms[0])
    return FrameTimes(
        fps,
        median_ms=float(np.median(frame_ms)),
        p99_ms=p99_ms,
        low_1_mean_fps=1000 / float(slowest_ms.mean()),
        low_1_percentile_fps=1000 / p99_ms if p99_ms else None,
    )
