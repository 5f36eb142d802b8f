"""Inside the stage that changed: the call, kernel or shader program that holds most of the change."""

from collections.abc import Sequence
from dataclasses import dataclass

from interop.gate.results.run import Part

LEADING_SHARE = 0.6  # of a change, from which one stage or one part is its cause
_MIN_SHOWN_SHARE = 0.5  # of the stage's change, which its parts must show


@dataclass(frozen=True)
class Culprit:
    kind: str  # call, kernel or shader; in a program that never swaps also launch or build
    name: str
    before_ms: float  # in a frame, as is `count`
    after_ms: float
    share_percent: float  # of the whole change
    count: float  # calls, launches or draws
    source: str = ""  # of a shader program
    capture: str = ""  # the digest of a kernel's captured launch

    @property
    def title(self) -> str:
        titles = {"call": "call {}", "launch": 'launch of "{}"', "build": "compiling of the program with {}"}
        return titles.get(self.kind, f'{self.kind} "{{}}"').format(self.name)


def find(
    before: Sequence[Part], after: Sequence[Part], stage: str, change_ms: float, share_percent: float
) -> tuple[Culprit | None, list[Culprit]]:
    """Return the culprit in a stage that changed by `change_ms`, and the stage's parts from the most changed.

    Parts may have been timed apart from the stages, so they divide the stage's own share among them.
    """
    sign = 1 if change_ms > 0 else -1
    old, new = (
        {(part.kind, part.name): part for part in side if part.stage == stage} for side in (before, after)
    )
    pairs = []
    for key, part in (old | new).items():
        absent = Part(part.kind, part.name, stage, ms=0, count=0, call=part.call)
        pairs.append((old.get(key, absent), new.get(key, absent)))
    moved_ms = [sign * (second.ms - first.ms) for first, second in pairs]
    if not (before and after and pairs) or sum(moved_ms) < _MIN_SHOWN_SHARE * abs(change_ms):
        return None, []
    total_ms = sum(max(ms, 0) for ms in moved_ms)

    def suspect(first: Part, second: Part) -> Culprit:
        own_percent = share_percent * sign * (second.ms - first.ms) / total_ms
        count, source = second.count or first.count, second.source or first.source
        return Culprit(second.kind, second.name, first.ms, second.ms, own_percent, count, source)

    ranked = sorted((suspect(*pair) for pair in pairs), key=lambda part: part.share_percent, reverse=True)
    # A call that got slow for every kernel or shader alike is itself the culprit.
    calls = [
        suspect(*(_call_alone(call, side) for side in zip(*pairs, strict=True)))
        for call in dict.fromkeys(part.call for _, part in pairs if part.call)
    ]
    leading = (part for part in (*ranked, *calls) if part.share_percent >= LEADING_SHARE * share_percent)
    return next(leading, None), ranked


def _call_alone(call: str, parts: Sequence[Part]) -> Part:
    """Return the time until the call returned, without the work that it started."""
    using = [part for part in parts if part.call == call]
    return Part("call", call, "", sum(part.call_ms for part in using), sum(part.count for part in using))
