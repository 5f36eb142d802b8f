"""The first slow or broken one of an ordered list, each judged against the first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from interop.gate.results.outcomes import Verdict


@dataclass(frozen=True)
class Bisection:
    verdict: Verdict
    reason: str
    first_bad: str | None = None
    last_good: str | None = None
    in_order: bool = True  # all before the first bad one are good, and all after it bad


def search(
    names: Sequence[str], judge: Callable[[str], Verdict], looks_bad: Callable[[str], bool]
) -> Bisection:
    """`judge` gives a verdict, and is dear. `looks_bad` is a cheap guess.

    A binary search cannot see by itself that the order is wrong, so what it passed over is screened, and
    judged if the screening does not fit.
    """
    found = {0: Verdict.PASS}

    def boundary() -> tuple[int, int]:
        bad = min((place for place in found if found[place].is_bad), default=len(names))
        return max(place for place in found if place < bad and found[place].is_good), bad

    def narrow() -> None:
        while between := [place for place in range(*boundary()) if place not in found]:
            has_bad = boundary()[1] < len(names)
            place = between[len(between) // 2] if has_bad else between[-1]
            found[place] = judge(names[place])

    narrow()
    for place, name in enumerate(names):
        if place not in found and looks_bad(name) != (place > boundary()[0]):
            found[place] = judge(name)
            narrow()

    good, bad = boundary()
    unsure = ", ".join(names[good + 1 : bad])
    if bad == len(names):
        if unsure := ", ".join(names[place] for place in sorted(found) if not found[place].is_good):
            reason = f"None is clearly slower than {names[0]}, but {unsure} could not be judged."
            return Bisection(Verdict.INCONCLUSIVE, reason)
        return Bisection(
            Verdict.PASS, f"None that started is slower than {names[0]} or broken.", last_good=names[good]
        )
    what = "broken" if found[bad] == Verdict.BROKEN else "slow"
    reason = f"{names[bad]} is the first {what} one; {names[good]} is the last good one before it."
    if unsure:
        reason += f" But {unsure} could not be judged, so the change may have begun there."
    if later := [names[place] for place in sorted(found) if place > bad and found[place].is_good]:
        reason += f" The order does not explain the results: {', '.join(later)} came later and did well."
    return Bisection(found[bad], reason, names[bad], names[good], not later)
