"""How two environments differ, and which of those differences mean that something broke."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from interop.gate.analysis.drift import Measured
from interop.gate.results import variables
from interop.gate.results.run import Environment, Run

_NOT_LISTED = ("passed_over", "devices_passed_over", "program", "variables_version", "other_libraries")
_MAX_LISTED = 8


@dataclass(frozen=True)
class Difference:
    name: str
    before: str  # of a list: the first few of `only_before`
    after: str
    only_before: Sequence[str] = ()  # of a list: all that only this run has
    only_after: Sequence[str] = ()


def between(before: Run, after: Run) -> list[Difference]:
    """Return what differs in the two runs' drivers, variables, software and GPU clocks."""
    first, second = (msgspec.structs.asdict(run.environment) | _clocks(run) for run in (before, after))
    first["variables"], second["variables"] = variables.comparable(before.environment, after.environment)
    found = []
    for name, old in first.items():
        new = second[name]
        if name in _NOT_LISTED or old == new:
            continue
        if isinstance(old, dict) and isinstance(new, dict):
            keys = [key for key in old | new if old.get(key) != new.get(key)]
            found += [Difference(key, old.get(key, ""), new.get(key, "")) for key in keys]
        elif isinstance(old, list):
            gone, added = sorted(set(old) - set(new)), sorted(set(new) - set(old))
            found.append(Difference(name, _listed(gone), _listed(added), gone, added))
        else:
            found.append(Difference(name, old, new))
    return [*found, *_swapped_libraries(before, after)]


def _swapped_libraries(before: Run, after: Run) -> list[Difference]:
    """Return the libraries, apart from the drivers, of which a program loaded another build."""
    found: dict[str, Difference] = {}
    for later in after.scenes:
        earlier = before.scene(later.name)
        if earlier and earlier.environment and later.environment:
            old, new = earlier.environment.other_libraries, later.environment.other_libraries
            swapped = [name for name in old if name in new and old[name] != new[name]]
            found |= {name: Difference(name, old[name], new[name]) for name in swapped}
    return list(found.values())


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MAX_LISTED
    return ", ".join(names[:_MAX_LISTED]) + (f" and {more} more" if more > 0 else "")


def _clocks(run: Run) -> dict[str, str]:
    states = [sample.gpu for scene in run.scenes for sample in scene.samples if sample.gpu]
    clocks_mhz = [state.clock_mhz for state in states if state.clock_mhz]
    return {
        "gpu_clock_mhz": str(max(clocks_mhz, default="")),
        "gpu_throttled_by": ", ".join(sorted({why for state in states for why in state.throttled_by})),
    }


def drivers_differ(before: Measured, after: Measured) -> bool:
    """Return whether two measurements had different versions or settings of the drivers."""
    old, new = (measurement.environment or run.environment for run, measurement in (before, after))
    names = ("cl_driver", "cl_device", "gl_version", "gl_renderer", "variables")
    return any(getattr(old, name) != getattr(new, name) for name in names)


def breakages(before: Environment, after: Environment) -> Iterator[str]:
    """Yield a line on each device, API or way of sharing that was in use and no longer is."""
    if before.program != after.program:  # the two describe different processes
        return
    for api, old, new in (
        ("OpenCL", before.cl_device, after.cl_device),
        ("GL", before.gl_renderer, after.gl_renderer),
    ):
        if before.program and old and not new:
            yield f"{before.program} no longer uses {api}"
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
