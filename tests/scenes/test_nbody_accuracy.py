import re

import numpy as np
import pytest

from interop.app.loop import FrameLoop
from interop.compute import quirks
from interop.gravity import orbits
from interop.gravity.bodies import Bodies
from interop.scenes.catalog import choose
from tests.commands import interop_json
from tests.scenes import systems

MOON_PERIOD = 2 * np.pi * (5e-4**3 / 1e-3) ** 0.5
PLANET_WITH_MOON_IN_KM = """x y z vx vy vz m
0 0 0 0 0 0 2e30
8.0e8 0 0 0 12.917 0 2e27
8.004e8 0 0 0 31.185 0 9e22
0 1.5e9 0 -9.433 0 0 6e26
-3.0e9 0 0 0 -6.670 0 9e25
0 -4.5e9 0 5.446 0 0 1e26
0 6.0e9 0 -4.717 0 0 1e22
"""


class Run:
    def __init__(self, app, spec, frames, fps, save):
        with FrameLoop(app, choose(f"nbody:{spec},energy=true,save={save}"), (16, 16), fps) as loop:
            for _ in range(frames):
                loop.frame()
            loop.save()
            self.facts, self.seconds = loop.scene.summary(), loop.scene.duration_seconds
            self.notes = "\n".join(loop.extras.notes)
            self.warnings = "\n".join([*loop.extras.warnings, *loop.extras.late_warnings()])
            self.failed = [check.name for check in loop.extras.run_checks() if not check.passed]
        self.drift = self.facts["energy_end"] / self.facts["energy_start"] - 1
        self.position = np.load(save)["position"]

    def distance(self, first, second):
        return np.linalg.norm(self.position[first - 1] - self.position[second - 1])


@pytest.fixture
def run(app, tmp_path):
    def run(system, settings="", frames=1, fps=30, save="end.npz"):
        if isinstance(system, Bodies):
            system = f"load={systems.written(tmp_path / 'bodies.txt', system)}"
        return Run(app, f"{system},{settings}", frames, fps, tmp_path / save)

    return run


@pytest.fixture
def doubles(bridge):
    if not quirks.has_doubles(bridge.device):
        pytest.skip("the device has no double precision")


@pytest.mark.slow
@pytest.mark.usefixtures("doubles")
def test_a_moon_stays_with_its_planet_and_verify_fails_if_it_does_not(tmp_path):
    (tmp_path / "moon.txt").write_text(PLANET_WITH_MOON_IN_KM)
    command = ("run", "nbody", "--load", "moon.txt", "--G", 6.6743e-20, "--size", "16x16", "--display", "egl")
    good = interop_json(*command, "--fps", 30, "--verify", "--save", "end.npz", cwd=tmp_path)
    _, planet, moon, *_ = np.load(tmp_path / "end.npz")["position"]
    assert np.linalg.norm(moon - planet) == pytest.approx(4e5, rel=0.005)
    assert (good["precision"], good["time"] > 20 * 1.4e5) == ("double", True)

    bad = interop_json(*command, "--dt", 66_000, "--steps-per-frame", 50, "--verify", cwd=tmp_path, code=1)
    assert [check["name"] for check in bad["checks"] if check["status"] != "pass"] == ["orbits"]
    assert any("too coarse for bodies 2 and 3" in warning for warning in bad["warnings"])


@pytest.mark.usefixtures("doubles")
@pytest.mark.parametrize("asteroids", [0, 200])
def test_a_moon_is_resolved_among_few_bodies_or_many_and_the_clip_is_slowed(run, asteroids):
    result = run(systems.planet_with_moon(asteroids), frames=2)
    assert result.facts["time"] > 5 * MOON_PERIOD
    assert result.distance(2, 3) == pytest.approx(5e-4, rel=0.01)
    assert re.search("slowed .* bodies 2 and 3", result.notes)
    assert (result.warnings, result.failed) == ("", [])


def test_the_step_that_a_warning_names_will_do(run):
    system = systems.planet_with_moon()
    warning = run(system, "dt=1e-3,steps_per_frame=1").warnings
    advised = re.search(r"bodies 2 and 3.* --dt (\S+)", warning)[1]
    result = run(system, f"dt={advised},steps_per_frame=500")
    assert result.distance(2, 3) == pytest.approx(5e-4, rel=0.01)
    assert "coarse" not in result.warnings


def test_a_few_steps_a_frame_slow_the_clip_and_do_not_lengthen_the_step(run):
    result = run(systems.planet_with_moon(), "steps_per_frame=2")
    assert (result.facts["steps"], result.facts["dt"] < MOON_PERIOD / 100) == (2, True)
    assert "slowed" in result.notes


@pytest.mark.parametrize("eccentricity", [0.9, 0.95])
def test_an_eccentric_orbit_is_resolved_at_its_pericentre(run, eccentricity):
    sun = systems.body(1)
    system = Bodies.joined([sun, systems.satellite(sun, 1e-3, 1, eccentricity)])
    dt = run(system).facts["dt"]
    half_period = np.pi / 1.001**0.5
    result = run(system, f"dt={dt},steps_per_frame={round(half_period / dt)}")
    assert result.distance(1, 2) == pytest.approx(1 - eccentricity, rel=0.01)
    assert abs(result.drift) < 1e-3


