"""Spans in the Trace Event format, which Perfetto opens."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from interop.sharing.stages import Span
from interop.system import files

_TRACKS = ("host", "OpenCL", "GL")
_GAP_NS = 2  # between spans, so that rounding cannot make them overlap


def write(path: Path, scenes: Mapping[str, Sequence[Span]]) -> None:
    """Write a trace in which each scene is a process, and each track one of its threads."""
    origin = min((span.start_seconds for spans in scenes.values() for span in spans), default=0)
    events: list[dict[str, object]] = []
    for number, (scene, spans) in enumerate(scenes.items(), start=1):
        events.append({"ph": "M", "pid": number, "name": "process_name", "args": {"name": scene}})
        for thread, track in enumerate(_TRACKS, start=number * 10):
            ids = {"pid": number, "tid": thread}
            events.append({"ph": "M", **ids, "name": "thread_name", "args": {"name": track}})
            free_ns = 0
            for span in (span for span in spans if span.track == track):
                # Joining two clocks is out by microseconds, and Perfetto drops spans that overlap.
                start_ns = max(round((span.start_seconds - origin) * 1e9), free_ns)
                took_ns = round(span.seconds * 1e9)
                microseconds = {"ts": start_ns / 1e3, "dur": took_ns / 1e3}
                events.append({"ph": "X", **ids, "cat": track, "name": span.name, **microseconds})
                free_ns = start_ns + took_ns + _GAP_NS
    with files.replacing(path) as temporary:
        temporary.write_text(json.dumps({"displayTimeUnit": "ms", "traceEvents": events}))
