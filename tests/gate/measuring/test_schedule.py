"""The schedules and the sampler, on made-up workloads and a simulated clock."""

import dataclasses
import itertools
from types import SimpleNamespace

import pytest

from interop.errors import UsageError
from interop.gate.analysis import frames
from interop.gate.analysis.criteria import Criteria, MetricName
from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import schedule
from interop.gate.measuring.driver import Driver, DriverError
from interop.gate.measuring.session import Session
from interop.gate.results.run import Measurement, Sample, Setup, Workload
from interop.gate.results.store import Store
from interop.gate.targets.contract import Explanation, Inspection, Sampled
from interop.sharing.checks import Status
from tests import runs

OLD = Driver(Profile("old"), Setup(), 90, runs.ON_CPU)
NEW = Driver(Profile("new"), Setup(), 90, runs.ON_CPU, has_reference=True)
STEADY, NOISY = (0.999, 1.001), (0.7, 1.3)


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    now = SimpleNamespace(seconds=0)
    monkeypatch.setattr(schedule, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    return now


class MadeUp:
    """The last driver runs it at these multiples of 100 FPS, by turns. Its `fails_at`th sample raises."""

    def __init__(self, clock, name, speeds=STEADY, cost_seconds=1, fails_at=None, error=Status.CRASH):
        self.name = self.spec = name
        self._clock, self._speeds, self._cost_seconds = clock, itertools.cycle(speeds), cost_seconds
        self._fails_at, self._error, self._count = fails_at, error, 0
        self._frames = 10 * cost_seconds
        self.sampled_at, self.asked, self.frame_seconds = [], [], 0.01

    def _fail_if_due(self):
        if self._count == self._fails_at:
            if self._error is KeyboardInterrupt:
                raise KeyboardInterrupt
            raise DriverError(self._drivers[-1], self._error, "made up")

    def inspect(self, drivers, longest_round_seconds, traced=False):
        self._drivers = drivers
        self._fail_if_due()
        self.inspections = [
            Inspection(Measurement(self.name, self.spec, Workload(self.name))) for _ in drivers
        ]
        return self

    def sample(self, seconds, cold):
        self.asked.append((seconds, cold))
        self._count += 1
        self._fail_if_due()
        self.sampled_at.append(self._clock.seconds)
        self._clock.seconds += self._cost_seconds
        rates = [100] * (len(self._drivers) - 1) + [100 * next(self._speeds)]
        return [
            Sampled(Sample(self._frames, self._frames / rate, memory_bytes=100 - self._count))
            for rate in rates
        ]

    def explain(self):
        return [Explanation(alone_ms={"draw": 1}) for _ in self._drivers]


@pytest.fixture
def session(tmp_path):
    return Session(Store(tmp_path, print), runs.MACHINE, print, print)


@pytest.fixture
def alone(session):
    def measured(workloads, budget_seconds, earlier=()):
        session.budget_seconds = budget_seconds
        return {each.name: each for each in session.measure(OLD, workloads, earlier).scenes}

    return measured


@pytest.fixture
def in_pairs(session):
    def measured(workloads, budget_seconds):
        old, new = session.measure_in_pairs(OLD, NEW, workloads, budget_seconds)
        return {each.name: (old.scene(each.name), each) for each in new.scenes}

    return measured


def test_alone_goes_round_the_workloads_and_keeps_to_the_budget(clock, alone):
    first, second = MadeUp(clock, "a"), MadeUp(clock, "b")
    found = alone([first, second], 8.5)
    assert (first.sampled_at, second.sampled_at) == ([0, 2, 4, 6], [1, 3, 5, 7])
    assert (len(found["a"].samples), found["a"].peak_memory_bytes) == (4, 99)


def test_alone_takes_two_samples_whatever_the_budget_unless_one_is_very_long(clock, alone):
    found = alone([MadeUp(clock, "quick"), MadeUp(clock, "long", cost_seconds=200)], 0.1)
    assert [len(each.samples) for each in found.values()] == [2, 1]


def test_a_failure_keeps_earlier_samples_and_the_other_workloads_go_on(clock, alone):
    found = alone([MadeUp(clock, "a", fails_at=3), MadeUp(clock, "b", fails_at=0), MadeUp(clock, "c")], 10.5)
    assert [(each.status, len(each.samples)) for each in found.values()] == [
        ("crash", 2),
        ("crash", 0),
        ("pass", 8),
    ]


def test_bad_input_is_the_users_unless_the_work_ran_under_another_driver(clock, alone, in_pairs):
    with pytest.raises(UsageError, match="made up"):
        alone([MadeUp(clock, "a", fails_at=0, error=Status.BAD_INPUT)], 1)
    old, new = in_pairs([MadeUp(clock, "a", fails_at=1, error=Status.BAD_INPUT)], 1)["a"]
    assert (old.status, new.status) == ("pass", "error")


def test_a_clear_result_stops_at_the_first_look_and_leaves_its_time_to_an_unclear_one(clock, in_pairs):
    found = in_pairs([MadeUp(clock, "clear"), MadeUp(clock, "unclear", NOISY)], 40.5)
    assert [len(new.samples) for _, new in found.values()] == [4, 36]


def test_what_looks_regressed_is_sampled_before_the_others(clock, in_pairs):
    unclear, suspect = MadeUp(clock, "unclear", NOISY), MadeUp(clock, "suspect", (0.6, 1))
    in_pairs([unclear, suspect], 12.5)
    assert suspect.sampled_at[:8] == [1, 3, 4, 5, 6, 7, 8, 9]


def test_pairs_grow_longer_where_their_frames_are_noisy(clock, in_pairs, monkeypatch):
    monkeypatch.setattr(frames, "pair_error", lambda before, after: 0.1)
    noisy = MadeUp(clock, "a")
    in_pairs([noisy], 30)
    assert [round(seconds, 1) for seconds, _ in noisy.asked[1:]] == [0.8] * 3


def test_only_a_change_is_explained(clock, in_pairs):
    found = in_pairs([MadeUp(clock, "same"), MadeUp(clock, "slower", (0.5, 0.501))], 40)
    assert [[each.alone_ms for each in pair] for pair in found.values()] == [[{}, {}], [{"draw": 1}] * 2]


def test_pairs_are_at_least_three_and_a_large_budget_spreads_the_looks(clock, in_pairs):
    assert len(in_pairs([MadeUp(clock, "a", NOISY)], 0.1)["a"][0].samples) == 3
    assert len(in_pairs([MadeUp(clock, "a")], 96)["a"][0].samples) == 12


def test_the_first_sample_is_cold_and_long_and_a_limit_on_the_build_makes_more_cold(clock, session, in_pairs):
    usual, gated = MadeUp(clock, "a"), MadeUp(clock, "a")
    in_pairs([usual], 30)
    assert usual.asked == [(1.5, True), (0.5, False), (0.5, False), (0.5, False)]
    session.criteria = Criteria({MetricName.BUILD: 50})
    in_pairs([gated], 30)
    assert [cold for _, cold in gated.asked[:4]] == [True, False, True, False]


def test_against_an_earlier_run_samples_that_agree_end_the_timing(clock, alone):
    scenes = [runs.scene(100, name, workload=Workload(name)) for name in ("same", "slower", "unsteady")]
    workloads = [
        MadeUp(clock, "same"),
        MadeUp(clock, "slower", (0.3, 0.301)),
        MadeUp(clock, "unsteady", NOISY),
    ]
    found = alone(workloads, 20.5, [runs.run(*scenes, environment=runs.ON_CPU)])
    assert [len(each.samples) for each in found.values()] == [2, 2, 16]


def test_ctrl_c_keeps_the_finished_pairs_with_the_reference_first(clock, tmp_path):
    session = Session(Store(tmp_path, print), runs.MACHINE, print, print, budget_seconds=60)
    workloads = [MadeUp(clock, "a", NOISY, fails_at=3, error=KeyboardInterrupt)]
    session.measure_in_pairs(OLD, dataclasses.replace(NEW, has_reference=False), workloads)
    old, new = Store(tmp_path, print).runs()
    assert (old.profile, new.profile, old.pairing) == ("old", "new", new.pairing)
    assert [(run.interrupted, len(run.scenes[0].samples)) for run in (old, new)] == [(True, 2)] * 2
