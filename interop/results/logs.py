"""Other tools' frame-time logs and plain tables, known by their columns."""

from __future__ import annotations

import collections
import contextlib
import csv
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from interop import files, tables
from interop.errors import UsageError
from interop.tables import Table

Warn = Callable[[str], None]
_COLUMNS = {
    **dict.fromkeys(
        ["application", "processid", "swapchainaddress", "msbetweenpresents", "elapsed", "fps"], ()
    ),
    "frametime": ("mscpuframetime", "msbetweenappstart"),
    "cpubusy": (),
    "cpuwait": (),
    "label": ("driver", "version", "driverversion"),
    "value": (),
    "scene": (),
}
_WHOSE = (("application", "processid", "swapchainaddress"), ("application", "processid"), ("application",))
_LAYOUTS = (
    *((*scene, "label", value) for scene in (["scene"], []) for value in ("value", "fps")),
    *(
        (*whose, *times)
        for times in (["msbetweenpresents"], ["frametime"], ["cpubusy", "cpuwait"])
        for whose in _WHOSE
    ),
    ("msbetweenpresents",),
    ("fps", "frametime", "elapsed"),
    ("fps", "frametime"),
)
_SCHEMA = tables.Schema(_COLUMNS, _LAYOUTS, texts=(*_WHOSE[0], "label", "scene"), is_log=True)
_NOT_MEASURED = ("na", "n/a", "nan", "-nan", "inf")
_LONGEST_FRAME_MS = 600_000
_BEFORE_THE_LOG_MS = 5000  # a log's first frame may have begun this much sooner
_OTHER_FILES = {
    "hardware monitoring log": "an MSI Afterburner log, which is not supported. Log with PresentMon or FrameView",
    "avg fps|average fps": "a summary, with no frames in it. Import the log that was saved beside it",
}


@dataclass(frozen=True)
class Log:
    tool: str
    frame_ms: NDArray[np.float64]
    scene: str = ""
    sampled: bool = False  # a row is one frame in many, so the slowest may be missing
    cpu: str = ""
    gpu: str = ""
    driver: str = ""


@dataclass(frozen=True)
class Rows:
    labels: list[str]
    fps: list[float]
    scenes: list[str]  # each may be empty


def read(path: Path, process: str | None, warn: Warn) -> Log | Rows:
    text = tables.decode(path, files.read(path))
    if re.match(r"\s*\{", text):
        return _capframex_json(path, text, warn)
    try:
        table = tables.parse(path, text, _SCHEMA)
    except tables.NoHeaderError:
        what = next(
            (what for sign, what in _OTHER_FILES.items() if re.search(sign, text[:4000].lower())), None
        )
        raise UsageError(
            f"{path} is {what}."
            if what
            else f"{path} has no header row that is known. MangoHud's has fps and frametime; PresentMon's, CapFrameX's "
            "and FrameView's MsBetweenPresents or FrameTime; a table's label and value."
        ) from None
    for warning in table.warnings:
        warn(warning)
    if process and "application" not in table.header.layout:
        warn(f"{path} names no processes, so --process does not apply to it.")
    if "label" in table.header.layout:
        return _rows(table)
    return _mangohud(table, warn) if "fps" in table.header.layout else _presentmon(table, process, warn)


def _rows(table: Table) -> Rows:
    labels, (fps,) = (
        table.texts("label"),
        table.numbers(["value" if "value" in table.header.layout else "fps"]),
    )
    if "" in labels:
        raise table.error(labels.index(""), "the label is empty.")
    if re.fullmatch(r"(grand )?total|sum|average|mean", labels[-1], re.IGNORECASE):
        raise table.error(
            -1, f"{labels[-1]!r} looks like a summary of the other rows. Remove it, or rename it."
        )
    if len(wrong := np.flatnonzero((fps < 1e-9) | (fps > 1e12))):
        raise table.error(wrong[0], f"{fps[wrong[0]]:g} is no FPS. Mend or remove the row.")
    if table.ends_abruptly and len(fps) > 1 and fps[-1] < fps[:-1].min() / 5:
        raise table.error(
            -1, f"the file ends in {fps[-1]:g}, which looks cut short. If it is whole, end the line."
        )
    if timed := next(
        (name for name in table.first_row if re.fullmatch(r"value\W+([mµun]?s|sec\w*)\W*", name)), None
    ):
        raise UsageError(f"{table.path}: {timed!r} is a time, and a table's values are FPS. Convert them.")
    return Rows(
        labels, fps.tolist(), table.texts("scene") if "scene" in table.header.layout else [""] * len(labels)
    )


def _possible(
    path: Path, frame_ms: NDArray[np.float64], longest_ms: object, place: Callable[[int], str], warn: Warn
) -> NDArray[np.bool_]:
    kept = (frame_ms >= 1e-6) & (frame_ms <= np.asarray(longest_ms))
    if not kept.any():
        raise UsageError(f"{path} has no frame with a possible time.")
    if len(dropped := np.flatnonzero(~kept)):
        first = frame_ms[dropped[0]]
        what = "a frame with no time" if np.isnan(first) else f"an impossible frame of {first:,.6g} ms"
        more = f", and {len(dropped) - 1:,} more" if len(dropped) > 1 else ""
        warn(f"{path}, {place(dropped[0])}: dropped {what}{more}.")
    return kept


