"""PresentMon's logs. OCAT, CapFrameX and FrameView are built on it, and keep its columns."""

from __future__ import annotations

import collections
import re

import numpy as np
from numpy.typing import NDArray

from interop.errors import UsageError
from interop.gate.results.logs import caps, frames
from interop.gate.results.logs.frames import Choice, Floats, Log, Warn
from interop.system.tables import Table, shortened

TEXTS = ("application", "processid", "swapchainaddress", "resolution", "frametype")
COLUMNS = {
    **dict.fromkeys((*TEXTS, "msbetweenpresents", "cpubusy", "cpuwait", "syncinterval", "allowstearing"), ()),
    "frametime": ("mscpuframetime", "msbetweenappstart"),
    "gpubusy": ("msgpubusy", "msgpuactive"),
    "framegenmultiplier": ("framegenerationmultiplier",),
}
_ALSO_USED = {*TEXTS, "syncinterval", "allowstearing", "gpubusy", "framegenmultiplier"}
# The values of FrameType, in lower case.
_RENDERED = r"application|notset|unspecified|unknown|repeated|na|"
_GENERATED = r".*(intel|amd|nvidia|xess|afmf|fsr|dlss|generated|interpolated).*"
LAYOUTS = (
    ("application", "msbetweenpresents"),
    ("application", "frametime"),
    ("application", "cpubusy", "cpuwait"),
    ("msbetweenpresents",),
)
_MOST_NAMED = 5
Indices = NDArray[np.intp]


@np.errstate(over="ignore", invalid="ignore")  # an absurd value is dropped below
def read(table: Table, choice: Choice, warn: Warn) -> Log:
    layout = table.header.layout
    name, rows = _one_process(table, choice.process, warn)
    chains = _swap_chains(table, rows, choice.swap_chain, warn)
    timed = [column for column in layout if column not in TEXTS]
    columns = table.numbers(timed, frames.NOT_MEASURED)
    row_ms = np.sum(
        [values * _unit_ms(table, column) for column, values in zip(timed, columns, strict=True)], axis=0
    )
    # Release 1.0.0 joined the swap chains, and took any unit for milliseconds. 1.1.0 counted generated frames.
    other_readings = [np.sum(columns, axis=0)[rows], *(row_ms[chain] for chain in chains)]

    chain = chains[0]
    frame_ms, generation = _rendered(table, chain, row_ms[chain])
    frame_ms = frames.possible(table.path, frame_ms, warn, () if generation else np.take(table.lines, chain))
    sync, tearing, gpu_ms = (
        frames.optional_numbers(table, column)[chain]
        for column in ("syncinterval", "allowstearing", "gpubusy")
    )
    has_vsync = np.mean((sync > 0) & (tearing != 1)) > 0.5  # frames tear if the driver overrides the program

    notes = re.findall(r'^"?//([^=\n]+)=([^\n;,"\t]*)', "\n".join(table.preamble), re.MULTILINE)
    known = table.first_row | {key.lower(): value.strip() for key, value in notes}

    def info(*keys: str) -> str:
        return next((known[key] for key in keys if known.get(key)), "")

    noted = info("resolution", "resolutioninfo") or f"{info('width')}x{info('height')}"
    resolution = _resolution(table, chain) or frames.resolution_in(noted)
    return Log(
        "CapFrameX" if notes else "PresentMon",
        frame_ms,
        name,
        is_capped=caps.is_capped(frame_ms, bool(has_vsync), np.nansum(gpu_ms) / frame_ms.sum()),
        settings=resolution | frames.api_in(info("apiinfo", "runtime")) | generation,
        cpu=info("processor", "cpu"),
        gpu=info("gpu"),
        driver=info("base driver version", "gpu driver version", "driver package"),
        left_out=table.left_out([*layout, *_ALSO_USED.intersection(table.cells)]),
        other_readings=tuple(times[frames.is_possible(times)] for times in other_readings),
    )


