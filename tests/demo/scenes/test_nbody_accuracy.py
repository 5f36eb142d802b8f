import json
import re
import types
from pathlib import Path

import numpy as np
import pytest

from interop import Player
from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import DemoOptions
from interop.demo.gravity import loading, orbits, stepping
from interop.demo.gravity.bodies import Bodies
from interop.demo.scenes.catalog import choose
from interop.demo.scenes.nbody import accuracy
from interop.errors import AccuracyError
from interop.sharing.cl import quirks
from tests import videos
from tests.cli.in_process import interop
from tests.demo.scenes import systems
from tests.demo.scenes.systems import body, satellite

SOLAR = Path(__file__).parents[3] / "examples/solar.csv"


@pytest.fixture
def start(bridge, tmp_path):
    """Opens a demo's loop, on bodies or on settings."""

    def start(system, settings="", fps=30):
        if isinstance(system, Bodies):
            system = f"load={systems.written(tmp_path / 'bodies.txt', system)}"
        spec = ",".join(filter(None, [system, settings]))
        return FrameLoop(bridge, choose(f"nbody:{spec}"), (16, 16), fps, demo=DemoOptions())

    return start


@pytest.fixture
def run(start, tmp_path):
    def run(system, settings="", frames=1, fps=30, save="end.npz"):
        with start(system, ",".join(filter(None, [settings, f"save={tmp_path / save}"])), fps) as loop:
            loop.run(frames)
            loop.save()
            scene = loop.scene
            arrays, info = scene.arrays(), scene.demo_info()
            return types.SimpleNamespace(
                facts=scene.summary(),
                seconds=scene.duration_seconds,
                notes="\n".join(info.notes),
                warnings="\n".join(info.warnings),
                failed=[check.name for check in scene.demo_review(verifies=True) if not check.passed],
                end=Bodies(arrays["mass"] * arrays.get("G", 1), arrays["position"], arrays["velocity"]),
                marks=scene.demo_subjects().markers,
                units=info.units,
            )

    return run


@pytest.fixture
def doubles(bridge):
    if not quirks.has_doubles(bridge.device):
        pytest.skip("the device has no double precision")


def distance(bodies, first, second):
    return np.linalg.norm(bodies.position[first - 1] - bodies.position[second - 1])


@pytest.mark.usefixtures("doubles")
def test_the_comet_and_mercury_end_where_ias15_has_them(run):
    comet = run(systems.comets(1), frames=2, fps=1)
    assert comet.facts["time"] == pytest.approx(33.524, abs=1e-3)
    assert orbits.about_heaviest(comet.end, np.array([2])).semi_major_axis == pytest.approx(6.1983, rel=1e-4)
    solar = run(f"load={SOLAR},G=39.478", frames=8, fps=1)
    assert systems.perihelion_degrees(solar.end, 1) == pytest.approx(-107.989868, abs=1e-5)
    assert (comet.warnings, comet.failed, solar.warnings, solar.failed) == ("", [], "", [])


@pytest.mark.parametrize("mass", [0, 1e-13])
def test_planets_keep_their_pace_and_marks_among_asteroids(run, mass):
    planets, asteroids = systems.comets(0), systems.asteroids(1100)
    swarm = Bodies(asteroids.mass + mass, asteroids.position, asteroids.velocity)
    alone, among = run(planets), run(Bodies.joined([planets, swarm]))
    assert (among.facts["time"], among.facts["softening"]) == (pytest.approx(alone.facts["time"]), 0)
    assert among.end.position[:2] == pytest.approx(alone.end.position, abs=1e-9)
    assert [(mark.color, mark.size) for mark in among.marks] == [
        (mark.color, mark.size) for mark in alone.marks
    ]


@pytest.mark.parametrize(("mass", "eccentricity"), [(1e-3, 0), (1e-3, 0.95), (0, 0.5), (1, 0)])
def test_the_default_video_of_one_planet_shows_a_whole_orbit(tmp_path, mass, eccentricity):
    planet = body(
        mass, (1 - eccentricity, 0, 0), (0, ((1 + mass) * (1 + eccentricity) / (1 - eccentricity)) ** 0.5, 0)
    )
    model = loading.load(systems.written(tmp_path / "planet.txt", Bodies.joined([body(1), planet])))
    assert 1 < 8 * model.time_per_second / (2 * np.pi / (1 + mass) ** 0.5) <= 10