@np.errstate(over="ignore", invalid="ignore")  # an absurd value is dropped below
def _mangohud(table: Table, warn: Warn) -> Log:
    """Versions differ in units under the same header, so each is found from a column that must agree with it."""
    fps, times, *elapsed = table.numbers(list(table.header.layout), _NOT_MEASURED)
    products = (fps * times)[fps * times > 0]
    per_second = float(np.median(products)) if len(products) else 0
    if not (unit := next((unit for unit in (1e3, 1e6) if 0.2 < per_second / unit < 5), None)):
        raise table.error(0, "fps and frametime do not agree, in milliseconds or in microseconds.")
    frame_ms, sampled, longest_ms = times * 1000 / unit, False, np.asarray(_LONGEST_FRAME_MS)
    if not elapsed:
        warn(f"{table.path} has no elapsed column, so every frame is taken to be in it.")
    elif len(frame_ms) > 1:
        gap, usual_ms = float(np.nanmedian(np.diff(elapsed[0]))), float(np.nanmedian(frame_ms))
        clock_ms = elapsed[0] / (
            1e6 if gap / 1e6 > usual_ms / 100 else 1e3
        )  # nanoseconds; microseconds at first
        longest_ms = np.fmin(clock_ms + _BEFORE_THE_LOG_MS, longest_ms)
        sampled = bool(np.nanmedian(np.abs(np.diff(clock_ms) - frame_ms[1:])) > 0.25 * usual_ms)
    kept = _possible(table.path, frame_ms, longest_ms, lambda row: f"line {table.lines[row]}", warn)

    system: dict[str, str] = {}
    with contextlib.suppress(csv.Error):
        rows = [
            [cell.strip() for cell in row]
            for row in csv.reader(table.preamble, delimiter=table.header.separator)
            if any(row)
        ]
        system = next(
            (
                dict(zip(map(str.lower, names), values, strict=False))
                for names, values in itertools.pairwise(rows)
                if names[0].lower() == "os"
            ),
            {},
        )
    program = re.fullmatch(r"(.+)_\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d", table.path.stem)
    hardware = (system.get(name, "") for name in ("cpu", "gpu", "driver"))
    return Log("MangoHud", frame_ms[kept], program[1] if program else "", sampled, *hardware)


def _presentmon(table: Table, process: str | None, warn: Warn) -> Log:
    """OCAT, CapFrameX and FrameView are built on PresentMon, and keep its columns."""
    name, rows = _one_process(table, process, warn)
    times = table.numbers([each for each in table.header.layout if each not in _WHOSE[0]], _NOT_MEASURED)
    frame_ms = np.sum(times, axis=0)[rows]
    kept = _possible(
        table.path, frame_ms, _LONGEST_FRAME_MS, lambda row: f"line {table.lines[rows[row]]}", warn
    )
    notes = re.findall(r'^"?//([^=\n]+)=([^\n;,"\t]*)', "\n".join(table.preamble), re.MULTILINE)
    info = table.first_row | {key.lower(): value.strip() for key, value in notes}
    cpu, gpu, driver = (
        info.get("processor") or info.get("cpu"),
        info.get("gpu"),
        info.get("base driver version"),
    )
    return Log(
        "CapFrameX" if notes else "PresentMon",
        frame_ms[kept],
        name,
        False,
        cpu or "",
        gpu or "",
        driver or "",
    )


def _one_process(table: Table, process: str | None, warn: Warn) -> tuple[str, NDArray[np.intp]]:
    count = len(table.lines)
    names, ids, chains = (
        table.texts(each) if each in table.header.layout else [""] * count for each in _WHOSE[0]
    )
    everyone = collections.Counter(zip(names, ids, strict=True))
    asked = (process or "").strip().lower()
    matching = [
        (name, pid)
        for name, pid in everyone
        if not asked
        or asked in (pid, name.lower(), name.lower().removesuffix(".exe"), f"{name.lower()}:{pid}")
    ]
    if len({pid or name for name, pid in matching}) != 1:
        listed = "; ".join(
            f"{name} (id {pid}, {frames:,} frames)"
            for (name, pid), frames in everyone.most_common()
            if (name, pid) in (matching or everyone)
        )
        problem = (
            f"several processes{f' named {process}' * bool(asked)}" if matching else f"no process {process!r}"
        )
        raise UsageError(
            f"{table.path} has {problem}. Choose one with --process NAME or --process ID.\n{listed}"
        )
    name, pid = matching[0]
    rows = (
        np.arange(count)
        if len(everyone) == 1
        else np.flatnonzero(np.array(ids if pid else names, object) == (pid or name))
    )
    if len(swap_chains := set(chains if len(everyone) == 1 else map(chains.__getitem__, rows))) > 1:
        warn(
            f"{table.path}: {name} drew to {len(swap_chains)} swap chains, whose frames are counted together."
        )
    return name, rows


class _Frames(msgspec.Struct):
    MsBetweenPresents: list[float]


class _Capture(msgspec.Struct):
    CaptureData: _Frames


class _Session(msgspec.Struct):
    Runs: list[_Capture]
    Info: dict[str, object] = {}


def _capframex_json(path: Path, text: str, warn: Warn) -> Log:
    try:
        session = msgspec.json.decode(text, type=_Session)
    except (msgspec.DecodeError, RecursionError) as error:
        hint = " It is interop's own: copy it into the store." if '"interop-run"' in text[:200] else ""
        raise UsageError(f"{path} is JSON, but no whole CapFrameX capture ({error}).{hint}") from None
    frame_ms = np.array([ms for run in session.Runs for ms in run.CaptureData.MsBetweenPresents])
    kept = _possible(path, frame_ms, _LONGEST_FRAME_MS, lambda row: f"frame {row + 1}", warn)
    name, *hardware = (
        str(session.Info.get(key) or "") for key in ("ProcessName", "Processor", "GPU", "BaseDriverVersion")
    )
    return Log("CapFrameX", frame_ms[kept], name, False, *hardware)
