"""PresentMon's logs. OCAT, CapFrameX and FrameView are built on it, and keep its columns."""

from __future__ import annotations

import collections
import math
import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from interop.errors import UsageError
from interop.results.logs import caps, frames
from interop.results.logs.frames import Choice, Floats, Log, Warn
from interop.tables import Table, shortened

TEXTS = ("application", "processid", "swapchainaddress", "resolution", "frametype")
COLUMNS = {
    **dict.fromkeys((*TEXTS, "msbetweenpresents", "cpubusy", "cpuwait", "syncinterval", "allowstearing"), ()),
    "frametime": ("mscpuframetime", "msbetweenappstart"),
    "gpubusy": ("msgpubusy", "msgpuactive"),
    "framegenmultiplier": ("framegenerationmultiplier",),
}
_MEANINGS = {"resolution", "frametype", "syncinterval", "allowstearing", "gpubusy", "framegenmultiplier"}
_RENDERED = ("application", "", "na", "notset", "unknown")  # as values of FrameType
_WHOSE = (TEXTS[:3], ("application", "processid"), ("application", "swapchainaddress"), ("application",))
LAYOUTS = (
    *(
        (*whose, *times)
        for times in (["msbetweenpresents"], ["frametime"], ["cpubusy", "cpuwait"])
        for whose in _WHOSE
    ),
    ("processid", "swapchainaddress", "msbetweenpresents"),
    ("swapchainaddress", "msbetweenpresents"),
    ("processid", "msbetweenpresents"),
    ("msbetweenpresents",),
)
_MOST_NAMED = 5
Indices = NDArray[np.intp]


@np.errstate(over="ignore", invalid="ignore")  # an absurd value is dropped below
def read(table: Table, choice: Choice, warn: Warn) -> Log:
    layout = table.header.layout
    name, rows = _one_process(table, choice.process, warn)
    chain, *other_chains = _swap_chains(table, rows, choice.swap_chain, warn)
    timed = [column for column in layout if column not in TEXTS]
    columns = table.numbers(timed, frames.NOT_MEASURED)
    row_ms = np.sum(
        [values * _unit_ms(table, column) for column, values in zip(timed, columns, strict=True)], axis=0
    )
    # Release 1.0.0 joined the swap chains, and took any unit for milliseconds.
    other_readings = [np.sum(columns, axis=0)[rows], *(row_ms[other] for other in other_chains)]

    presented_ms = row_ms[chain]
    frame_ms, generation = _rendered(table, chain, presented_ms)
    if generation:
        frame_ms = frames.possible(table.path, frame_ms, lambda row: f"rendered frame {row + 1}", warn)
    else:
        frame_ms = frames.possible(table.path, frame_ms, lambda row: f"line {table.lines[chain[row]]}", warn)
    sync, tearing, gpu_ms = (
        frames.optional_numbers(table, column)[chain]
        for column in ("syncinterval", "allowstearing", "gpubusy")
    )
    has_vsync = np.mean((sync > 0) & (tearing != 1)) > 0.5  # frames tear if the driver overrides the program

    notes = re.findall(r'^"?//([^=\n]+)=([^\n;,"\t]*)', "\n".join(table.preamble), re.MULTILINE)
    known = table.first_row | {key.lower(): value.strip() for key, value in notes}

    def info(*keys: str) -> str:
        return next((known[key] for key in keys if known.get(key)), "")

    return Log(
        "CapFrameX" if notes else "PresentMon",
        frame_ms,
        name,
        is_capped=caps.is_capped(frame_ms, bool(has_vsync), np.nansum(gpu_ms) / frame_ms.sum()),
        settings=_resolution(
            table, chain, info("resolution", "resolutioninfo"), info("width"), info("height")
        )
        | frames.api_in(info("apiinfo", "runtime"))
        | generation,
        presented_ms=presented_ms[frames.is_possible(presented_ms)] if generation else None,
        cpu=info("processor", "cpu"),
        gpu=info("gpu"),
        driver=info("base driver version", "gpu driver version", "driver package"),
        left_out=table.left_out([*layout, *_MEANINGS.intersection(table.cells)]),
        other_readings=tuple(times[frames.is_possible(times)] for times in other_readings),
    )


def _rendered(table: Table, chain: Indices, presented_ms: Floats) -> tuple[Floats, dict[str, str]]:
    """PresentMon marks each generated frame, and FrameView gives the number that each rendered frame becomes."""
    if "frametype" in table.cells:
        is_rendered = np.array([kind.lower() in _RENDERED for kind in table.texts("frametype")])[chain]
        if not is_rendered.all():
            # A driver's own frames share the present of a rendered one, so MsBetweenPresents would count twice.
            if "frametime" in table.cells:
                presented_ms = frames.optional_numbers(table, "frametime")[chain] * _unit_ms(
                    table, "frametime"
                )
            return frames.rendered(presented_ms, is_rendered.astype(float))
    return frames.rendered(
        presented_ms, 1 / np.fmax(frames.optional_numbers(table, "framegenmultiplier")[chain], 1)
    )


