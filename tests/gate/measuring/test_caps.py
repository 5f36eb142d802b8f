"""Vsync and frame limiters, on simulated frames."""

from types import SimpleNamespace

import numpy as np
import pytest

from interop.gate.measuring import caps
from interop.gate.measuring.turns import Round
from interop.gate.targets.contract import Steps, Work
from interop.gate.targets.program.child import EndedError
from interop.sharing.checks import Status

ROUND = Round(steps=8, step_seconds=0.01, restart_seconds=0)


def is_capped(frames, first_ms=None, round_=ROUND):
    """`frames` gives the times of 16 frames, of which every second one is paused for so long."""
    running = SimpleNamespace(
        rewind=lambda steps: None, advance=lambda steps, pause_ms: Steps.of_frames(frames(pause_ms).tolist())
    )
    return caps.is_capped(running, round_, Steps.of_frames(first_ms or frames(0).tolist()))


def pauses_ms(pause_ms):
    return np.arange(16) % 2 * pause_ms


@pytest.mark.parametrize(
    ("work_ms", "period_ms", "capped"),
    [(2, 1000 / 60, True), (15, 1000 / 60, True), (1000 / 60, 0, False), (2, 9.1, False)],
)
def test_a_cap_is_told_from_work_that_happens_to_take_as_long(work_ms, period_ms, capped):
    def frames(pause_ms):
        took_ms = work_ms + pauses_ms(pause_ms)
        return np.ceil(took_ms / period_ms) * period_ms if period_ms else took_ms

    assert is_capped(frames) == capped
    usual_ms = frames(0)[0]
    assert is_capped(frames, first_ms=[usual_ms, 1.2 * usual_ms]) == capped  # a warm-up with one late frame


@pytest.mark.parametrize("rate", [24, 60])
def test_a_cap_is_found_though_half_of_the_frames_are_late(rate):
    random = np.random.default_rng(0)

    def frames(pause_ms):
        late_ms = random.uniform(0, 4, 17) * random.integers(0, 2, 17)
        return np.diff(np.arange(17) * 1000 / rate + late_ms)

    assert sum(is_capped(frames) for _ in range(200)) >= 198


@pytest.mark.parametrize("noise", [0, 0.03, 0.1, 0.3])
def test_unsteady_work_is_seldom_taken_for_a_cap(noise):
    random = np.random.default_rng(0)

    def work(ms):
        return lambda pause_ms: ms * random.lognormal(0, noise, 16) + pauses_ms(pause_ms)

    assert sum(is_capped(work(ms)) for ms in np.geomspace(4, 45, 500)) <= 2


def test_a_short_round_is_tested_with_more_frames_unless_the_program_ends_first():
    def ended(pause_ms):
        raise EndedError(None, Status.ERROR, "ended early")

    once = Round(steps=4, step_seconds=1 / 60)
    assert is_capped(lambda pause_ms: np.full(16, 1000 / 60), [1000 / 60] * 4, once)
    assert not is_capped(lambda pause_ms: 1000 / 60 + pauses_ms(pause_ms), [1000 / 60] * 4, once)
    assert [is_capped(ended, [frame_ms] * 4, once) for frame_ms in (1000 / 60, 15)] == [True, False]


def test_a_program_that_sleeps_caps_itself():
    assert caps.is_capped(None, ROUND, Steps(4, 0.06, work=Work(slept_seconds=0.05)))


@pytest.mark.parametrize(
    ("waiting", "capped"),
    [("sleeps", True), ("spins unseen", True), ("for a worker", False), ("never", False)],
)
def test_a_programs_own_limiter_is_found_at_any_rate(waiting, capped):
    def advance(steps, pause_ms=0):
        paused_ms = pauses_ms(pause_ms)
        frame_ms = np.full(16, 27.0) + (paused_ms if waiting == "never" else 0)
        cpu_ms = frame_ms.sum() - paused_ms.sum() if waiting == "spins unseen" else 16 * 18
        work = Work(cpu_seconds=cpu_ms / 1000, slept_seconds=0.08 * (waiting == "sleeps"))
        return Steps(16, frame_ms.sum() / 1000, frame_ms.tolist(), work)

    assert caps.is_capped(SimpleNamespace(advance=advance), Round(16, 0.027), advance(16)) == capped


def test_a_program_that_idles_is_capped_and_one_that_polls_for_work_is_not():
    assert caps.is_capped(None, ROUND, Steps(4, 0.06), idle_share=0.5)
    assert not caps.is_capped(None, ROUND, Steps(4, 0.06, work=Work(slept_seconds=0.05, timeouts=400)))
