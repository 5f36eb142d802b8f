import numpy as np
import pytest

from interop import Player, UsageError
from interop.demo.gravity import galaxy, models
from interop.system.tables import units

PAIR = {"bodies": 600, "tracers": 12_000, "size": (160, 90), "fps": 10}
KPC, MYR = 2.6, 9.883  # in one unit of the models


def test_the_galaxy_turns_as_fast_as_the_milky_way():
    model = models.build("galaxy", 8000, is_galactic=True)
    kpc, myr, sun = (units.parse(name).si for name in ("kpc", "Myr", "Msun"))
    assert model.G / (units.G_SI * sun * myr**2 / kpc**3) == pytest.approx(1, rel=1e-6)
    (stars,) = model.live
    near_the_sun = (stars.population >= galaxy.DISC) & (abs(stars.home_radius * KPC - 8.2) < 1)
    speed_km_s = np.linalg.norm(stars.bodies.velocity[near_the_sun], axis=1).mean() * kpc / myr / 1000
    assert 205 < speed_km_s < 250


@pytest.mark.slow
def test_galactic_units_change_the_numbers_and_not_the_picture(tmp_path):
    with (
        Player("nbody", pericentre=4, softening=0.2, **PAIR) as plain,
        Player("nbody", units="galactic", pericentre=4 * KPC, softening=0.2 * KPC, **PAIR) as galactic,
    ):
        plain.step(4)
        galactic.step(4)
        assert galactic.time == pytest.approx(plain.time * MYR, rel=1e-3)
        assert galactic.state()["position"] == pytest.approx(plain.state()["position"] * KPC, abs=1e-2)
        assert galactic.state()["mass"].sum() == pytest.approx(2 * 5.62 * 4e10)
        assert np.abs(galactic.picture().astype(int) - plain.picture()).mean() < 0.2

        galactic.save(tmp_path / "later.npz")
        galactic.step(2)
        with Player("nbody", load=tmp_path / "later.npz", size=(160, 90), fps=10) as resumed:
            resumed.step(2)
            assert (resumed.picture() == galactic.picture()).all()
            assert resumed.scene.demo_time().text == "44 Myr"
            assert resumed.scene.demo_info().units.length_name == "kpc"


@pytest.mark.slow
def test_a_galaxy_can_be_the_cameras_target():
    with Player("nbody", units="galactic", view={"distance": 40}, **PAIR) as player:
        for name, half in (
            ("milky way", slice(300)),
            ("Andromeda", slice(300, None)),
            ("primary", slice(300)),
        ):
            player.set(view={"target": name})
            player.step()
            centre = np.median(player.state()["position"][half], axis=0)
            assert player._loop.camera.pose().target == pytest.approx(centre, abs=1.5)
        with pytest.raises(UsageError, match="Choose from primary, companion, Milky Way, Andromeda"):
            player.set(view={"target": "M33"})


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"model": "plummer"}, "Only the models with galaxies"),
        ({"load": "any.csv"}, "its own units"),
        ({"bodies": 50, "pericentre": 40, "speed": 0.1}, "From 52 apart.* closer than 40"),
    ],
)
def test_what_galactic_units_cannot_do_is_refused(given, words):
    with pytest.raises(UsageError, match=words):
        Player("nbody", units="galactic", **given)
