"""Finding where a program's phases lie by the frame clock.

Loading takes no time by that clock. So a program that begins each scene's time after loading it, as a benchmark does,
gets further ahead of the watch with every scene.
"""

from __future__ import annotations

import itertools
import time
from collections.abc import Sequence

from interop.gate.measuring import experiments, splitting
from interop.gate.measuring.splitting import Turn
from interop.gate.targets.contract import Purpose, Stretch, Target, Watched
from interop.gate.targets.driver import Driver, DriverError

_TURN_SECONDS = 0.5
_MARGIN_SECONDS = 2  # past the watch's last turn


def take(target: Target, driver: Driver, watched: Sequence[Turn]) -> list[Turn]:
    """Run the frame clock fast through all that was watched. Return no turns if that fails, or saves no time."""
    end, turns = watched[-1].position, list[Turn]()
    deadline = time.monotonic() + watched[-1].started_seconds
    try:
        with experiments.started(target, [driver], Purpose.SURVEY) as (running,):
            assert isinstance(running, Watched)
            while not running.has_ended:
                position = running.position
                if (position.process, position.seconds) > (end.process, end.seconds + _MARGIN_SECONDS):
                    break
                if time.monotonic() > deadline:
                    return []
                steps = running.run_for(_TURN_SECONDS)
                if steps.count:
                    turns.append(Turn(position, position.seconds, steps, 0))
    except DriverError:
        return []
    return turns


def seconds_of(stretch: Stretch, phase: Sequence[Turn], surveyed: Sequence[Turn]) -> float | None:
    """Return the time nearest to the stretch's own at which the survey has room for it in the same work."""
    wanted_seconds, found = stretch.position.seconds, []
    for is_same, group in itertools.groupby(surveyed, lambda turn: splitting.are_same_work(phase, [turn])):
        if is_same:
            starts = [turn.position.seconds for turn in group]
            latest_seconds = starts[-1] + _TURN_SECONDS - stretch.seconds
            found.append(max(min(wanted_seconds, latest_seconds), starts[0]))
    return min(found, key=lambda seconds: abs(seconds - wanted_seconds), default=None)