def _rendered(table: Table, chain: Indices, presented_ms: Floats) -> tuple[Floats, dict[str, str]]:
    """Return the times from one rendered frame to the next, and the setting that says if others were generated.

    PresentMon marks each generated frame, and FrameView gives the number that each rendered frame becomes.
    """
    is_generated = _is_generated(table)[chain]
    if is_generated.any():
        shares = 1.0 - is_generated
        # A driver's own frames share the present of a rendered one, so MsBetweenPresents would count twice.
        if "frametime" in table.cells:
            presented_ms = frames.optional_numbers(table, "frametime")[chain] * _unit_ms(table, "frametime")
    else:
        shares = 1 / np.fmax(frames.optional_numbers(table, "framegenmultiplier")[chain], 1)
    ends = np.flatnonzero(np.diff(np.floor(np.cumsum(shares) + 1e-6), prepend=0))
    if len(ends) == len(chain):
        return presented_ms, {}
    multiplier = max(2, round(len(chain) / max(len(ends), 1)))
    return np.diff(np.nancumsum(presented_ms)[ends], prepend=0), {frames.FRAME_GENERATION: f"{multiplier}x"}


def _is_generated(table: Table) -> NDArray[np.bool_]:
    kinds = table.texts("frametype")
    generated = {kind for kind in set(kinds) if not re.fullmatch(_RENDERED, kind.lower())}
    for kind in sorted(generated):
        if not re.fullmatch(_GENERATED, kind.lower()):
            problem = f"the FrameType '{shortened(kind)}' is not known. Write Application or Generated."
            raise table.error(kinds.index(kind), problem)
    return np.array([kind in generated for kind in kinds])


def _resolution(table: Table, chain: Indices) -> dict[str, str]:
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
    if heading.text.lower().startswith("ms") and stated_ms != 1:
        raise UsageError(
            f"{table.path}: {shortened(heading.text)} is in milliseconds by its name, "
            f"and in {shortened(heading.unit)} by its unit. Name it FrameTime, or remove the unit."
        )
    return stated_ms


def _one_process(table: Table, process: str | None, warn: Warn) -> tuple[str, Indices]:
    names, ids = table.texts("application"), table.texts("processid")
    everyone = collections.Counter(zip(names, ids, strict=True))
    asked = process.strip().lower() if process and any(names + ids) else ""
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
        problem = "several processes" if matching else f"no process {process!r}"
        raise UsageError(
            f"{table.path} has {problem}. Choose one with --process NAME or --process ID.\n{listed}"
        )
    name, pid = matching[0]
    keys = ids if pid else names
    rows = np.flatnonzero(np.array(keys, object) == (pid or name))
    if others := len(set(keys)) - 1:
        whose = "1 other process" if others == 1 else f"{others:,} other processes"
        warn(f"{table.path}: left out {len(keys) - len(rows):,} frames of {whose}.")
    return name, rows


def _swap_chains(table: Table, rows: Indices, asked: str | None, warn: Warn) -> list[Indices]:
    """Return the rows of each, the main one first. A frame's time runs from the last present to the same swap chain."""
    addresses = np.array(table.texts("swapchainaddress"), object)[rows]
    counts = dict(collections.Counter(addresses.tolist()).most_common())

    def listed(chains: list[str]) -> str:
        named = [f"{shortened(address)} ({counts[address]:,} frames)" for address in chains[:_MOST_NAMED]]
        return "; ".join(named) + ("; ..." if len(chains) > _MOST_NAMED else "")

    matching = [address for address in counts if not (asked and address) or _bare(address) == _bare(asked)]
    if not matching:
        raise UsageError(f"{table.path} has no swap chain {asked!r}. It has {listed([*counts])}.")
    main = matching[0]
    if others := [address for address in counts if address != main]:
        whose = "1 other swap chain" if len(others) == 1 else f"{len(others):,} other swap chains"
        warn(
            f"{table.path}: the swap chain {listed([main])} is judged. Left out {len(rows) - counts[main]:,} "
            f"frames of {whose}: {listed(others)}. --swap-chain chooses another."
        )
    return [rows[addresses == address] for address in (main, *others[:_MOST_NAMED])]


def _bare(address: str) -> str:
    return address.strip().lower().removeprefix("0x").lstrip("0")
