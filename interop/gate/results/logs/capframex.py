"""CapFrameX's JSON. Its CSV is PresentMon's."""

from pathlib import Path

import msgspec
import numpy as np

from interop.errors import UsageError
from interop.gate.results.logs import caps, frames
from interop.gate.results.logs.frames import Log, Warn


class _Frames(msgspec.Struct):
    MsBetweenPresents: list[float]
    SyncInterval: list[float] | None = None
    GpuActive: list[float | str | None] | None = None  # with "NaN" where it was not measured


class _Capture(msgspec.Struct):
    CaptureData: _Frames


class _Session(msgspec.Struct):
    Runs: list[_Capture]
    Info: dict[str, object] = {}


def read(path: Path, text: str, warn: Warn) -> Log:
    try:
        session = msgspec.json.decode(text, type=_Session)
    except (msgspec.DecodeError, RecursionError) as error:
        hint = " It is interop's own: copy it into the store." if '"interop-run"' in text[:200] else ""
        raise UsageError(f"{path} is JSON, but no whole CapFrameX capture ({error}).{hint}") from None
    captures = [run.CaptureData for run in session.Runs]
    written_ms = np.array([ms for capture in captures for ms in capture.MsBetweenPresents])
    frame_ms = frames.possible(path, written_ms, warn)
    synced = sum(interval > 0 for capture in captures for interval in capture.SyncInterval or ())
    gpu_ms = sum(ms for capture in captures for ms in capture.GpuActive or () if isinstance(ms, float))

    def info(*keys: str) -> str:
        return next((str(session.Info[key]) for key in keys if session.Info.get(key)), "")

    return Log(
        "CapFrameX",
        frame_ms,
        info("ProcessName"),
        is_capped=caps.is_capped(frame_ms, 2 * synced > len(written_ms), gpu_ms / frame_ms.sum()),
        settings=frames.resolution_in(info("ResolutionInfo")) | frames.api_in(info("ApiInfo")),
        cpu=info("Processor"),
        gpu=info("GPU"),
        driver=info("BaseDriverVersion", "GPUDriverVersion", "DriverPackage"),
    )
