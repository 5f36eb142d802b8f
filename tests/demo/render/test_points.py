import numpy as np
import pytest

from interop.demo.render import canvas, tracking
from interop.demo.render.camera import Camera, CameraState
from interop.demo.render.points import PointRenderer
from interop.demo.render.poses import Pose
from interop.video import stills


def drawn(gl, positions, size=(320, 180), count=None, background=None, **style):
    points = gl.buffer(np.column_stack([positions, np.ones(len(positions))]).astype("f4"))
    renderer, target = PointRenderer(points, **style), canvas.create(gl, size)
    camera = Camera(CameraState("still", Pose(), 8), "y", 0, 0)
    camera.advance(0, (0, 0, 0), 1)
    target.clear(*background or ())
    renderer.draw(camera.view(target), count, over=bool(background))
    renderer.close()
    return stills.pixels(target).astype(float)


def cloud(count, width=0.3):
    return np.random.default_rng(0).normal(size=(count, 3)) * width


def test_brightness_depends_on_neither_count_nor_picture_size(bridge):
    means = [
        drawn(bridge.gl, cloud(count), size).mean()
        for count, size in [(30_000, (320, 180)), (200_000, (320, 180)), (200_000, (960, 540))]
    ]
    assert means[0] > 20
    assert means == pytest.approx([means[0]] * 3, rel=0.08)


def test_a_bright_core_keeps_its_colour(bridge):
    red, green, blue = drawn(bridge.gl, cloud(20_000, 0.02), colors=(1, 0.5, 0.15))[90, 160]
    assert red > 245
    assert red >= green > blue + 15


def test_a_star_is_where_it_should_be_and_does_not_flicker(bridge):
    pictures = [
        drawn(bridge.gl, [(0.5 + shift, 0.5, 0)], brightness=0.01) for shift in np.linspace(0, 0.012, 6)
    ]
    row, column = np.unravel_index(pictures[0].sum(axis=2).argmax(), (180, 320))
    assert (row, column) == (pytest.approx(47, abs=1), pytest.approx(203, abs=1))
    light = [
        ((picture[row - 6 : row + 7, column - 6 : column + 7] / 255) ** 2.2).sum() for picture in pictures
    ]
    # The smallest patch, 1.4 pixels in radius, covers few pixel centres, so the sum of its weights depends on
    # where it lies: by a factor of 1.13 between the best and the worst place. Along this path the light varies
    # by 1.08, and by 1.10 after the tone curve (llvmpipe). A tighter bound would need wider, blurrier stars.
    assert max(light) / min(light) < 1.15


def test_framing_ignores_escapers_and_lost_points():
    points = cloud(1000, 1).astype("f4") + 5
    centre, radius = tracking.sphere_around(points)
    points[:5], points[5] = 1e9, np.nan
    assert centre == pytest.approx([5, 5, 5], abs=0.15)
    assert tracking.sphere_around(points)[1] == pytest.approx(radius, rel=0.05)


def test_only_the_live_points_are_drawn_and_over_what_is_there(bridge):
    points = [(-0.8, 0, 0), (0.8, 0, 0)]
    both, first = (drawn(bridge.gl, points, count=count, background=(0.4, 0, 0)) for count in (2, 1))
    assert (both[:, :100] == first[:, :100]).all()
    assert both[:, 160:, 2].max() > 200 > 20 > first[:, 160:, 2].max()
    assert first[..., 0].min() == 102
    assert (drawn(bridge.gl, points, count=0, background=(0.4, 0, 0)) == (102, 0, 0)).all()
