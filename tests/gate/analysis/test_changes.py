"""On seeded series, and on other projects' real histories."""

from types import SimpleNamespace

import numpy as np
import pytest

from interop.gate.analysis import changes

NOISES = {
    "gaussian": lambda random, count: random.normal(0, 1, count),
    "heavy-tailed": lambda random, count: random.standard_t(3, count) / 1.3,
    "outliers": lambda random, count: (
        random.normal(0, 1, count) - (random.random(count) < 0.05) * random.uniform(5, 40, count)
    ),
    "two-mode": lambda random, count: random.normal(0, 1, count) + 30 * (random.random(count) < 0.4),
    "close-modes": lambda random, count: random.normal(0, 0.3, count) + 2 * (random.random(count) < 0.3),
}


def find(values, threshold_percent):
    found = changes.detect(values, threshold_percent)
    return SimpleNamespace(
        steps=[shift for shift in found.confirmed if shift.end is None],
        creeps=[shift for shift in found.confirmed if shift.end is not None],
        unconfirmed=found.unconfirmed,
    )


def found_in(shape, noise, deviation, trials):
    random = np.random.default_rng(5)
    return [find(shape + deviation * NOISES[noise](random, len(shape)), 4) for _ in range(trials)]


@pytest.mark.slow
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize(("count", "trials"), [(6, 200), (15, 200), (40, 200), (200, 60)])
def test_flat_noise_is_mostly_left_alone(noise, count, trials, monkeypatch):
    monkeypatch.setattr(changes, "unconfirmed", lambda *arguments: [])  # it is slow, and not looked at here
    assert (
        np.mean(
            [not (trial.steps or trial.creeps) for trial in found_in(np.zeros(count), noise, 0.05, trials)]
        )
        >= 0.95
    )


@pytest.mark.parametrize(
    ("levels", "lengths"),
    [
        ((141, 118), (3, 3)),
        ((141, 118), (2, 5)),
        ((141, 118, 90), (3, 3, 3)),
        ((141, 118, 90), (4, 2, 3)),
        ((141, 118, 141), (3, 3, 3)),
        ((141, 118, 90, 70), (3, 3, 3, 3)),
    ],
)
def test_clear_steps_are_found_from_six_values_on(levels, lengths):
    shape, starts = np.log(np.repeat(levels, lengths)), np.cumsum(lengths)[:-1].tolist()
    for found in found_in(shape, "gaussian", 0.01, 24):
        assert [step.start for step in found.steps] == starts


@pytest.mark.parametrize(
    ("fps", "start"),
    [
        ([141, 118], 1),
        ([141, 143, 118], 2),
        ([141, 143, 118, 119, 117, 118], 2),
        ([141, 143, 140, 142, 141, 118, 119], 5),
        ([141, 143, 140, 99, 142, 141, 143, 140], 3),
        ([141, 143] * 10 + [118], 20),
        ([100, 130, 100, 130, 100, 130, 70], 6),
        ([100, 131, 130, 132, 131, 105], 5),
    ],
)
def test_a_loss_with_too_few_values_is_unconfirmed(fps, start):
    found = find(np.log(fps), 4)
    loss = next(shift for shift in found.unconfirmed if shift.size < 0)
    assert (found.steps, loss.start, loss.size < -0.15) == ([], start, True)


@pytest.mark.parametrize("count", [3, 6, 9, 15, 40])
def test_a_quiet_series_leaves_no_doubt(count):
    assert sum(bool(found.unconfirmed) for found in found_in(np.zeros(count), "gaussian", 0.01, 50)) <= 1


def test_a_rising_staircase_holds_no_loss():
    for found in found_in(np.repeat([0, 0.1, 0.2], [2, 2, 3]), "gaussian", 0.005, 24):
        assert all(shift.size > 0 for shift in (*found.steps, *found.creeps, *found.unconfirmed))


