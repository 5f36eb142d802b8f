"""Galaxies and planets as a demo shows them."""

import numpy as np
import pytest
from scipy import ndimage

from interop import Player
from interop.demo.app.loop import FrameLoop
from interop.demo.gravity import loading
from interop.demo.render import splatter
from interop.demo.render.view import project
from interop.demo.scenes.catalog import choose
from interop.demo.scenes.nbody import globes, starfield

GALAXY = {"model": "galaxy", "bodies": 1000, "tracers": 20_000, "size": (480, 270)}
PLANET = "name,mass (kg),x (km),y (km),z (km),vx (km/s),vy (km/s),vz (km/s),{},color\n"
PLANET += "Sun,2e30,0,0,0,0,0,0,{},gold\nEarth,6e24,1.5e8,0,0,0,29.8,0,{},white\n"


def picture(**given):
    with Player("nbody", **GALAXY | given) as player:
        player.step()
        return player.picture().astype(float)


@pytest.mark.slow
def test_sparse_light_is_smooth_and_the_core_stays_sharp(monkeypatch):
    smooth = picture(gas=0).mean(axis=2)
    monkeypatch.setattr(starfield.Smoothing, "apply", lambda *_: None)
    grainy = picture(gas=0).mean(axis=2)
    around = ndimage.gaussian_filter(grainy, 4)
    outskirts, core = (around > 15) & (around < 50), around > 0.97 * around.max()
    smooth_grain, grain = (
        np.median(np.abs(seen - ndimage.gaussian_filter(seen, 2))[outskirts]) for seen in (smooth, grainy)
    )
    assert smooth_grain < grain / 3
    assert smooth[core] == pytest.approx(grainy[core], abs=4)


@pytest.mark.slow
def test_every_renderer_draws_the_same_galaxy_with_dark_lanes(monkeypatch):
    usual, points, clear = (
        picture(renderer="splat"),
        picture(renderer="points"),
        picture(renderer="splat", dust=0),
    )
    monkeypatch.setattr(splatter, "uses_bands", lambda device: False)
    assert np.abs(picture(renderer="splat") - usual).mean() < 0.5
    assert np.abs(points - usual).mean() < 2
    lit = clear.mean(axis=2) > 80
    darkest, typical = np.quantile((usual.sum(axis=2) / clear.sum(axis=2))[lit], [0.02, 0.6])
    assert darkest < 0.7 < 0.9 < typical


@pytest.mark.slow
def test_an_edge_on_disc_has_a_lane_and_the_halo_shows_on_request():
    edge_on = {"view": "elevation=0,zoom=2,target=primary", "tracers": 40_000}
    across_bulge = picture(**edge_on)[115:155, 220:260].mean(axis=(1, 2))
    assert across_bulge[17:23].min() < 0.9 * min(across_bulge[:17].max(), across_bulge[23:].max())
    above_disc = slice(40, 80), slice(160, 320), 2
    assert picture(**edge_on, dark_matter=True)[above_disc].mean() > picture(**edge_on)[above_disc].mean() + 4


@pytest.mark.slow
def test_a_starburst_does_not_flicker():
    with Player("nbody", bodies=500, tracers=12_000, size=(160, 90), fps=30, pace=15) as player:
        player.step(7)
        player.set(pace=0.01)  # so that what jumps stands out from what moves
        frames = []
        for _ in range(12):
            player.step()
            frames.append(player.picture().astype(int))
    assert frames[0].max() > 200
    assert np.abs(np.diff(frames, axis=0)).max() < 8


def test_a_measured_scene_has_no_gas(bridge):
    with FrameLoop(bridge, choose("nbody:bodies=100,tracers=9000"), (32, 18), 30) as loop:
        assert loop.scene.summary()["gas"] == 0
        assert loop.parameters.gas is None  # or its workload would differ from every stored baseline's


@pytest.mark.slow
def test_the_tails_stay_in_the_picture():
    with Player("nbody", bodies=1000, tracers=4000, gas=0, size=(64, 36), fps=10) as player:
        outside = []
        for _ in range(80):
            player.step()
            loop = player._loop
            places, _ = project(
                loop.camera.view(loop.canvas), player.scene._stars.renderer.read_positions()[:, :3]
            )
            outside.append(((places < 0) | (places > (64, 36))).any(axis=1).mean())
    assert max(outside) < 0.0015


@pytest.mark.parametrize(("heading", "km"), [("radius (km)", 1), ("radius (m)", 1e-3), ("radius", 1)])
def test_close_up_a_planet_is_round_true_to_size_and_lit_by_its_sun(tmp_path, heading, km):
    (tmp_path / "a.csv").write_text(PLANET.format(heading, 696_000 / km, 6371 / km))
    view = {"target": "Earth", "distance": 50_000, "azimuth": 0, "elevation": 0}
    with Player(
        "nbody", load=tmp_path / "a.csv", trails=False, labels=False, size=(200, 200), view=view
    ) as player:
        player.step()
        seen, sun = player.picture()[..., 1], -np.diff(player.state()["position"], axis=0)[0]
    rows, columns = np.nonzero(seen > 24)
    radius = 100 * np.tan(np.arcsin(6371 / 50_000)) / np.tan(np.radians(17))
    assert np.hypot(rows - 99.5, columns - 99.5).max() == pytest.approx(radius, abs=1)
    assert len(rows) == pytest.approx(np.pi * radius**2, rel=0.04)
    assert sun[0] < -abs(sun[1])
    assert seen[100, 70] > 3 * seen[100, 130]


def test_radii_too_large_for_the_system_are_km_or_only_for_the_eye(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "m,x,y,z,vx,vy,vz,radius\n1,0,0,0,0,0,0,696000\n3e-6,1,0,0,0,6.28,0,6371\n"
    )
    assert globes.true_radii(loading.load(path, G=39.478)) == pytest.approx([4.652e-3, 4.259e-5], rel=1e-3)
    assert globes.true_radii(loading.load(path, G=40.5)) is None
