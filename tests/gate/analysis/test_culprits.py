"""Naming the call, kernel or shader behind a change, from made-up timings."""

import collections

import pytest

from interop.gate.analysis import causes
from interop.gate.results.run import HandOver, Measurement, Part, StageTime, Workload

LAUNCH, ACQUIRE = "clEnqueueNDRangeKernel", "clEnqueueAcquireGLObjects"
SIZES = (2**16, 2**20, 2**22, 2**24)


def frame(outside_ms=1, launch_ms=0.01, acquire=lambda size: 0.05, finish_ms=0.01, **more_ms):
    parts = [
        *(
            Part("kernel", name, "compute", 1 + launch_ms + more_ms.get(name, 0), 1, LAUNCH, launch_ms)
            for name in "abc"
        ),
        Part(
            "shader",
            "program 1",
            "draw",
            2 + more_ms.get("shader", 0),
            12,
            "glDrawArrays",
            0.1,
            source="main",
        ),
        Part("shader", "program 2", "draw", 2, 1, "glDrawArrays", 0.1),
        Part("call", ACQUIRE, "acquire", acquire(2**22), 1, ACQUIRE, acquire(2**22), size_bytes=2**22),
        Part("call", "clFinish", "release", finish_ms, 1, "clFinish", finish_ms),
    ]
    stage_ms = collections.Counter(outside=outside_ms)
    for part in parts:
        stage_ms[part.stage] += part.ms
    return Measurement(
        "made up",
        "",
        Workload("made up"),
        stages={stage: StageTime(ms, 0) for stage, ms in stage_ms.items()},
        parts=parts,
        sweep=[HandOver(size, {"acquire": acquire(size), "release": 0.01}) for size in SIZES],
    )


def cause_of(before, after):
    total_ms = [sum(time.wall_ms for time in side.stages.values()) for side in (before, after)]
    return causes.explain([before], [after], total_ms[1] - total_ms[0])


@pytest.mark.parametrize(
    ("change", "kind", "name", "finding"),
    [
        ({"b": 2}, "kernel", "b", None),
        ({"shader": 2}, "shader", "program 1", None),
        ({"launch_ms": 1}, "call", LAUNCH, None),
        ({"finish_ms": 2}, "call", "clFinish", None),
        ({"acquire": lambda size: 2}, "call", ACQUIRE, "wait"),
        ({"acquire": lambda size: 0.05 + size / 2**21}, "call", ACQUIRE, "copy"),
    ],
)
def test_the_culprit_of_a_loss_and_of_a_gain(change, kind, name, finding):
    for cause in (cause_of(frame(), frame(**change)), cause_of(frame(**change), frame())):
        assert (cause.culprit.kind, cause.culprit.name, cause.finding) == (kind, name, finding)
        assert cause.culprit.share_percent == pytest.approx(100)
        assert not cause.mixed


def test_a_shader_comes_with_its_source_and_draws():
    cause = cause_of(frame(), frame(shader=2))
    assert (
        'The shader "program 1" went from 2.00 to 4.00 ms a frame in 12 draws, 100% of the loss.'
        in cause.summary
    )
    assert cause.culprit.source == "main"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"a": 1, "b": 1, "c": 1}, "No one part of it holds most of that"),
        ({"a": 1, "shader": 1}, "The evidence is mixed"),
        ({"outside_ms": 3}, "in the program's own code"),
    ],
)
def test_no_culprit_is_named_without_evidence(change, words):
    cause = cause_of(frame(), frame(**change))
    assert cause.culprit is None
    assert words in cause.summary
