"""A binary search for the first slow or broken driver in an ordered list, each judged against the first."""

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
    """Find the first bad name. `judge` gives a verdict and is slow, while `looks_bad` is a quick guess.

    A binary search cannot see by itself that the order is wrong, so what it passed over is screened, and
    judged if the screening does not fit.
    """
    verdicts = {0: Verdict.PASS}

    def boundary() -> tuple[int, int]:
        bad = min((index for index in verdicts if verdicts[index].is_bad), default=len(names))
        return max(index for index in verdicts if index < bad and verdicts[index].is_good), bad

    def narrow() -> None:
        while between := [index for index in range(*boundary()) if index not in verdicts]:
            has_bad = boundary()[1] < len(names)
            index = between[len(between) // 2] if has_bad else between[-1]
            verdicts[index] = judge(names[index])

    narrow()
    for index, name in enumerate(names):
        if index not in verdicts and looks_bad(name) != (index > boundary()[0]):
            verdicts[index] = judge(name)
            narrow()

    good, bad = boundary()
    if bad == len(names):
        if unsure := ", ".join(names[index] for index in sorted(verdicts) if not verdicts[index].is_good):
            reason = f"None is clearly slower than {names[0]}, but {unsure} could not be judged."
            return Bisection(Verdict.INCONCLUSIVE, reason)
        return Bisection(
            Verdict.PASS, f"None that started is slower than {names[0]} or broken.", last_good=names[good]
        )
    what = "broken" if verdicts[bad] == Verdict.BROKEN else "slow"
    reason = f"{names[bad]} is the first {what} one; {names[good]} is the last good one before it."
    if unsure := ", ".join(names[good + 1 : bad]):
        reason += f" But {unsure} could not be judged, so the change may have begun there."
    if later := [names[index] for index in sorted(verdicts) if index > bad and verdicts[index].is_good]:
        reason += f" The order does not explain the results: {', '.join(later)} came later and did well."
    return Bisection(verdicts[bad], reason, names[bad], names[good], not later)
