"""PresentMon's logs. OCAT, CapFrameX and FrameView are built on it, and keep its columns."""

import collections
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from interop.errors import UsageError
from interop.gate.results.logs import frames
from interop.gate.results.logs.frames import FrameLog, ImportOptions, Warn
from interop.system.tables.dialect import excerpt
from interop.system.tables.numbers import Floats
from interop.system.tables.table import Table

Indices = NDArray[np.intp]

TEXT_COLUMNS = ("application", "processid", "swapchainaddress", "resolution", "frametype")
_OPTIONAL_COLUMNS = (*TEXT_COLUMNS, "syncinterval", "allowstearing", "gpubusy", "framegenmultiplier")
COLUMNS = {
    **dict.fromkeys((*_OPTIONAL_COLUMNS, "msbetweenpresents", "cpubusy", "cpuwait"), ()),
    "frametime": ("mscpuframetime", "msbetweenappstart"),
    "gpubusy": ("msgpubusy", "msgpuactive"),
    "framegenmultiplier": ("framegenerationmultiplier",),
}
LAYOUTS = (
    ("application", "msbetweenpresents"),
    ("application", "frametime"),
    ("application", "cpubusy", "cpuwait"),
    ("msbetweenpresents",),
)
_RENDERED_TYPES = ("", "application", "notset", "unspecified", "unknown", "repeated", "na")
_GENERATED_TYPE = re.compile(r"intel|amd|nvidia|xess|afmf|fsr|dlss|generated|interpolated")
_MAX_SWAP_CHAINS_LISTED = 5


class _CaptureData(msgspec.Struct, frozen=True):
    MsBetweenPresents: list[float]
    SyncInterval: list[float] | None = None
    GpuActive: list[float | str | None] | None = None  # with "NaN" where it was not measured


class _CapFrameXRun(msgspec.Struct, frozen=True):
    CaptureData: _CaptureData


class _CapFrameXSession(msgspec.Struct, frozen=True):
    Runs: list[_CapFrameXRun]
    Info: dict[str, object] = {}


def read_capframex_json(path: Path, text: str, warn: Warn) -> FrameLog:
    try:
        session = msgspec.json.decode(text, type=_CapFrameXSession)
    except (msgspec.DecodeError, RecursionError) as error:
        hint = " It is interop's own: copy it into the store." if '"interop-run"' in text[:200] else ""
        raise UsageError(f"{path} is JSON, but not a whole CapFrameX capture ({error}).{hint}") from None
    captures = [run.CaptureData for run in session.Runs]
    presented_ms = np.array([ms for capture in captures for ms in capture.MsBetweenPresents])
    frame_ms = frames.drop_impossible(path, presented_ms, warn)
    synced_count = sum(interval > 0 for capture in captures for interval in capture.SyncInterval or ())
    gpu_ms = sum(ms for capture in captures for ms in capture.GpuActive or () if isinstance(ms, float))
    is_capped = frames.is_capped(frame_ms, gpu_ms / frame_ms.sum(), synced_count > len(presented_ms) / 2)
    program = str(session.Info.get("ProcessName") or "")
    return _with_system_info(
        FrameLog("CapFrameX", frame_ms, program, is_capped=is_capped), session.Info.items()
    )