def _resolution(table: Table, chain: Indices, noted: str, width: str, height: str) -> dict[str, str]:
    if "resolution" not in table.cells:
        return frames.resolution_in(noted or f"{width}x{height}")
    found: dict[str, str] = {}
    cells = np.array(table.texts("resolution"), object)[chain].tolist()
    for cell in dict.fromkeys(cells):
        setting = frames.resolution_in(cell)
        if found and setting and setting != found:
            problem = f"the resolution changes from {found['resolution']} to {setting['resolution']}."
            raise table.error(chain[cells.index(cell)], f"{problem} Split the log there.")
        found |= setting
    return found


def _unit_ms(table: Table, name: str) -> float:
    stated_ms, heading = frames.unit_ms(table, name) or 1, table.heading(name)
    if heading.text.lower().startswith("ms") and not math.isclose(stated_ms, 1):
        raise UsageError(
            f"{table.path}: {shortened(heading.text)} is in milliseconds by its name, "
            f"and in {shortened(heading.unit)} by its unit. Name it FrameTime, or remove the unit."
        )
    return stated_ms


def _texts(table: Table, name: str) -> list[str]:
    return table.texts(name) if name in table.header.layout else [""] * len(table.lines)


def _first_few(texts: Iterable[str]) -> str:
    listed = list(texts)
    return "; ".join(listed if len(listed) <= _MOST_NAMED else [*listed[:_MOST_NAMED], "..."])


def _one_process(table: Table, process: str | None, warn: Warn) -> tuple[str, Indices]:
    names, ids = _texts(table, "application"), _texts(table, "processid")
    everyone = collections.Counter(zip(names, ids, strict=True))
    asked = (process or "").strip().lower()
    if not {"application", "processid"} & set(table.header.layout):
        asked = ""
    matching = [
        (name, pid)
        for name, pid in everyone
        if not asked
        or asked in (pid, name.lower(), name.lower().removesuffix(".exe"), f"{name.lower()}:{pid}")
    ]
    if len({pid or name for name, pid in matching}) != 1:
        listed = "; ".join(
            f"{shortened(name)} (id {shortened(pid)}, {count:,} frames)"
            for (name, pid), count in everyone.most_common()
            if (name, pid) in (matching or everyone)
        )
        problem = f"no process {process!r}"
        if matching:
            problem = f"several processes named {process}" if asked else "several processes"
        raise UsageError(
            f"{table.path} has {problem}. Choose one with --process NAME or --process ID.\n{listed}"
        )
    name, pid = matching[0]
    if len(everyone) == 1:
        return name, np.arange(len(names))
    keys = ids if pid else names
    rows = np.flatnonzero(np.array(keys, object) == (pid or name))
    if others := len(set(keys)) - 1:
        whose = "1 other process" if others == 1 else f"{others:,} other processes"
        warn(f"{table.path}: left out {len(keys) - len(rows):,} frames of {whose}.")
    return name, rows


def _swap_chains(table: Table, rows: Indices, asked: str | None, warn: Warn) -> list[Indices]:
    """Return the rows of each, the main one first. A frame's time runs from the last present to the same swap chain."""
    if "swapchainaddress" not in table.header.layout:
        return [rows]
    addresses = np.array(table.texts("swapchainaddress"), object)[rows]
    counts = dict(collections.Counter(addresses.tolist()).most_common())

    def described(address: str) -> str:
        return f"{shortened(address)} ({counts[address]:,} frames)"

    matching = [address for address in counts if not asked or _bare(address) == _bare(asked)]
    if not matching:
        raise UsageError(
            f"{table.path} has no swap chain {asked!r}. It has {_first_few(map(described, counts))}."
        )
    main = matching[0]
    if not (others := [address for address in counts if address != main]):
        return [rows]
    whose = "1 other swap chain" if len(others) == 1 else f"{len(others):,} other swap chains"
    warn(
        f"{table.path}: the swap chain {described(main)} is judged. Left out {len(rows) - counts[main]:,} frames "
        f"of {whose}: {_first_few(map(described, others))}. --swap-chain chooses another."
    )
    return [rows[addresses == address] for address in (main, *others[:_MOST_NAMED])]


def _bare(address: str) -> str:
    return address.strip().lower().removeprefix("0x").lstrip("0")
