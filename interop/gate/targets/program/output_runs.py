"""Running a program to its end, apart from any timing, to see what it writes under each driver."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence
from typing import BinaryIO

from interop.gate.results import privacy
from interop.gate.results.commands import Content, OutputFile
from interop.gate.targets.driver import Driver
from interop.gate.targets.program import outputs, process
from interop.gate.targets.program.definition import Clock, Program
from interop.sharing.checks import Status

_MIN_SPAN_SECONDS = 1.1  # a file that holds the time of day must get the chance to differ from itself
# The orders in which two drivers write their outputs. The second is run only if the first shows a difference.
_FIRST_RUNS, _CONFIRMING_RUNS, _RUNS_ALONE = (0, 1), (0, 0, 1, 0, 1, 0), (0, 0, 0)


def written(program: Program, drivers: Sequence[Driver]) -> list[list[OutputFile]]:
    """Run the command under each driver until it is clear whether its files agree, and whether they repeat."""
    runs: list[dict[str, list[Content | None]]] = [{name: [] for name in program.outputs} for _ in drivers]
    offsets: dict[str, int] = {}
    references: dict[str, BinaryIO] = {}  # an open file can still be read once it has been removed

    def write(place: int) -> None:
        with process.start(drivers[place], program, Clock.REAL, has_probe=False) as ended:
            ended.wait_for_end()
            for name, expanded in zip(program.outputs, ended.program.outputs, strict=True):
                path, earlier = outputs.path_of(ended.program, expanded), runs[0][name]
                if not path.is_file():
                    if not (earlier or drivers[place].has_reference):
                        raise ended.failure(Status.BAD_INPUT, f"did not write its output {name}")
                    runs[place][name].append(None)
                    continue
                with path.open("rb") as file:
                    content = outputs.content(file)
                    if not earlier:
                        references[name] = stack.enter_context(path.open("rb"))
                    elif place and name in references and content != earlier[0] and name not in offsets:
                        offsets[name] = outputs.first_difference(references[name], file)
                runs[place][name].append(content)

    if not program.outputs:
        return [[] for _ in drivers]
    with contextlib.ExitStack() as stack:
        started = time.monotonic()
        *first, last = _FIRST_RUNS if len(drivers) == 2 else _RUNS_ALONE
        for place in first:
            write(place)
        if len(drivers) == 1:
            time.sleep(max(started + _MIN_SPAN_SECONDS - time.monotonic(), 0))
        write(last)
        for place in _CONFIRMING_RUNS if runs[0] != runs[-1] else ():
            write(place)
    return [
        [
            OutputFile(privacy.scrubbed(name), contents, offsets.get(name) if place else None)
            for name, contents in side.items()
        ]
        for place, side in enumerate(runs)
    ]