def test_a_short_slope_is_creep():
    found = found_in(np.linspace(0, -0.3, 9), "gaussian", 0.01, 24)
    assert sum(len(trial.creeps) == 1 and not trial.steps for trial in found) >= 22


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["gaussian", "heavy-tailed", "outliers"])
@pytest.mark.parametrize("levels", [(0, -0.08, 0), (0, -0.08, -0.16)])
def test_steps_ten_runs_apart_are_told_apart(noise, levels):
    def is_right(found):
        starts = [step.start for step in found.steps]
        return len(starts) == 2 and np.allclose(starts, [50, 60], atol=2) and not found.creeps

    assert np.mean([*map(is_right, found_in(np.repeat(levels, [50, 10, 40]), noise, 0.015, 100))]) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("size", [-0.1, -0.5])
def test_a_step_is_found_under_two_mode_noise(size):
    found = found_in(np.repeat([0, size], 60), "two-mode", 0.01, 100)
    assert np.mean([len(trial.steps) == 1 and abs(trial.steps[0].start - 60) <= 5 for trial in found]) >= 0.85


def test_a_slow_mode_that_takes_over_is_a_step():
    random = np.random.default_rng(0)
    slow = np.concatenate([random.random(80) < 0.3, np.ones(50)])
    (step,) = find(random.normal(0, 0.01, 130) - 0.4 * slow, 4).steps
    assert (step.start, step.size) == (pytest.approx(80, abs=4), pytest.approx(-0.28, abs=0.05))


@pytest.mark.slow
@pytest.mark.parametrize(("size", "deviation"), [(-0.12, 0.01), (-0.3, 0.01), (-0.2, 0.03)])
def test_creep_is_called_creep(size, deviation):
    found = found_in(np.linspace(0, size, 150), "gaussian", deviation, 100)
    assert (
        np.mean(
            [
                not trial.steps and [creep.size for creep in trial.creeps] == pytest.approx([size], rel=0.3)
                for trial in found
            ]
        )
        >= 0.85
    )


@pytest.mark.parametrize(
    ("name", "starts", "creep"),
    [
        ("tigerbeetle", [15, 71], 0.08),
        ("mozilla_runs1", [111], None),
        ("mozilla_runs3", [24], None),
        ("mozilla_runs5", [], 0.06),
    ],
)
def test_real_histories(outside_data, name, starts, creep):
    found = find(
        np.log(np.loadtxt(outside_data / f"histories/{name}.csv", delimiter=",", skiprows=1)[:, 1]), 4
    )
    assert [step.start for step in found.steps if step.start != 95] == starts
    assert [shift.size for shift in found.creeps] == pytest.approx([creep] if creep else [], abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("knots", "levels", "sizes"),
    [
        ((0, 70, 100), (0, 0, -0.1), [-0.1]),
        ((0, 60, 90, 150), (0, 0, -0.1, -0.1), [-0.1]),
        ((0, 100, 200), (0, 0.2, 0), [0.2, -0.2]),
    ],
)
def test_creep_that_starts_stops_or_turns_is_no_step(knots, levels, sizes):
    found = found_in(np.interp(range(knots[-1]), knots, levels), "gaussian", 0.01, 60)
    assert (
        np.mean(
            [
                not trial.steps and [creep.size for creep in trial.creeps] == pytest.approx(sizes, rel=0.35)
                for trial in found
            ]
        )
        >= 0.85
    )


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["steps", "creeps"])
def test_the_error_of_a_size_is_its_scatter(kind):
    shape = np.repeat([0, 1], 20) if kind == "steps" else np.linspace(0, 1, 40)
    random, sigmas = np.random.default_rng(0), []
    for _ in range(200):
        found = getattr(find(-0.15 * shape + random.normal(0, 0.015, 40), 4), kind)
        if len(found) == 1:
            sigmas.append((found[0].size + 0.15) / found[0].error)
    assert len(sigmas) > 180
    assert 0.8 < np.std(sigmas) < 1.3
