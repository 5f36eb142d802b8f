"""Which runs of one machine are versions of one another, and in which order they come."""

from __future__ import annotations

import collections
import enum
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from interop.gate.results import variables
from interop.gate.results.run import Run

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
    runs: list[Run] = field(default_factory=list)
    is_versions: bool = True  # and not two unrelated profiles that were compared live


def lineages(runs: Sequence[Run]) -> list[Lineage]:
    """`runs` are of one machine, oldest first.

    Profiles share a lineage if they are other versions of the same drivers, with the same settings. Any other
    two have one of their own for the times that they were compared live, with the reference first.
    """
    by_profile: dict[str, list[Run]] = collections.defaultdict(list)
    by_pairing: dict[str, list[Run]] = collections.defaultdict(list)
    for run in runs:
        by_profile[run.profile].append(run)
        if run.pairing:
            by_pairing[run.pairing].append(run)

    families: list[list[str]] = []
    for profile in sorted(by_profile, key=bool):  # the machine as it is comes first
        for family in families:
            if _are_related([run for name in family for run in by_profile[name]], by_profile[profile]):
                family.append(profile)
                break
        else:
            families.append([profile])
    family_of = {profile: tuple(family) for family in families for profile in family}

    found: dict[tuple[tuple[str, ...], ...], Lineage] = {}
    for run in runs:
        compared = tuple(
            dict.fromkeys(family_of[each.profile] for each in by_pairing.get(run.pairing, [run]))
        )
        if compared not in found:
            names = (", ".join(profile or "none" for profile in family) for family in compared)
            found[compared] = Lineage(" then ".join(names), is_versions=len(compared) == 1)
        found[compared].runs.append(run)
    return list(found.values())


def _are_related(family: Sequence[Run], runs: Sequence[Run]) -> bool:
    if not {_kind(run) for run in family} & {_kind(run) for run in runs}:
        return False
    by_label = {_plain_label(run): run for run in family}
    for run in runs:
        namesake = by_label.get(_plain_label(run))
        # One version under two names is two builds, unless one is only a name for the machine as it is.
        if namesake and (namesake.profile or namesake.label != run.label or _build(namesake) != _build(run)):
            return False
    return True


def _kind(run: Run) -> tuple[object, ...]:
    """Its drivers, whatever their versions, and its settings but for those that only say where a driver lies."""
    found = run.environment
    settings = {
        (name, value)
        for name, value in found.variables.items()
        if not variables.is_hidden(value) and not re.search(r"[/\\]", value)
    }
    return found.cl_platform, found.gl_gpu or found.gl_renderer.partition(" ")[0], frozenset(settings)


def _build(run: Run) -> tuple[object, ...]:
    return run.environment.variables, run.environment.libraries, run.environment.software


def _plain_label(run: Run) -> str:
    """Without the profile's name, which a live comparison adds to tell two drivers of one version apart."""
    return run.label.removesuffix(f" ({run.profile})")


def labels_in_order(runs: Sequence[Run], order: Order) -> list[str]:
    """Only numbers order versions. Labels that they do not tell apart stay in the order of their first runs."""
    versions = {run.label: _COMMIT_HASH.sub("", _plain_label(run).lower()) for run in runs}
    if order == Order.AUTO:
        names = {re.split(r"v?\d", version)[0].strip(" -_") for version in versions.values()}
        have_numbers = all(re.search(r"\d", version) for version in versions.values())
        is_table = any(run.source == "table" for run in runs)
        order = Order.VERSION if have_numbers and len(names) == 1 and not is_table else Order.DATE
    if order == Order.DATE:
        return list(versions)
    return sorted(versions, key=lambda label: _version_key(versions[label]))


def _version_key(version: str) -> list[tuple[int, int]]:
    """3.9 comes before 3.10, and 24.1-rc2 before 24.1, which comes before 24.1.1."""
    key: list[tuple[int, int]] = []
    for part in re.findall(r"\d{1,30}|[^\W\d_]+|,", f"{version},"):
        if part.isdecimal():
            key.append((_NUMBER, int(part)))
        elif part in _PRE_RELEASES:
            key.append((_PRE_RELEASES.index(part), 0))
        elif part == ",":
            key.append((_END, 0))
    return key
