"""On seeded readings, with noise that wanders as a shared machine's does."""

import numpy as np
import pytest

from interop.gate.analysis import trends

COUNT = 60
RAMP, STEP = np.linspace(0, 1, COUNT), np.arange(COUNT) > 33


def readings(seed=0, compute=0, everything=1, load=0, count=COUNT, **growth):
    random = np.random.default_rng(seed)
    wander = np.exp(np.cumsum(random.normal(0, 0.03, COUNT))) * everything
    stages = {
        name: ms * wander * random.lognormal(0, 0.1, COUNT)
        for name, ms in (("acquire", 0.1), ("compute", 3), ("draw", 11))
    }
    stages["compute"] += compute
    starts = {"memory_bytes": 2e8, "descriptors": 6, "threads": 11, "live_objects": 1, "python_blocks": 1e5}
    resources = {
        name: (start + growth.get(name, 0) + np.zeros(COUNT)).astype(int) for name, start in starts.items()
    }
    load = load + np.zeros(COUNT)
    return [
        trends.Reading(
            at / 4,
            20 * at,
            40 * at,
            {name: values[at] for name, values in stages.items()},
            {name: values[at] for name, values in resources.items()},
            load[at],
        )
        for at in np.linspace(0, COUNT - 1, count).astype(int)
    ]


def findings(*arguments, **options):
    return trends.examine(readings(*arguments, **options)).findings


@pytest.mark.parametrize(
    "case",
    [
        {},
        {"compute": 5 * STEP},
        {"memory_bytes": 1e8 * STEP, "threads": 8 * STEP},
        {"memory_bytes": 1e8 * np.minimum(RAMP, 0.35)},
        {"memory_bytes": 1e7 * (np.arange(COUNT) % 7)},
        {"everything": 1 + 2 * RAMP},
        {"compute": 2 * RAMP, "load": 0.6 * RAMP},
    ],
    ids=[
        "clean",
        "a step in time",
        "a step in memory",
        "warming up",
        "garbage",
        "a slowing machine",
        "a neighbour",
    ],
)
def test_what_is_no_finding(case):
    assert sum(bool(findings(seed, **case)) for seed in range(50)) <= 1


def test_a_steady_slowdown_is_found_with_its_stage_and_rate():
    found = [findings(seed, compute=6 * RAMP) for seed in range(50)]
    assert (
        sum(
            [(finding.kind, finding.subject) for finding in one] == [("slowdown", "compute")] for one in found
        )
        >= 47
    )
    assert np.median([finding.per_minute for one in found for finding in one]) == pytest.approx(24.4, rel=0.1)


def test_few_readings_show_a_severe_slowdown_and_nothing_less():
    (found,) = findings(compute=40 * RAMP, count=8)
    assert (found.kind, found.subject) == ("slowdown", "compute")
    assert not any(findings(seed, compute=RAMP, memory_bytes=1e8 * RAMP, count=8) for seed in range(50))
    assert not findings(compute=40 * RAMP, count=5)


@pytest.mark.parametrize("ours", [False, True])
def test_a_leak_is_blamed_by_our_count_of_objects(ours):
    (found,) = findings(memory_bytes=32768 * 40 * np.arange(COUNT), python_blocks=ours * 5000 * RAMP)
    assert (found.kind, found.live_objects_grew, "points to the driver" in found.summary) == (
        "leak",
        ours,
        not ours,
    )
    assert "32 KiB a kernel launch" in found.summary


def controls(seed=0, compute=0, count=5):
    """Fresh processes that take turns with the soaked one, beside a load that moves each turn by 15%."""
    random = np.random.default_rng(seed)

    def turns(extra_ms):
        return [
            {"compute": (3 + extra_ms) * noise, "draw": 11 * noise} for noise in random.lognormal(0, 0.15, 12)
        ]

    return [trends.Control(turns(0), turns(compute)) for _ in range(count)]


@pytest.mark.parametrize(
    "case",
    [{"compute": 5 * STEP}, {"compute": 5 * RAMP, "load": 0.6 * RAMP}],
    ids=["one jump", "beside a load"],
)
def test_a_slowdown_that_fresh_processes_do_not_share_is_never_a_pass(case):
    reports = [trends.examine(readings(seed, **case), controls(seed, compute=5)) for seed in range(50)]
    assert all(report.findings or report.in_doubt == "compute" for report in reports)
    assert sum([finding.subject for finding in report.findings] == ["compute"] for report in reports) >= 35


def test_a_jump_that_a_fresh_process_shares_is_the_machines():
    jumped = readings(seed=1, everything=1 + 0.3 * STEP)
    assert trends.needs_control(jumped)
    assert trends.examine(jumped).in_doubt
    report = trends.examine(jumped, controls())
    assert not (report.findings or report.in_doubt)
    assert "So the machine accounts for" in report.remarks[0]


def test_a_control_is_taken_beside_a_load_and_not_where_times_fall():
    assert not trends.needs_control(readings(everything=2 - RAMP))
    assert trends.needs_control(readings(everything=2 - RAMP, load=0.5))


def test_a_process_that_was_slow_from_the_start_has_not_slowed():
    report = trends.examine(readings(everything=2 - RAMP, load=0.7), controls(compute=5))
    assert (report.findings, report.in_doubt) == ([], "compute")


def test_a_programs_jump_may_be_other_work():
    jumped = readings(compute=9 * STEP)
    for reading in jumped:
        del reading.resources["python_blocks"]
    report = trends.examine(jumped, controls(compute=9))
    assert (report.findings, report.in_doubt) == ([], "compute")


@pytest.mark.parametrize(("name", "small", "large"), [("memory_bytes", 3e6, 3e7), ("threads", 2, 8)])
def test_a_lasting_jump_in_a_resource_is_no_pass(name, small, large):
    for size, in_doubt in ((small, ""), (large, name)):
        assert trends.examine(readings(everything=2 - RAMP, **{name: size * STEP})).in_doubt == in_doubt


def test_a_growing_load_leaves_a_slowdown_in_doubt_only_if_it_could_have_caused_it():
    assert trends.examine(readings(compute=6 * RAMP, load=0.6 * RAMP)).in_doubt == "compute"
    assert [finding.subject for finding in findings(compute=12 * RAMP, load=0.3 + 0.17 * RAMP)] == ["compute"]


@pytest.mark.parametrize(
    "case",
    [{"everything": 1 + 6 * RAMP}, {"compute": 40 * RAMP + 15 * (abs(RAMP - 0.55) < 0.15)}],
    ids=["with the other stages", "under a burst of load"],
)
def test_a_frame_that_slows_far_is_never_a_pass(case):
    reports = [trends.examine(readings(seed, **case), controls(seed)) for seed in range(50)]
    assert all(report.findings or report.in_doubt for report in reports)


def test_times_that_fall_or_are_a_slowdown_need_no_excuse():
    assert not trends.examine(readings(everything=2 - RAMP)).remarks
    assert not trends.examine(readings(compute=40 * RAMP)).remarks
