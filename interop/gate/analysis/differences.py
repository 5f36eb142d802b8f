"""How two environments differ, and which of those differences mean that something broke."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from interop.gate.results import variables
from interop.gate.results.run import Environment, Run

_TOLD_ELSEWHERE = ("passed_over", "devices_passed_over", "program", "variables_version")
_MOST_LISTED = 8


@dataclass(frozen=True)
class Difference:
    name: str
    before: str  # of a list: the first few of `only_before`
    after: str
    only_before: Sequence[str] = ()  # of a list: all that only this run has
    only_after: Sequence[str] = ()


def between(before: Run, after: Run) -> list[Difference]:
    first, second = (msgspec.structs.asdict(run.environment) | _clocks(run) for run in (before, after))
    first["variables"], second["variables"] = variables.comparable(before.environment, after.environment)
    found = []
    for name, old in first.items():
        new = second[name]
        if name in _TOLD_ELSEWHERE or old == new:
            continue
        if isinstance(old, dict) and isinstance(new, dict):
            keys = [key for key in old | new if old.get(key) != new.get(key)]
            found += [Difference(key, old.get(key, ""), new.get(key, "")) for key in keys]
        elif isinstance(old, list):
            gone, added = sorted(set(old) - set(new)), sorted(set(new) - set(old))
            found.append(Difference(name, _listed(gone), _listed(added), gone, added))
        else:
            found.append(Difference(name, old, new))
    return found


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_LISTED
    return ", ".join(names[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")


def _clocks(run: Run) -> dict[str, str]:
    states = [sample.gpu for scene in run.scenes for sample in scene.samples if sample.gpu]
    clocks_mhz = [state.clock_mhz for state in states if state.clock_mhz]
    return {
        "gpu_clock_mhz": str(max(clocks_mhz, default="")),
        "gpu_throttled_by": ", ".join(sorted({why for state in states for why in state.throttled_by})),
    }


def drivers_differ(before: Environment, after: Environment) -> bool:
    """Return whether the drivers' versions or settings differ."""
    names = ("cl_driver", "cl_device", "gl_version", "gl_renderer", "variables")
    return any(getattr(before, name) != getattr(after, name) for name in names)


def breakages(before: Environment, after: Environment) -> Iterator[str]:
    if before.program != after.program:  # each program has its own, in its measurement
        return
    if before.program:
        yield from _of_a_program(before, after)
    for device, reason in after.devices_passed_over.items():
        if len(after.devices_passed_over) > len(before.devices_passed_over):
            yield f"{device} no longer works: {reason}"
    if before.cl_gpu and before.cl_gpu.split()[0] not in " ".join(after.cl_gpus):
        yield f"{before.cl_device} has vanished, and OpenCL runs on {after.cl_device}"
    elif before.cl_gpu and not after.cl_gpu:
        yield f"OpenCL fell from {before.cl_device} to the CPU"
    if before.gl_gpu and not after.gl_gpu:
        yield f"GL fell from {before.gl_renderer} to software ({after.gl_renderer})"
    for what, old, new in (
        ("buffers", before.transport, after.transport),
        ("textures", before.texture_transport, after.texture_transport),
    ):
        if old not in ("", "copy") and new == "copy":
            why = f" ({after.passed_over[old]})" if old in after.passed_over else ""
            yield f"zero-copy was lost: {what} went from {old} to copy{why}"


def _of_a_program(before: Environment, after: Environment) -> Iterator[str]:
    if before.cl_device and not after.cl_device:
        yield f"{before.program} no longer uses OpenCL"
    if before.gl_renderer and not after.gl_renderer:
        yield f"{before.program} no longer uses GL"


def obstacle(before: Run, after: Run) -> str:
    """Why FPS from the two cannot be compared, though nothing broke."""
    first, second = before.environment, after.environment
    if first.program != second.program:
        return ""
    if first.display != second.display:
        return f"the displays differ ({first.display}, {second.display}). Measure both on one"
    if first.cl_gpu and second.cl_gpu not in ("", first.cl_gpu) and first.cl_gpu in second.cl_gpus:
        return f"the GPUs differ ({first.cl_device}, {second.cl_device}). Choose one with --device"
    return ""