@np.errstate(over="ignore", invalid="ignore")  # an absurd value is dropped below
def read(table: Table, options: ImportOptions, warn: Warn) -> FrameLog:
    program, process_rows = _choose_process(table, options.process, warn)
    swap_chains = _swap_chains(table, process_rows, options.swap_chain, warn)
    rows = swap_chains[0]
    time_columns = [name for name in table.header.layout if name not in TEXT_COLUMNS]
    presented_ms = np.zeros(len(table))
    for name, times in zip(time_columns, table.numbers(time_columns, frames.NOT_MEASURED), strict=True):
        presented_ms += times * _unit_ms(table, name)
    frame_ms, generation = _rendered_frames(table, rows, presented_ms[rows])
    line_numbers = [] if generation else np.take(table.line_numbers, rows).tolist()
    frame_ms = frames.drop_impossible(table.file.path, frame_ms, warn, line_numbers)

    sync_interval, allows_tearing, gpu_ms = (
        frames.optional_numbers(table, name)[rows] for name in ("syncinterval", "allowstearing", "gpubusy")
    )
    # Frames tear if the driver overrides the program's vsync.
    has_vsync = bool(np.mean((sync_interval > 0) & (allows_tearing != 1)) > 0.5)

    # OCAT and FrameView describe the machine in the first row, and CapFrameX in lines of //Key=Value.
    notes = re.findall(r'^"?//([^=\n]+)=([^\n;,"\t]*)', "\n".join(table.preamble), re.MULTILINE)
    first_row = zip((heading.text for heading in table.header.headings), table.first_rows[0], strict=False)
    log = FrameLog(
        "CapFrameX" if notes else "PresentMon",
        frame_ms,
        program,
        is_capped=frames.is_capped(frame_ms, np.nansum(gpu_ms) / frame_ms.sum(), has_vsync),
        settings=_resolution_setting(table, rows) | generation,
        left_out=table.left_out(table.indices(*table.header.layout, *_OPTIONAL_COLUMNS)),
        swap_chains_ms=tuple(presented_ms[chain] for chain in swap_chains),
    )
    return _with_system_info(log, [*first_row, *notes])


def _with_system_info(log: FrameLog, items: Iterable[tuple[str, object]]) -> FrameLog:
    """Add the machine, the driver and the settings, which each tool lists under keys of its own."""
    info = {key.lower().replace(" ", ""): str(value or "").strip() for key, value in items}

    def first_of(*keys: str) -> str:
        return next((info[key] for key in keys if info.get(key)), "")

    size = first_of("resolution", "resolutioninfo") or f"{first_of('width')}x{first_of('height')}"
    settings = frames.resolution_setting(log.settings.get("resolution", size))
    api = first_of("apiinfo", "runtime").lower().replace("d3d", "dx")
    if re.fullmatch(r"dx\d+|vulkan|opengl", api):  # PresentMon's DXGI and Other name no graphics API
        settings["api"] = api
    return replace(
        log,
        settings=settings | log.settings,
        cpu=first_of("processor", "cpu"),
        gpu=first_of("gpu"),
        driver=first_of("basedriverversion", "gpudriverversion", "driverpackage"),
    )


def _resolution_setting(table: Table, rows: Indices) -> dict[str, str]:
    first: dict[str, str] = {}
    cells = np.array(table.texts("resolution"), object)[rows].tolist()
    for cell in dict.fromkeys(cells):
        setting = frames.resolution_setting(cell)
        if first and setting and setting != first:
            problem = f"the resolution changes from {first['resolution']} to {setting['resolution']}."
            raise table.error(f"{problem} Split the log there.", rows[cells.index(cell)])
        first |= setting
    return first


def _rendered_frames(table: Table, rows: Indices, presented_ms: Floats) -> tuple[Floats, dict[str, str]]:
    """Return the times from one rendered frame to the next, and the setting that says if others were generated.

    PresentMon marks each generated frame, and FrameView gives the number that each rendered frame becomes.
    """
    is_generated = _is_generated(table)[rows]
    if is_generated.any():
        rendered_share = 1.0 - is_generated
        # A driver's own frames share the present of a rendered one, so MsBetweenPresents would count twice.
        if "frametime" in table:
            presented_ms = frames.optional_numbers(table, "frametime")[rows] * _unit_ms(table, "frametime")
    else:
        rendered_share = 1 / np.fmax(frames.optional_numbers(table, "framegenmultiplier")[rows], 1)
    ends = np.flatnonzero(np.diff(np.floor(np.cumsum(rendered_share) + 1e-6), prepend=0))
    if len(ends) == len(rows):
        return presented_ms, {}
    multiplier = max(2, round(len(rows) / max(len(ends), 1)))
    return np.diff(np.nancumsum(presented_ms)[ends], prepend=0), {frames.FRAME_GENERATION: f"{multiplier}x"}


