"""The checks, by name. Importing them loads no driver."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from interop.demo.scenes.builtin import BUILT_IN
from interop.gate.verify.checks import (
    algorithms,
    compiler,
    devices,
    extra,
    finance,
    resources,
    scenes,
    sharing,
)
from interop.gate.verify.messages import Group
from interop.sharing.checks import Check

Function = Callable[..., Iterator[Check]]  # takes the fixture, and then the arguments

_WITHOUT_ARGUMENTS: dict[Group, Sequence[Function]] = {
    Group.COMPILER: compiler.CHECKS,
    Group.ALGORITHMS: [*algorithms.CHECKS, *finance.CHECKS],
    Group.RESOURCES: resources.CHECKS,
    Group.DEVICES: devices.CHECKS,
    Group.EXTRA: extra.CHECKS,
}
_BUILT_IN_SCENES = {
    label: f"{scene}:{settings}"
    for scene, description in BUILT_IN.items()
    for label, settings in description.verified.items()
}


@dataclass(frozen=True)
class Entry:
    group: Group
    function: Function
    arguments: tuple[str, ...] = ()  # its transport or its scene

    @property
    def short_name(self) -> str:
        return self.function.__name__.replace("_", "-")

    @property
    def needs_gl(self) -> bool:
        return self.group in (Group.SHARING, Group.SCENES) or self.function is extra.optional_texture_formats


def checks(transports: Sequence[str], users_scenes: Sequence[str]) -> dict[str, Entry]:
    """In the order in which they run."""
    entries = []
    for transport in transports:
        for function in sharing.CHECKS:
            entries.append((f"sharing/{transport}", Entry(Group.SHARING, function, (transport,))))
        # Under another name, so that the gate leaves it out: its scenes use none, and older baselines lack it.
        entries.append((f"images/{transport}", Entry(Group.SHARING, sharing.texture_kinds, (transport,))))
    for label, spec in ({spec: spec for spec in users_scenes} or _BUILT_IN_SCENES).items():
        entries += [(f"scenes/{label}", Entry(Group.SCENES, function, (spec,))) for function in scenes.CHECKS]
    for group, functions in _WITHOUT_ARGUMENTS.items():
        entries += [(group.value, Entry(group, function)) for function in functions]
    return {f"{prefix}/{entry.short_name}": entry for prefix, entry in entries}
