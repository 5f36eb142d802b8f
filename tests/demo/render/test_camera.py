from types import SimpleNamespace

import numpy as np
import pytest

from interop import UsageError
from interop.demo.render.camera import Camera, CameraState
from interop.demo.render.poses import Keyframe, Pose, format_view, parse_view, read_keyframes, write_keyframes
from interop.demo.render.view import Targets, UserUnits, project

TARGET = SimpleNamespace(width=320, height=180, size=(320, 180))
UNITS = UserUnits((10, 0, 0), 4)


def camera_with(move="still", view=None, keyframes=()):
    camera = Camera(CameraState(move, view or Pose(), 8), "z", 0, 30, keyframes, UNITS)
    camera.advance(0, (0, 0, 0), 1)
    return camera


def pixel_of(camera, point):
    return project(camera.view(TARGET), np.array([point], float))[0][0]


def test_a_view_is_in_the_users_units():
    camera = camera_with(view=parse_view("target=14, 8,0 ,distance=20,elevation=90"))
    assert pixel_of(camera, (1, 2, 0)) == pytest.approx((160, 90), abs=1e-3)
    assert camera.view(TARGET).distance == pytest.approx(5)


def test_the_ray_passes_through_what_is_under_the_pointer():
    camera = camera_with(view=Pose(azimuth=40, zoom=2))
    camera.view(TARGET)
    eye, way = camera.ray(0.5, -0.25)
    assert pixel_of(camera, np.add(eye, np.multiply(way, 3))) == pytest.approx((205, 67.5), abs=1e-2)


def test_a_pan_follows_the_pointer_and_the_pose_gives_the_same_picture():
    camera = camera_with("orbit")
    camera.advance(1.5, (0, 0, 0), 1)
    camera.drag(20, 10)
    camera.zoom_by(1.7)
    camera.view(TARGET)
    camera.pan(0.5, 0.2)
    assert pixel_of(camera, (0, 0, 0)) == pytest.approx((205, 108), abs=1e-2)
    again = camera_with(view=parse_view(format_view(camera.pose())))
    assert pixel_of(again, (0.3, 0.5, 0.1)) == pytest.approx(pixel_of(camera, (0.3, 0.5, 0.1)), abs=0.05)


def test_keyframes_are_met_smoothly_and_never_overshot(tmp_path):
    poses = {
        0.5: Pose(azimuth=0, zoom=1),
        2: Pose(azimuth=90),
        3: Pose(azimuth=100, distance=2, target=(14, 0, 0)),
    }
    write_keyframes(tmp_path / "shot.toml", poses)
    camera, azimuths = camera_with(keyframes=read_keyframes(tmp_path / "shot.toml")), []
    for _ in range(80):
        camera.advance(0.05, (0, 0, 0), 1)
        azimuths.append(camera.pose().azimuth)
    assert (azimuths[0], azimuths[39]) == (0, 90)
    assert camera.pose() == Pose(azimuth=100, elevation=30, distance=2, target=(14, 0, 0))
    assert (np.diff(azimuths) >= 0).all()
    assert np.abs(np.diff(azimuths, 2)).max() < 0.7  # a corner at a keyframe would give 3


def test_points_are_fitted_to_the_shape_of_the_picture():
    cigar = np.random.default_rng(0).uniform(-1, 1, (2000, 3)) * (5, 0.5, 0.5) + (2, 0, 1)
    camera = Camera(CameraState("still", Pose(), 8), "z", 0, 30)
    camera.advance(0, *camera.bounds_to_fit(cigar, TARGET.size))
    across = project(camera.view(TARGET), cigar)[0][:, 0]
    assert 10 < across.min() < 50
    assert 270 < across.max() < 310


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("azimuth", "key=value"),
        ("zoom=1,zoom=2", "repeated"),
        ("azimut=3", "azimut"),
        ("zoom=0", "zoom"),
        ("zoom=nan", "zoom"),
        ("elevation=91", "elevation"),
        ("zoom=2,distance=3", "keep one"),
        ("target=1,2", "target"),
        ("azimuth=left", "left"),
    ],
)
def test_a_bad_view_is_named(text, words):
    with pytest.raises(UsageError, match=words):
        parse_view(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "keyframe"),
        ("keyframe = []", "no keyframe"),
        ("[[keyframe]]\nzoom = 2", "seconds"),
        ("[[keyframe]]\nseconds = 1\nzom = 2", "zom"),
        ("[[keyframe]]\nseconds = 1\n" * 2, "two keyframes"),
        ("[[keyframe]\n", "line 1"),
        ("a = " + "[" * 5000, "recursion"),
    ],
)
def test_bad_keyframes_are_named(tmp_path, text, words):
    (tmp_path / "shot.toml").write_text(text)
    with pytest.raises(UsageError, match=words):
        read_keyframes(tmp_path / "shot.toml")


BODIES = {"Sun": (0, 0, 0), "Earth": (0.3, 0.1, 0), "Mars": (-0.2, -0.4, 0.1)}


def camera_among_bodies(keyframes, position_of=lambda index: list(BODIES.values())[index]):
    targets = Targets(list(BODIES), position_of)
    camera = Camera(CameraState("still", Pose(), 8), "z", 0, 30, keyframes, UNITS, targets=targets)
    camera.advance(0, (0, 0, 0), 1)
    return camera


@pytest.mark.parametrize("distances", [(None, 0.02, 0.5), (1e-3, 1e-3, 1e-3), (0.01, 30, 1e-3)])
def test_a_flight_between_bodies_is_smooth_and_keeps_one_in_view(distances):
    keyframes = [
        Keyframe(seconds=2 * number, target=name, distance=distance)
        for number, (name, distance) in enumerate(zip(BODIES, distances, strict=True))
    ]
    camera, log_distances = camera_among_bodies(keyframes), []
    for frame in range(1, 201):
        camera.advance(0.02, (0, 0, 0), 1)
        view = camera.view(TARGET)
        places, depths = project(view, np.array(list(BODIES.values())))
        assert (((places > 0) & (places < TARGET.size)).all(axis=1) & (depths > 0)).any()
        log_distances.append(np.log(view.distance * UNITS.length))
        if frame in (99, 100, 101):
            assert places[1] == pytest.approx((160, 90), abs=3)
    assert np.exp(log_distances)[[99, 199]] == pytest.approx(distances[1:])
    assert np.abs(np.diff(log_distances, 2)).max() < 0.1


def test_a_frame_looks_at_no_more_than_four_of_many_keyframes():
    keyframes = [Keyframe(seconds=number, target=list(BODIES)[number % 3]) for number in range(3000)]
    looked_up = []
    camera = camera_among_bodies(keyframes, lambda index: looked_up.append(index) or (index, 0, 0))
    camera.advance(1500.5, (0, 0, 0), 1)
    camera.view(TARGET)
    assert len(looked_up) == 4