def test_a_flyby_is_resolved_before_it_happens(run):
    system = Bodies.joined([systems.body(1), systems.body(1, (10, 0.1, 0), (-1, 0, 0))])
    pericentre = orbits.find(system).orbits.pericentre[0]
    assert pericentre == pytest.approx(0.0025, rel=0.01)
    assert run(system).facts["dt"] < pericentre / (4 / pericentre) ** 0.5 / 20


def test_a_binary_in_a_cluster_is_not_softened_away(run):
    result = run(systems.cluster_with_binary(200, 1e-3))
    assert result.facts["time"] > 3 * 2 * np.pi * (1e-9 / 0.015) ** 0.5
    assert result.distance(1, 2) == pytest.approx(1e-3, rel=0.01)
    assert abs(result.drift) < 1e-3


@pytest.mark.parametrize(
    ("settings", "words", "failed"),
    [
        ("softening=0.01", "softening of 0.01 weakens or undoes the orbit of bodies 2 and 3", ["orbits"]),
        ("precision=single", "Single precision cannot hold the orbit of bodies 2 and 3", []),
    ],
)
def test_a_choice_that_harms_an_orbit_is_kept_and_warned_of(run, settings, words, failed):
    result = run(systems.planet_with_moon(), settings)
    assert words in result.warnings
    assert result.failed == failed


def test_a_collision_with_no_softening_is_foretold(run):
    system = Bodies.joined([systems.body(1), systems.body(1, (1, 0, 0))])
    assert "bodies 1 and 2, which are on course to collide" in run(system).warnings
    assert "collide" not in run(system, "softening=0.1").warnings


@pytest.mark.parametrize(("count", "warmth"), [(150, 1), (300, 0), (600, 1)])
def test_a_cluster_keeps_its_energy_over_the_default_clip(run, count, warmth):
    result = run(systems.cluster(count, warmth=warmth), frames=8, fps=1)
    assert abs(result.drift) < 1e-3
    assert "slowed" not in result.notes
    assert "drift" not in result.warnings


def test_chance_neighbours_are_seldom_taken_for_binaries():
    assert sum(len(orbits.find(systems.cluster(500, seed)).orbits) > 0 for seed in range(20)) <= 2


def test_a_wide_binary_is_told_from_chance_by_its_round_orbit():
    pairs = orbits.find(systems.cluster_with_binary(1500, 0.01)).orbits
    assert [pairs.name(index) for index in range(len(pairs))] == ["bodies 1 and 2"]


def test_many_binaries_vouch_for_each_other():
    stars = systems.cluster(300)
    hosts = [systems.body(*each) for each in zip(stars.mass, stars.position, stars.velocity, strict=True)]
    companions = [systems.satellite(host, host.mass[0] / 2, 0.01) for host in hosts]
    assert len(orbits.find(Bodies.joined([stars, *companions])).orbits) > 250


def test_a_drift_is_warned_of_unasked_and_is_in_the_json(tmp_path):
    path = systems.written(tmp_path / "cluster.txt", systems.cluster(150))
    coarse = ("--dt", 0.2, "--steps-per-frame", 50, "--frames", 1, "--size", "16x16", "--display", "egl")
    warnings = "\n".join(interop_json("run", "nbody", "--load", path, *coarse)["warnings"])
    assert re.search(r"too coarse.*\n.*energy drifted by .*%.* --dt 0\.00", warnings)


SMALL = "bodies=60,tracers=0"  # the collision, whose action takes 75 units of time


@pytest.mark.parametrize("settings", ["", "dt=0.1", "dt=0.7", "dt=1e-3,steps_per_frame=2", "dt=1e-5"])
def test_a_video_covers_the_whole_action_at_any_step(run, settings):
    result = run(SMALL, settings)
    frames = round(result.seconds * 30)
    assert (frames - 1) * result.facts["time"] < 75 <= frames * result.facts["time"] * (1 + 1e-5)


def test_a_resumed_video_covers_what_remains(run, tmp_path):
    run(SMALL, frames=4, fps=1, save="part.npz")
    assert run(f"load={tmp_path}/part.npz", frames=6, fps=1).seconds == 6
    after_the_end = run(f"load={tmp_path}/end.npz")
    assert after_the_end.seconds is None
    assert "past the end" in after_the_end.notes


def test_steps_per_frame_keeps_a_snapshots_dt(run, tmp_path):
    run(SMALL, "dt=0.01,steps_per_frame=3")
    facts = run(f"load={tmp_path}/end.npz", "steps_per_frame=5").facts
    assert (facts["dt"], facts["steps"]) == (0.01, 5)


@pytest.mark.usefixtures("doubles")
def test_a_slowed_run_resumes_exactly(run, tmp_path):
    whole = run(systems.planet_with_moon(), frames=2, fps=300)
    run(systems.planet_with_moon(), fps=300)
    assert np.array_equal(run(f"load={tmp_path}/end.npz", fps=300).position, whole.position)
