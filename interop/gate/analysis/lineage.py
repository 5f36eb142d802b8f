"""Which runs are versions of one another, and in which order they come."""

import collections
import enum
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from interop.gate.results import variables
from interop.gate.results.run import Run

Key = TypeVar("Key")

_COMMIT_HASH = re.compile(r"\b(?=\d*[a-f])[0-9a-f]{7,40}\b")
_PRE_RELEASES = ("dev", "devel", "alpha", "beta", "pre", "rc")
_END, _NUMBER = len(_PRE_RELEASES), len(_PRE_RELEASES) + 1  # ranks, after those of the pre-releases


class Order(enum.StrEnum):
    AUTO = "auto"  # by version where the labels are versions of one thing, and otherwise by date
    VERSION = "version"
    DATE = "date"


@dataclass(frozen=True)
class Lineage:
    """Runs that can stand in one series, oldest first."""

    profiles: str  # what sets it apart from the machine's other lineages
    runs: list[Run]
    is_versions: bool  # and not two unrelated profiles that were compared live


def lineages(runs: Sequence[Run]) -> list[Lineage]:
    """Group the runs, which are oldest first, into each machine's lineages."""
    by_machine = _grouped(runs, lambda run: run.machine.key)
    return [lineage for own in by_machine.values() for lineage in _of_one_machine(own)]


def _grouped(runs: Sequence[Run], key: Callable[[Run], Key]) -> dict[Key, list[Run]]:
    groups = collections.defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return groups


def _of_one_machine(runs: Sequence[Run]) -> Iterator[Lineage]:
    """Yield one machine's lineages.

    Profiles share a lineage if they are other versions of the same drivers, with the same settings. Any other
    two have one of their own for the times that they were compared live, with the reference first.
    """
    by_profile = _grouped(runs, lambda run: run.profile)
    by_pairing = _grouped(runs, lambda run: run.pairing or run.id)
    families: list[list[str]] = []
    for profile in sorted(by_profile, key=bool):  # the machine as it is comes first
        for family in families:
            if _are_related([run for name in family for run in by_profile[name]], by_profile[profile]):
                family.append(profile)
                break
        else:
            families.append([profile])
    family_of = {profile: tuple(family) for family in families for profile in family}

    def compared_families(run: Run) -> tuple[tuple[str, ...], ...]:
        partners = by_pairing[run.pairing or run.id]
        return tuple(dict.fromkeys(family_of[partner.profile] for partner in partners))

    for compared, own in _grouped(runs, compared_families).items():
        names = (", ".join(profile or "none" for profile in family) for family in compared)
        yield Lineage(" then ".join(names), own, is_versions=len(compared) == 1)


def _are_related(family: Sequence[Run], runs: Sequence[Run]) -> bool:
    if not {_driver_kind(run) for run in family} & {_driver_kind(run) for run in runs}:
        return False
    by_label = {run.base_label or run.label: run for run in family}
    for run in runs:
        namesake = by_label.get(run.base_label or run.label)
        # One version under two names is two builds, unless one is only a name for the machine as it is.
        if namesake and (namesake.profile or namesake.label != run.label or _build(namesake) != _build(run)):
            return False
    return True


def _driver_kind(run: Run) -> tuple[object, ...]:
    """Return the drivers without their versions, and the settings without those that only say where a driver is."""
    environment = run.environment
    settings = {
        (name, value)
        for name, value in environment.variables.items()
        if not variables.is_hidden(value) and not re.search(r"[/\\]", value)
    }
    return (
        environment.cl_platform,
        environment.gl_gpu or environment.gl_renderer.partition(" ")[0],
        frozenset(settings),
    )


def _build(run: Run) -> tuple[object, ...]:
    return run.environment.variables, run.environment.libraries, run.environment.software


def labels_in_order(runs: Sequence[Run], order: Order) -> list[str]:
    """Return the labels in order. Only numbers order versions, and ties keep the order of their first runs."""
    versions = {run.label: _COMMIT_HASH.sub("", (run.base_label or run.label).lower()) for run in runs}
    if order == Order.AUTO:
        names = {re.split(r"v?\d", version)[0].strip(" -_") for version in versions.values()}
        have_numbers = all(re.search(r"\d", version) for version in versions.values())
        is_table = any(run.source == "table" for run in runs)
        order = Order.VERSION if have_numbers and len(names) == 1 and not is_table else Order.DATE
    if order == Order.DATE:
        return list(versions)
    return sorted(versions, key=lambda label: _version_key(versions[label]))


def _version_key(version: str) -> list[tuple[int, int]]:
    """Return a key by which 3.9 comes before 3.10, and 24.1-rc2 before 24.1, which comes before 24.1.1."""
    key: list[tuple[int, int]] = []
    for part in re.findall(r"\d{1,30}|[^\W\d_]+|,", f"{version},"):
        if part.isdecimal():
            key.append((_NUMBER, int(part)))
        elif part in _PRE_RELEASES:
            key.append((_PRE_RELEASES.index(part), 0))
        elif part == ",":
            key.append((_END, 0))
    return key