def test_a_trail_is_the_computed_path_even_within_one_frame(run):
    result = run(Bodies.joined([body(1), satellite(body(1), 0, 1, 0.999)]), fps=1)
    trail = result.marks[1].trail * result.units.length + result.units.origin
    from_foci = np.linalg.norm(trail, axis=1) + np.linalg.norm(trail - (1.998, 0, 0), axis=1)
    assert from_foci == pytest.approx(2, abs=1e-5)
    assert np.linalg.norm(trail, axis=1).min() == pytest.approx(1e-3, rel=0.05)


@pytest.mark.usefixtures("doubles")
def test_a_very_quick_moon_slows_the_clip_and_resumes_exactly(run, tmp_path):
    system = Bodies.joined([systems.planet_with_moon(), systems.asteroids(3)])
    whole = run(system, frames=2, fps=300)
    assert re.search("slowed .* bodies 2 and 3", whole.notes)
    assert distance(whole.end, 2, 3) == pytest.approx(5e-4, rel=1e-3)
    run(system, fps=300, save="part.npz")
    assert np.array_equal(run(f"load={tmp_path}/part.npz", fps=300).end.position, whole.end.position)


def test_a_snapshot_has_true_positions_and_they_may_be_edited(run, tmp_path):
    far = systems.pythagorean().placed(np.eye(3), np.array([1000.1, 0, 0]), np.zeros(3))
    end = run(far).end
    members = dict(np.load(tmp_path / "end.npz"))
    assert np.array_equal(members["position"], end.position)
    assert json.loads(str(members["header"]))["origin"] == [0, 0, 0]
    members["position"][0, 2] = 5
    np.savez(tmp_path / "edited.npz", **members)
    assert run(f"load={tmp_path}/edited.npz").end.position[0, 2] == pytest.approx(5, abs=0.01)


def test_the_state_goes_back_in_with_its_constant_and_its_looks():
    with Player("nbody", (16, 16), load=SOLAR) as player:
        player.step(2)
        state = player.state()
        player.step(3)
        expected, duration = player.state(), player.scene.summary()["time"] * 3 / 5
    with Player("nbody", (16, 16), bodies=state) as player:
        player.step()
        player.set(pace=duration / player.scene.summary()["time"] - 1)
        player.step()
        again = player.state()
    assert (state["G"][3], state["name"][3], state["color"][3].tolist()) == (
        39.478,
        "Earth",
        [74 / 255, 144 / 255, 1],
    )
    assert all(
        np.array_equal(again[name], expected[name]) for name in ("G", "mass", "name", "color", "radius")
    )
    assert again["position"] == pytest.approx(expected["position"], abs=1e-6)
    assert {len(array) for array in state.values()} == {len(state["mass"])}


def test_a_merger_is_told_once_and_is_in_the_snapshot(run, tmp_path):
    system = Bodies.joined([body(1), body(3, (1, 0, 0))])
    result = run(system, frames=4, fps=1)
    assert re.fullmatch(r"At time 0.55536, body 1 hit body 2\. They were merged.*", result.warnings)
    resumed = run(f"load={tmp_path}/end.npz")
    assert (resumed.end.mass.tolist(), resumed.warnings, resumed.failed) == ([0, 4], "", [])


@pytest.mark.slow
def test_with_no_doubles_it_runs_in_single_until_the_error_passes_the_limit(run, monkeypatch):
    monkeypatch.setattr(quirks, "has_doubles", lambda device: False)
    result = run(systems.pythagorean(), frames=5, fps=1)
    assert (result.facts["precision"], result.failed, "no doubles" in result.notes) == ("single", [], True)
    for mass, words in ((0.1, "energy has drifted"), (0, "massless body")):
        with pytest.raises(AccuracyError, match=f"{words}.*\nSingle precision"):
            run(Bodies.joined([body(1), satellite(body(1), mass, 1, 1 - 1e-8)]), frames=8, fps=1)


def test_live_parameters_go_on_from_where_the_run_stands(start):
    with start(systems.comets(1)) as loop:
        loop.run(2)
        before = loop.scene.arrays()["position"]
        for values, integrator in (({"softening": 0.01}, "hermite"), ({"dt": 0.01}, "leapfrog")):
            loop.change(values)
            assert loop.scene.summary()["integrator"] == integrator
            assert loop.scene.arrays()["position"] == pytest.approx(before, abs=1e-6)
        loop.run(1)
        assert all(check.passed for check in [*loop.scene.demo_review(verifies=True), *loop.verify()])


def test_a_fixed_step_that_loses_a_moon_fails_verify_and_the_advised_one_will_do(run):
    coarse = run(systems.planet_with_moon(), "dt=1e-3,steps_per_frame=50")
    assert (coarse.facts["integrator"], coarse.failed) == ("leapfrog", ["orbits"])
    advised = re.search(r"bodies 2 and 3.* --dt (\S+)", coarse.warnings)[1]
    fine = run(systems.planet_with_moon(), f"dt={advised},steps_per_frame=500")
    assert distance(fine.end, 2, 3) == pytest.approx(5e-4, rel=0.01)
    assert (fine.warnings, fine.failed) == ("", [])


