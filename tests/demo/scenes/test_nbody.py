import json

import numpy as np
import pytest

from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import DemoOptions
from interop.demo.gravity import loading
from interop.demo.scenes.catalog import choose
from interop.errors import UsageError
from interop.video import stills
from tests.cli.in_process import interop_json

SUN_AND_EARTH = "m,x,y,z,vx,vy,vz\n1.989e30,7e12,0,0,0,0,0\n5.97e24,7.1496e12,0,0,0,29789,0\n"


def pictures(bridge, spec, frames=1, size=(320, 180), fps=30, camera=None):
    with FrameLoop(bridge, choose(spec), size, fps, demo=camera and DemoOptions(camera)) as loop:
        seen = []
        for _ in range(frames):
            loop.frame()
            seen.append(stills.pixels(loop.canvas).astype(float))
        loop.save()
        return np.array(seen)


def coarse(picture):
    """The means of 16 by 9 blocks."""
    return picture.reshape(9, len(picture) // 9, 16, -1, 3).mean(axis=(1, 3))


@pytest.mark.slow
@pytest.mark.parametrize(
    "start",
    [
        "bodies=700,tracers=500,gas=3000,solver=direct",
        "model=ring,bodies=700,tracers=0,gas=3000,theta=0.7",
        "model=plummer,bodies=300,precision=double",
        "load={folder}/sun.csv,G=6.6743e-11",
    ],
)
def test_a_snapshot_resumes_exactly(bridge, tmp_path, start):
    (tmp_path / "sun.csv").write_text(SUN_AND_EARTH)
    start, whole, parts = start.format(folder=tmp_path), tmp_path / "whole.npz", tmp_path / "parts.npz"
    pictures(bridge, f"nbody:{start},save={whole}", 5, (32, 18))
    pictures(bridge, f"nbody:{start},save={parts}", 2, (32, 18))
    midway = dict(np.load(parts))
    pictures(bridge, f"nbody:load={parts},save={parts}", 3, (32, 18))
    expected, got = dict(np.load(whole)), dict(np.load(parts))
    times = [json.loads(str(members.pop("header")))["time"] for members in (expected, got)]
    assert times[1] == pytest.approx(times[0], rel=1e-12)
    assert not np.array_equal(midway["position"], got["position"])
    assert [name for name in expected if not np.array_equal(expected[name], got[name])] == []


def test_a_resumed_run_keeps_its_pace_at_any_frame_rate(bridge, tmp_path):
    first, second = tmp_path / "first.npz", tmp_path / "second.npz"
    pictures(bridge, f"nbody:model=plummer,bodies=50,save={first}", 3, (32, 18), fps=30)
    pictures(bridge, f"nbody:load={first},save={second}", 6, (32, 18), fps=60)
    assert loading.load(second).time == pytest.approx(2 * loading.load(first).time)


def test_a_snapshot_that_is_cut_short_foreign_or_newer_is_refused(bridge, tmp_path):
    path = tmp_path / "a.npz"
    pictures(bridge, f"nbody:bodies=50,tracers=0,save={path}", size=(32, 18))
    members, content = dict(np.load(path)), path.read_bytes()
    for changes, message in [
        ({"header": str(members["header"]).replace('"version":2', '"version":3')}, "Upgrade interop"),
        ({"gas": np.full((1, 10), np.nan)}, "gas has values that are not finite"),
        ({"header": "{}"}, "not a snapshot"),
        ({"position": members["position"][:-1]}, "claims 50 bodies, and position is"),
    ]:
        np.savez(path, **members | changes)
        with pytest.raises(UsageError, match=message):
            loading.load(path)
    path.write_bytes(content[:-100])
    with pytest.raises(UsageError, match="Cannot read the snapshot"):
        loading.load(path)


@pytest.mark.slow
def test_si_values_are_run_and_reported_in_si(tmp_path):
    (tmp_path / "sun.csv").write_text(SUN_AND_EARTH)
    half_a_year = ("--dt", 15_778, "--steps-per-frame", 1000, "--frames", 1, "--size", "32x18")
    given = ("--load", "sun.csv", "--G", 6.6743e-11, "--save", "end.npz", "--energy")
    result = interop_json("run", "nbody", *given, *half_a_year, "--display", "egl", cwd=tmp_path)
    assert result["total_mass"] == pytest.approx(1.989006e30)
    assert [result["energy_start"], result["energy_end"]] == pytest.approx([-2.649e33] * 2, rel=1e-3)
    sun, earth = np.load(tmp_path / "end.npz")["position"]
    assert earth - sun == pytest.approx([-1.496e11, 0, 0], abs=3e8)


GALAXY = "nbody:model=galaxy,bodies=2000"


@pytest.mark.slow
def test_splats_and_points_give_one_picture(bridge):
    points, splats = (
        pictures(bridge, f"{GALAXY},tracers=30000,renderer={setting}") for setting in ("points", "splat")
    )
    assert points.mean() > 10
    assert np.abs(points - splats).mean() < 1


@pytest.mark.slow
def test_brightness_depends_on_neither_count_nor_size_and_does_not_flicker(bridge):
    usual = pictures(bridge, f"{GALAXY},tracers=30000", 12).mean(axis=(1, 2, 3))
    more = pictures(bridge, f"{GALAXY},tracers=200000").mean()
    larger = pictures(bridge, f"{GALAXY},tracers=200000", size=(960, 540)).mean()
    assert [more, larger] == pytest.approx([usual[0]] * 2, rel=0.1)
    assert np.abs(np.diff(usual)).max() < 0.01 * usual[0]


def test_dust_darkens_and_dark_matter_shows_only_on_request(bridge):
    usual, clear, halo = (
        pictures(bridge, f"{GALAXY},tracers=30000,{setting}")[0]
        for setting in ("dust=1", "dust=0", "dark_matter=true")
    )
    assert (usual - clear).min() < -30
    assert usual.mean() < 0.97 * clear.mean()
    assert halo[:, :40].max() > usual[:, :40].max() + 5


@pytest.mark.slow
@pytest.mark.parametrize("camera", ["follow", "fly-by"])
def test_a_preview_has_the_framing_and_timing_of_the_video(bridge, camera):
    spec = "nbody:bodies=1000,tracers=20000"
    preview = pictures(bridge, spec, 10, (160, 90), 5, camera)
    video = pictures(bridge, spec, 30, (320, 180), 15, camera)
    same_time, earlier = (np.abs(coarse(preview[-1]) - coarse(video[at])).mean() for at in (-1, -9))
    assert same_time < min(earlier / 2, 2.5)
