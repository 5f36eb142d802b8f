"""PresentMon's logs. OCAT, CapFrameX and FrameView are built on it, and keep its columns."""

from __future__ import annotations

import collections
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from interop.errors import UsageError
from interop.results.logs import frames
from interop.results.logs.frames import Log, Warn
from interop.tables import Table, shortened

TEXTS = ("application", "processid", "swapchainaddress")
COLUMNS = {
    **dict.fromkeys((*TEXTS, "msbetweenpresents", "cpubusy", "cpuwait"), ()),
    "frametime": ("mscpuframetime", "msbetweenappstart"),
}
_WHOSE = (TEXTS, ("application", "processid"), ("application", "swapchainaddress"), ("application",))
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


@dataclass(frozen=True)
class Choice:
    """Whose frames to take, as the user typed it."""

    process: str | None = None
    swap_chain: str | None = None


@np.errstate(over="ignore", invalid="ignore")  # an absurd value is dropped below
def read(table: Table, choice: Choice, warn: Warn) -> Log:
    layout = table.header.layout
    name, rows = _one_process(table, choice.process, warn)
    chain, *other_chains = _swap_chains(table, rows, choice.swap_chain, warn)
    timed = [each for each in layout if each not in TEXTS]
    columns = table.numbers(timed, frames.NOT_MEASURED)
    as_written = np.sum(columns, axis=0)
    frame_ms = np.sum(
        [column * _unit_ms(table, each) for each, column in zip(timed, columns, strict=True)], axis=0
    )
    # Release 1.0.0 joined the swap chains, and took any unit for milliseconds.
    other_readings = [as_written[rows], *(frame_ms[each] for each in other_chains)]

    notes = re.findall(r'^"?//([^=\n]+)=([^\n;,"\t]*)', "\n".join(table.preamble), re.MULTILINE)
    known = table.first_row | {key.lower(): value.strip() for key, value in notes}

    def info(*keys: str) -> str:
        return next((known[key] for key in keys if known.get(key)), "")

    return Log(
        "CapFrameX" if notes else "PresentMon",
        frames.possible(table.path, frame_ms[chain], lambda row: f"line {table.lines[chain[row]]}", warn),
        name,
        cpu=info("processor", "cpu"),
        gpu=info("gpu"),
        driver=info("base driver version", "gpu driver version", "driver package"),
        left_out=table.left_out(layout),
        other_readings=tuple(each[frames.is_possible(each)] for each in other_readings),
    )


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
    """The rows of each, the main one first. A frame's time runs from the last present to the same swap chain."""
    if "swapchainaddress" not in table.header.layout:
        return [rows]
    addresses = np.array(table.texts("swapchainaddress"), object)[rows]
    counts = dict(collections.Counter(addresses.tolist()).most_common())

    def described(address: str) -> str:
        return f"{shortened(address)} ({counts[address]:,} frames)"

    matching = [each for each in counts if not asked or _bare(each) == _bare(asked)]
    if not matching:
        raise UsageError(
            f"{table.path} has no swap chain {asked!r}. It has {_first_few(map(described, counts))}."
        )
    main = matching[0]
    if not (others := [each for each in counts if each != main]):
        return [rows]
    whose = "1 other swap chain" if len(others) == 1 else f"{len(others):,} other swap chains"
    warn(
        f"{table.path}: the swap chain {described(main)} is judged. Left out {len(rows) - counts[main]:,} frames "
        f"of {whose}: {_first_few(map(described, others))}. --swap-chain chooses another."
    )
    return [rows[addresses == each] for each in (main, *others[:_MOST_NAMED])]


def _bare(address: str) -> str:
    return address.strip().lower().removeprefix("0x").lstrip("0")