@pytest.fixture
def leapfrog_for_all(monkeypatch):
    """Small systems stand in for large ones."""
    monkeypatch.setattr(stepping, "MAX_ADAPTIVE", stepping.FEW_BODIES)


@pytest.mark.usefixtures("leapfrog_for_all")
def test_a_binary_in_a_large_cluster_is_not_softened_away(run):
    result = run(systems.cluster_with_binary(200, 1e-3))
    assert result.facts["integrator"] == "leapfrog"
    assert result.facts["time"] > 3 * 2 * np.pi * (1e-9 / 0.015) ** 0.5
    assert distance(result.end, 1, 2) == pytest.approx(1e-3, rel=0.01)


@pytest.mark.usefixtures("leapfrog_for_all")
def test_a_cold_cluster_keeps_its_energy_over_the_default_clip(run):
    result = run(systems.cluster(300, warmth=0), "energy=true", frames=8, fps=1)
    assert result.facts["energy_end"] == pytest.approx(result.facts["energy_start"], rel=1e-3)
    assert "slowed" not in result.notes
    assert "drift" not in result.warnings


def test_chance_neighbours_are_seldom_taken_for_binaries():
    assert sum(len(orbits.lasting(systems.cluster(500, seed))) > 0 for seed in range(20)) <= 2


def test_a_wide_binary_is_told_from_chance_by_its_round_orbit():
    pairs = orbits.lasting(systems.cluster_with_binary(1500, 0.01))
    assert [pairs.name(index) for index in range(len(pairs))] == ["bodies 1 and 2"]


def test_many_binaries_vouch_for_each_other():
    assert len(orbits.lasting(systems.cluster_with_binaries(600, 300, 0.004))) > 250


def test_a_drift_shortens_a_step_that_the_user_did_not_fix(run, tmp_path, monkeypatch):
    usual = run("model=plummer,bodies=60", frames=20).facts["dt"]
    monkeypatch.setattr(accuracy, "_HALVING_DRIFTS", (0,))
    corrected = run("model=plummer,bodies=60", frames=20)
    assert (corrected.facts["dt"], corrected.facts["time"]) == pytest.approx((usual / 2, 20 / 30))
    assert "step was shortened" in corrected.warnings
    assert loading.load(tmp_path / "end.npz").longest_dt == corrected.facts["dt"]


def test_a_player_finds_the_drift_from_a_live_step_as_it_happens():
    with Player("nbody:model=plummer,bodies=1100", (16, 16)) as player:
        player.step()
        player.set(dt=3)
        with pytest.raises(AccuracyError, match="energy has drifted"):
            player.step(5)


def test_a_drift_in_the_last_steps_is_found_at_the_end(start, monkeypatch):
    with start("model=plummer,bodies=60,dt=0.01,steps_per_frame=1") as loop:
        loop.run(4)
        monkeypatch.setattr(accuracy, "MAX_DRIFT", 0)
        loop.run(1)
        with pytest.raises(AccuracyError):
            loop.scene.demo_review(verifies=False)


@pytest.mark.slow
def test_a_drift_past_the_limit_ends_the_run_and_keeps_its_frames(tmp_path):
    path = systems.written(tmp_path / "three.txt", systems.pythagorean())
    options = ("--dt", 0.01, "--fps", 30, "--size", "16x16", "--record", "out.mp4", "--save", "end.npz")
    done = interop("run", "nbody", "--load", path, *options, cwd=tmp_path)
    assert (done.returncode, "energy has drifted" in done.stderr) == (1, True)
    (video,) = tmp_path.glob("*.mp4")
    assert len(videos.frames(video)) == 15  # B and C first meet at time 1.88
    assert not (tmp_path / "end.npz").exists()


SMALL = "bodies=60,tracers=0"  # the collision, whose action takes 75 units of time


@pytest.mark.slow
@pytest.mark.parametrize("settings", ["", "dt=0.1", "dt=0.3", "dt=1e-3,steps_per_frame=2", "dt=1e-5"])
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


def test_a_few_steps_a_frame_slow_the_clip_and_do_not_lengthen_the_step(run):
    result = run(SMALL, "steps_per_frame=1", fps=1)
    assert (result.facts["steps"], result.facts["dt"] <= 0.15, "slowed" in result.notes) == (1, True, True)
