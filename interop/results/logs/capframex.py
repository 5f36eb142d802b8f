"""CapFrameX's JSON. Its CSV is PresentMon's."""

from pathlib import Path

import msgspec
import numpy as np

from interop.errors import UsageError
from interop.results.logs import frames
from interop.results.logs.frames import Log, Warn


class _Frames(msgspec.Struct):
    MsBetweenPresents: list[float]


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
    frame_ms = np.array([ms for run in session.Runs for ms in run.CaptureData.MsBetweenPresents])

    def info(*keys: str) -> str:
        return next((str(session.Info[key]) for key in keys if session.Info.get(key)), "")

    return Log(
        "CapFrameX",
        frames.possible(path, frame_ms, lambda row: f"frame {row + 1}", warn),
        info("ProcessName"),
        cpu=info("Processor"),
        gpu=info("GPU"),
        driver=info("BaseDriverVersion", "GPUDriverVersion", "DriverPackage"),
    )
