"""A program's verdict from its phases and its watch, on made-up runs."""

import pytest
from msgspec.structs import replace

from interop.gate.analysis import comparison
from interop.gate.results import frames
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Phase, Sample
from interop.sharing.checks import Status
from tests import runs

STEADY = [[10] * 25] * 24


def phase(fps=100, number=1, count=1, watched_ms=STEADY, draws=40, **fields):
    turns = [Sample(len(frame_ms), sum(frame_ms) / 1000, frame_ms=frame_ms) for frame_ms in watched_ms]
    record = Phase(
        number,
        count,
        4 * number - 4,
        4 * number,
        summary=frames.summary(turns),
        turns=list(map(frames.only_slowest, turns)),
    )
    return runs.scene(fps, sample={"draws": draws}, phase=record, watched_seconds=15, **fields)


def program(logo_fps=100, fps=100, **logo):
    return phase(fps, 2, 2, phases=[phase(logo_fps, 1, 2, **logo)])


def compared(old, new, is_live=True):
    sides = (runs.run(side, environment=runs.ON_CPU, pairing="pair" * is_live) for side in (old, new))
    return comparison.compare(*([side] for side in sides), threshold_percent=10)


@pytest.mark.parametrize(
    ("logo_fps", "fps", "verdict", "number"),
    [
        (100, 100, "pass", 2),
        (100, 25, "regressed", 2),
        (50, 100, "regressed", 1),
        (50, 80, "regressed", 2),
        (200, 100, "pass", 2),
    ],
)
def test_the_worst_phase_decides_and_the_last_is_named_first(logo_fps, fps, verdict, number):
    found = compared(program(), program(logo_fps, fps))
    assert found.verdict == verdict
    assert f"in phase {number} of 2" in found.reason
    assert "watched for 15 s" in found.reason
    assert [round(row.after) for row in found.scenes[0].phases] == [logo_fps, fps]


def test_a_logo_that_keeps_its_own_pace_blocks_no_pass_unless_only_the_later_driver_does():
    capped = program(notices=[Notice.CAPPED])
    assert [compared(old, capped).verdict for old in (capped, program())] == ["pass", "inconclusive"]
    slower = program(notices=[Notice.CAPPED], watched_ms=[[17] * 25] * 24)
    halved, long = (
        program(50, notices=[Notice.CAPPED]),
        program(notices=[Notice.CAPPED], watched_ms=STEADY * 2),
    )
    assert {compared(capped, new).verdict for new in (slower, halved, long)} == {"inconclusive"}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (program(), phase(100, 2, 2), "1 of 2 in the later"),
        (runs.scene(100), program(), "1 of its phases were timed in the earlier run"),
        (phase(), phase(draws=20), "10.0 draws under the earlier driver and 5.0"),
        (phase(), phase(200, notices=[Notice.DISTURBED]), "other work than when it runs freely"),
        (phase(), phase(watched_ms=STEADY[:16] + [[17] * 25] * 8), "but not in the timed frames"),
        (phase(), phase(status=Status.CRASH, detail="at random", notices=[Notice.UNCONFIRMED]), "at random"),
    ],
)
def test_a_pass_needs_its_evidence(old, new, words):
    found = compared(old, new)
    assert found.verdict == "inconclusive"
    assert words in found.reason


def test_against_a_baseline_a_loss_that_comes_only_late_is_a_regression():
    late = phase(watched_ms=STEADY[:16] + [[40] * 25] * 8)
    assert compared(phase(), late, is_live=False).verdict == "regressed"


def test_hitches_that_come_only_late_are_a_regression_and_one_stall_is_not():
    hitching = [[10] * 24 + [60]]
    found = compared(phase(), phase(watched_ms=STEADY[:10] + hitching * 14))
    assert (found.verdict, "A hitch of about 60.0 ms" in found.reason) == ("regressed", True)
    assert compared(phase(), phase(watched_ms=[*STEADY[:23], [10] * 24 + [200]])).verdict == "pass"


def test_a_failure_in_an_earlier_phase_is_the_programs():
    assert compared(program(), replace(program(), status=Status.CRASH)).verdict == "broken"


def test_against_a_baseline_hitches_in_a_spell_of_load_are_not_the_drivers():
    new = phase(watched_ms=STEADY[:10] + [[10] * 20 + [60] * 5] * 6 + STEADY[:8])
    assert compared(phase(), new, is_live=False).verdict == "regressed"
    turns = [replace(turn, others_share=0.5 * (max(turn.slowest_ms) > 10)) for turn in new.phase.turns]
    busy = replace(new, phase=replace(new.phase, turns=turns))
    assert compared(phase(), busy, is_live=False).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("seconds", "frames_drawn", "verdict"), [(3, 300, "inconclusive"), (3, 1500, "pass"), (15, 700, "pass")]
)
def test_an_end_that_no_change_of_speed_explains_blocks_a_pass(seconds, frames_drawn, verdict):
    def ending(seconds, frames_drawn):
        record = replace(phase().phase, end_seconds=seconds, program_frames=frames_drawn, program_ended=True)
        return replace(phase(), phase=record)

    assert compared(ending(15, 1500), ending(seconds, frames_drawn)).verdict == verdict


def test_a_watch_that_was_cut_short_allows_no_pass():
    cut_short = replace(phase(), phase=replace(phase().phase, was_cut_short=True))
    assert "cut short" in compared(phase(), cut_short).reason


def test_a_few_pairs_that_agree_prove_less_where_each_process_draws_another_scene():
    verdicts = []
    for spread_percent in (0, 99):
        old = runs.scene([100] * 4, picture_spread_percent=spread_percent)
        new = runs.scene([73, 77, 80, 84], sample={"pair_error": 0.05}, picture_spread_percent=spread_percent)
        verdicts.append(compared(old, new).scenes[0].reason)
    assert ["FPS fell" in reason for reason in verdicts] == [True, False]
