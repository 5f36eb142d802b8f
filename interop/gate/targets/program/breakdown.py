"""From the probe's timings to a frame's stages and parts, a sweep of sizes, and a timeline."""

from __future__ import annotations

import collections
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from interop.gate.results.privacy import scrubbed
from interop.gate.results.run import HandOver, Part, StageTime
from interop.gate.targets.contract import Explanation
from interop.gate.targets.program import messages
from interop.sharing import stages

_MOST_PARTS, _MOST_SOURCES, _MOST_SOURCE_CHARACTERS = 200, 16, 2**14


@dataclass(frozen=True)
class Profiled:
    """Some frames of one process, with each call timed."""

    frames: int
    wall_ns: int
    profiles: Sequence[messages.Profile]


def of_turns(turns: Sequence[messages.Frames]) -> Profiled:
    frame_ns = [ns for turn in turns for ns in turn.frame_ns]
    return Profiled(len(frame_ns), sum(frame_ns), [turn.profile for turn in turns if turn.profile])


def _name(kind: str, name: str) -> str:
    return f"program {name}" if kind == "shader" else name


def explanation(repeats: Sequence[Profiled], notes: Sequence[messages.Note]) -> Explanation:
    """Each figure is the median over the processes, so that one stall blames nothing."""
    all_stages = [stage_times(each) for each in repeats]
    medians = {}
    for stage in dict.fromkeys(stage for each in all_stages for stage in each):
        times = [each.get(stage, StageTime(0, 0)) for each in all_stages]
        medians[stage] = StageTime(
            _median([each.wall_ms for each in times]), _median([each.cpu_ms for each in times])
        )
    return Explanation(stages=medians, parts=_parts(repeats, notes))


def stage_times(profiled: Profiled) -> dict[str, StageTime]:
    wall_ns, cpu_ns = collections.Counter[str](), collections.Counter[str]()
    for profile in profiled.profiles:
        for part in profile.parts:
            wall_ns[part.stage] += part.call_ns + part.wait_ns
            cpu_ns[part.stage] += part.cpu_ns
    # The calls of several threads can add up to more than the frame.
    wall_ns[stages.OUTSIDE] = max(profiled.wall_ns - wall_ns.total(), 0)
    cpu_ns[stages.OUTSIDE] = max(sum(each.cpu_ns for each in profiled.profiles) - cpu_ns.total(), 0)
    scale = 1e-6 / profiled.frames
    return {stage: StageTime(scale * wall_ns[stage], scale * cpu_ns[stage]) for stage in wall_ns}


def _parts(repeats: Sequence[Profiled], notes: Sequence[messages.Note]) -> list[Part]:
    found: dict[tuple[str, str], list[list[messages.Part]]] = {}  # for each process, those of its turns
    for place, profiled in enumerate(repeats):
        for profile in profiled.profiles:
            for part in profile.parts:
                found.setdefault((part.kind, part.name), [[] for _ in repeats])[place].append(part)

    def a_frame(key: tuple[str, str], *fields: str, scale: float = 1) -> float:
        totals = [sum(getattr(part, field) for part in parts for field in fields) for parts in found[key]]
        return _median([scale * total / each.frames for total, each in zip(totals, repeats, strict=True)])

    ms = {key: a_frame(key, "call_ns", "wait_ns", scale=1e-6) for key in found}
    longest = sorted(found, key=ms.__getitem__, reverse=True)[:_MOST_PARTS]
    with_source = [key for key in longest if key[0] == "shader"][:_MOST_SOURCES]
    result = []
    for key in longest:
        first = next(part for parts in found[key] for part in parts)
        result.append(
            Part(
                kind=first.kind,
                name=_name(*key),
                stage=first.stage,
                ms=ms[key],
                count=a_frame(key, "count"),
                call=first.call,
                call_ms=a_frame(key, "call_ns", scale=1e-6),
                size_bytes=round(a_frame(key, "bytes")),
                source=_source(int(first.name), notes) if key in with_source else "",
            )
        )
    return result


def _source(number: int, notes: Sequence[messages.Note]) -> str:
    texts = [note.source for note in notes if isinstance(note, messages.Shader) and note.number == number]
    return scrubbed("\n".join(text.strip()[:_MOST_SOURCE_CHARACTERS] for text in dict.fromkeys(texts)))


def hand_overs(sweeps: Mapping[int, messages.Sweep]) -> list[HandOver]:
    found = []
    for size_bytes, sweep in sweeps.items():
        times_ns = {
            "acquire": sweep.acquire_ns,
            "release": sweep.release_ns,
            "upload": sweep.write_ns,
            "readback": sweep.read_ns,
        }
        if stage_ms := {
            stage: _median([ns / 1e6 for ns in times]) for stage, times in times_ns.items() if times
        }:
            found.append(HandOver(size_bytes, stage_ms))
    return found


def spans(profiled: Profiled) -> list[stages.Span]:
    found = [
        stages.Span(span.track, _name(span.kind, span.name), span.started_ns / 1e9, span.took_ns / 1e9)
        for profile in profiled.profiles
        for span in profile.spans
    ]
    return sorted(found, key=lambda span: span.start_seconds)


def _median(values: Sequence[float]) -> float:
    return round(statistics.median(values), 4)
