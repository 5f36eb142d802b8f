"""Inside the stage that changed: the call, kernel or shader program that holds most of the change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from interop.gate.results.run import Part

_LEADS = 0.6  # the share of its stage's change from which one part is the culprit
_LEAST_OF_THE_STAGE = 0.5  # of the stage's change, which its parts must show


@dataclass(frozen=True)
class Culprit:
    kind: str  # call, kernel or shader
    name: str
    before_ms: float  # in a frame, as is `count`
    after_ms: float
    share_percent: float  # of the whole change
    count: float  # calls, launches or draws
    source: str = ""  # of a shader program

    @property
    def title(self) -> str:
        return f"call {self.name}" if self.kind == "call" else f'{self.kind} "{self.name}"'


@dataclass(frozen=True)
class Suspects:
    """The parts of one stage, from the one that changed most."""

    ranked: Sequence[Culprit] = ()
    culprit: Culprit | None = None


def among(
    before: Sequence[Part],
    after: Sequence[Part],
    stage: str,
    stage_change_ms: float,
    stage_share_percent: float,
) -> Suspects:
    """Parts may have been timed apart from the stages, so each gets its own share of the stage's share."""
    if not (before and after):
        return Suspects()
    sign = 1 if stage_change_ms > 0 else -1
    old, new = (
        {(each.kind, each.name): each for each in side if each.stage == stage} for side in (before, after)
    )
    pairs = [(_in(old, part), _in(new, part)) for part in (old | new).values()]
    moved = [sign * (second.ms - first.ms) for first, second in pairs]
    if not pairs or sum(moved) < _LEAST_OF_THE_STAGE * abs(stage_change_ms):
        return Suspects()
    total_ms = sum(max(each, 0) for each in moved)

    def suspect(first: Part, second: Part) -> Culprit:
        share_percent = stage_share_percent * sign * (second.ms - first.ms) / total_ms
        count, source = second.count or first.count, second.source or first.source
        return Culprit(second.kind, second.name, first.ms, second.ms, share_percent, count, source)

    ranked = sorted((suspect(*pair) for pair in pairs), key=lambda each: each.share_percent, reverse=True)
    # A call that got slow for every kernel or shader alike is itself the culprit.
    by_call = [
        suspect(
            _in_call(call, [first for first, _ in pairs]), _in_call(call, [second for _, second in pairs])
        )
        for call in dict.fromkeys(part.call for _, part in pairs if part.call)
    ]
    leading = [each for each in (*ranked, *by_call) if each.share_percent >= _LEADS * stage_share_percent]
    return Suspects(ranked, leading[0] if leading else None)


def _in(side: dict[tuple[str, str], Part], like: Part) -> Part:
    return side.get((like.kind, like.name)) or Part(
        like.kind, like.name, like.stage, ms=0, count=0, call=like.call
    )


def _in_call(call: str, parts: Sequence[Part]) -> Part:
    """The time until the call returned, without the work that it started."""
    using = [each for each in parts if each.call == call]
    return Part("call", call, "", sum(each.call_ms for each in using), sum(each.count for each in using))
