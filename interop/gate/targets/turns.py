"""Two processes take turns, A B B A, in blocks so short that both meet the same noise."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

Side = TypeVar("Side")
Task = TypeVar("Task")
Reply = TypeVar("Reply")

_BLOCK_SECONDS_IN_TURNS, _BLOCK_SECONDS_ALONE = 0.02, 1


def blocks(frames: int, frame_seconds: float, sides: int = 1) -> list[int]:
    """The frames of each block."""
    block_seconds = _BLOCK_SECONDS_IN_TURNS if sides > 1 else _BLOCK_SECONDS_ALONE
    block = max(round(block_seconds / frame_seconds), 1)
    return [min(block, frames - done) for done in range(0, frames, block)]


def take(
    sides: Sequence[Side], tasks: Iterable[Task], turn: Callable[[Side, Task], Reply]
) -> list[list[Reply]]:
    """Each side's replies to all the tasks."""
    replies: list[list[Reply]] = [[] for _ in sides]
    order = list(range(len(sides)))
    for task in tasks:
        for place in order:
            replies[place].append(turn(sides[place], task))
        order.reverse()
    return replies