def _is_generated(table: Table) -> NDArray[np.bool_]:
    frame_types = table.texts("frametype")
    generated = {frame_type for frame_type in set(frame_types) if frame_type.lower() not in _RENDERED_TYPES}
    for frame_type in sorted(generated):
        if not _GENERATED_TYPE.search(frame_type.lower()):
            problem = f"the FrameType '{excerpt(frame_type)}' is not known. Write Application or Generated."
            raise table.error(problem, frame_types.index(frame_type))
    return np.array([frame_type in generated for frame_type in frame_types])


def _unit_ms(table: Table, name: str) -> float:
    unit_ms, heading = frames.unit_ms(table, name) or 1, table.heading(name)
    if heading.text.lower().startswith("ms") and unit_ms != 1:
        raise table.error(
            f"{excerpt(heading.text)} is in milliseconds by its name, and in {excerpt(heading.unit)} by its unit. "
            "Name it FrameTime, or remove the unit."
        )
    return unit_ms


def _choose_process(table: Table, process: str | None, warn: Warn) -> tuple[str, Indices]:
    """Return the name and the rows of the log's only process, or of the one that was asked for."""
    names, pids = table.texts("application"), table.texts("processid")
    frame_counts = collections.Counter(zip(names, pids, strict=True))
    wanted = process.strip().lower() if process and any(names + pids) else ""
    matching = [
        (name, pid)
        for name, pid in frame_counts
        if not wanted
        or wanted in (pid, name.lower(), name.lower().removesuffix(".exe"), f"{name.lower()}:{pid}")
    ]
    if len({pid or name for name, pid in matching}) != 1:
        listed = "; ".join(
            f"{excerpt(name)} (id {excerpt(pid)}, {count:,} frames)"
            for (name, pid), count in frame_counts.most_common()
            if (name, pid) in (matching or frame_counts)
        )
        problem = f"{table.file.path} has " + ("several processes" if matching else f"no process {process!r}")
        raise UsageError(f"{problem}. Choose one with --process NAME or --process ID.\n{listed}")
    name, pid = matching[0]
    keys = pids if pid else names
    rows = np.flatnonzero(np.array(keys, object) == (pid or name))
    if other_count := len(set(keys)) - 1:
        others = "1 other process" if other_count == 1 else f"{other_count:,} other processes"
        warn(f"{table.file.path}: left out {len(keys) - len(rows):,} frames of {others}.")
    return name, rows


def _swap_chains(table: Table, rows: Indices, wanted: str | None, warn: Warn) -> list[Indices]:
    """Return the rows of each swap chain, starting with the one that is judged.

    They cannot be joined, since a frame's time runs from the last present to the same swap chain.
    """
    addresses = np.array(table.texts("swapchainaddress"), object)[rows]
    frame_counts = dict(collections.Counter(addresses.tolist()).most_common())

    def listed(*chains: str) -> str:
        named = [f"{excerpt(chain)} ({frame_counts[chain]:,} frames)" for chain in chains]
        more = "; ..." if len(named) > _MAX_SWAP_CHAINS_LISTED else ""
        return "; ".join(named[:_MAX_SWAP_CHAINS_LISTED]) + more

    matching = [
        chain for chain in frame_counts if not (wanted and chain) or _digits(chain) == _digits(wanted)
    ]
    if not matching:
        raise UsageError(f"{table.file.path} has no swap chain {wanted!r}. It has {listed(*frame_counts)}.")
    main = matching[0]
    if others := [chain for chain in frame_counts if chain != main]:
        whose = "1 other swap chain" if len(others) == 1 else f"{len(others):,} other swap chains"
        warn(
            f"{table.file.path}: the swap chain {listed(main)} is judged. Left out {len(rows) - frame_counts[main]:,} "
            f"frames of {whose}: {listed(*others)}. --swap-chain chooses another."
        )
    return [rows[addresses == chain] for chain in (main, *others[:_MAX_SWAP_CHAINS_LISTED])]


def _digits(address: str) -> str:
    return address.strip().lower().removeprefix("0x").lstrip("0")
