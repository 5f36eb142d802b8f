"""From the probe's timings to a step's stages and parts, a hand-over's times, and a timeline."""

from __future__ import annotations

import collections
import statistics
from collections.abc import Mapping, Sequence

from interop.gate.results.privacy import scrubbed
from interop.gate.results.run import HandOver, Part, StageTime
from interop.gate.targets.contract import Breakdown
from interop.gate.targets.program import messages
from interop.sharing import stages

_MAX_SOURCE_CHARACTERS = 2**14


def profile(
    steps: int, wall_ns: int, profiles: Sequence[messages.Profile], sources: Mapping[str, str]
) -> Breakdown:
    """Add up the profiles of a program's processes, which ran these steps in this time."""
    stage_ns, stage_cpu_ns = collections.Counter[str](), collections.Counter[str]()
    by_name: dict[tuple[str, str], list[messages.Part]] = {}
    for part in (part for found in profiles for part in found.parts):
        stage_ns[part.stage] += part.call_ns + part.wait_ns
        stage_cpu_ns[part.stage] += part.cpu_ns
        by_name.setdefault((part.kind, part.name), []).append(part)
    # The calls of several threads can add up to more than the frame.
    stage_ns[stages.OUTSIDE] = max(wall_ns - stage_ns.total(), 0)
    stage_cpu_ns[stages.OUTSIDE] = max(sum(found.cpu_ns for found in profiles) - stage_cpu_ns.total(), 0)

    scale = 1e-6 / steps
    stage_times = {
        stage: StageTime(scale * ns, scale * stage_cpu_ns[stage]) for stage, ns in stage_ns.items()
    }
    parts = [
        Part(
            kind=kind,
            name=_name(kind, name),
            stage=same[0].stage,
            ms=scale * sum(part.call_ns + part.wait_ns for part in same),
            count=sum(part.count for part in same) / steps,
            call=same[0].call,
            call_ms=scale * sum(part.call_ns for part in same),
            size_bytes=round(sum(part.bytes for part in same) / steps),
            source=sources.get(name, "") if kind == "shader" else "",
        )
        for (kind, name), same in by_name.items()
    ]
    return Breakdown(steps, stage_times, parts)


def _name(kind: str, name: str) -> str:
    return f"program {name}" if kind == "shader" else name


def shader_sources(notes: Sequence[messages.Note]) -> dict[str, str]:
    """Return the text of all stages of each shader program, by the probe's name for it."""
    texts: dict[str, list[str]] = {}
    for note in notes:
        if isinstance(note, messages.Shader):
            texts.setdefault(str(note.number), []).append(note.source.strip()[:_MAX_SOURCE_CHARACTERS])
    return {name: scrubbed("\n".join(dict.fromkeys(of_stages))) for name, of_stages in texts.items()}


def hand_over(size_bytes: int, sweep: messages.Sweep) -> HandOver:
    times_ns = {
        "acquire": sweep.acquire_ns,
        "release": sweep.release_ns,
        "upload": sweep.write_ns,
        "readback": sweep.read_ns,
    }
    return HandOver(size_bytes, {stage: statistics.median(ns) / 1e6 for stage, ns in times_ns.items() if ns})


def spans(profiles: Sequence[messages.Profile]) -> list[stages.Span]:
    timeline = [
        stages.Span(span.track, _name(span.kind, span.name), span.started_ns / 1e9, span.took_ns / 1e9)
        for found in profiles
        for span in found.spans
    ]
    return sorted(timeline, key=lambda span: span.start_seconds)
