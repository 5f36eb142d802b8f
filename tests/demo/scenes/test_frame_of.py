import numpy as np
import pytest

from interop import Player, UsageError

# In AU, days and solar masses, on circular orbits.
G, MOON_AU = 2.959122e-4, 0.00257
EARTH_SPEED, MOON_SPEED, MARS_SPEED = G**0.5, (G * 3.04e-6 / MOON_AU) ** 0.5, (G / 1.524) ** 0.5
SYSTEM = {
    "name": ["Sun", "Earth", "Moon", "Mars"],
    "mass": [1, 3e-6, 4e-8, 3.2e-7],
    "position": [(0, 0, 0), (1, 0, 0), (1, 0, MOON_AU), (-1.524, 0, 0)],
    "velocity": [(0, 0, 0), (0, EARTH_SPEED, 0), (0, EARTH_SPEED + MOON_SPEED, 0), (0, -MARS_SPEED, 0)],
}


def system(**options):
    return Player("nbody", bodies=SYSTEM, G=G, size=(160, 90), **options)


def trail_from_earth(player, name):
    markers = {marker.label: marker for marker in player.scene.demo_subjects().markers}
    assert markers[name].trail[-1] == pytest.approx(markers[name].position, abs=1e-9)
    return (markers[name].trail - markers["Earth"].position) * player.scene.demo_info().units.length


def turned_degrees(across, up):
    angles = np.degrees(np.unwrap(np.arctan2(up, across)))
    return angles - angles[0]


@pytest.mark.parametrize("steps", [{"fps": 30}, {"fps": 4}, {"fps": 30, "dt": 0.05}])
def test_the_moon_circles_the_earth(steps):
    with system(frame_of="earth", **steps) as player:
        player.run_until(60)
        trail = trail_from_earth(player, "Moon")
        assert np.linalg.norm(trail, axis=1) == pytest.approx(MOON_AU, rel=0.03)
        assert turned_degrees(trail[:, 2], trail[:, 1])[-1] == pytest.approx(0.9 * 360, abs=10)
        assert player._loop.camera.pose().target == pytest.approx(player.state()["position"][1], abs=1e-3)


def test_mars_turns_back_at_opposition_and_the_frame_changes_live():
    with system(fps=4) as player:
        player.run_until(200)
        player.set(frame_of="Earth")
        player.run_until(600)  # past the opposition, at day 390
        trail = trail_from_earth(player, "Mars")
        backwards = np.diff(turned_degrees(trail[:, 0], trail[:, 1])).clip(max=0)
        assert backwards.sum() == pytest.approx(-15.9, abs=0.5)
        assert np.linalg.norm(trail, axis=1).min() == pytest.approx(0.524, abs=0.01)

        with pytest.raises(UsageError, match="Choose from Sun, Earth, Mars, Moon"):
            player.set(frame_of="Erath")
        player.set(frame_of=None)
        assert player.time == pytest.approx(600)
        from_sun = trail_from_earth(player, "Mars") + player.state()["position"][1]
        assert np.linalg.norm(from_sun, axis=1) == pytest.approx(1.524, abs=0.01)


def test_a_system_with_no_names_has_no_frame_to_choose():
    with pytest.raises(UsageError, match="column called name"):
        Player("nbody", model="plummer", bodies=50, frame_of="Earth")
