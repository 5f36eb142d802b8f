import numpy as np
import pyopencl as cl
import pytest

from interop.demo.app.loop import FrameLoop
from interop.demo.scenes.catalog import choose
from interop.demo.scenes.contract import InputEvent
from interop.demo.scenes.particles.sphere_box import SphereBox
from interop.errors import UsageError
from interop.sharing.cl import memory
from interop.video import stills


def settled(queue, count, steps):
    box = SphereBox(queue, count, seed=0)
    for _ in range(steps):
        box.step()
    return box


@pytest.mark.slow
@pytest.mark.parametrize("count", [1, 2, 1001])
def test_the_grid_finds_what_all_pairs_finds(queue, count):
    assert [check for check in settled(queue, count, 500).check_one_step() if not check.passed] == []


@pytest.mark.slow
def test_spheres_spread_settle_stay_in_the_box_and_repeat(queue):
    box = settled(queue, 1001, 5000)
    position, velocity, _ = box.state()
    assert ((position > 0.4) & (position < box.size - 0.4)).all()
    assert position[:, 0].max() > 0.9 * box.size[0]
    assert position[:, 1].mean() < 0.5 * box.start[:, 1].mean()
    assert np.abs(velocity).mean() < 0.01
    distances = np.linalg.norm(position[:, None] - position, axis=2) + np.eye(1001)
    assert 0.9 < distances.min() < 1
    assert (settled(queue, 1001, 5000).state()[0] == position).all()


def test_more_than_the_device_holds_is_refused(bridge):
    with pytest.raises(UsageError, match="holds at most"):
        memory.require_room(bridge.device, "bodies", 2**40, largest_bytes=16, total_bytes=64, host_bytes=64)


@pytest.mark.parametrize("precision", ["single", "double"])
def test_mandelbrot_is_right_along_its_path_and_after_a_resize(bridge, precision):
    with FrameLoop(bridge, choose(f"mandelbrot:precision={precision},zoom=2000"), (64, 48), fps=0.4) as loop:
        for frame in range(5):
            loop.resize((64 + frame, 48 - frame))
            loop.frame()
            assert loop.scene.verify()[0].passed
        assert loop.scene.summary()["zoom"] == pytest.approx(2000)


def test_mandelbrots_reference_is_bounded_and_still_sees_the_inside(bridge):
    with FrameLoop(bridge, choose("mandelbrot:iterations=1000000,samples=1"), (32, 18), fps=30) as loop:
        loop.frame()
        assert loop.scene.verify()[0].passed
        (texture,) = loop.scene.shared
        pixels = np.frombuffer(texture.gl.read(), np.uint8).reshape(-1, 4).copy()
        pixels[~pixels[:, :3].any(axis=1)] = 255
        texture.gl.write(pixels)
        assert not loop.scene.verify()[0].passed


def test_doubles_reach_a_depth_that_singles_cannot(bridge):
    def deepest(precision):
        with FrameLoop(
            bridge, choose(f"mandelbrot:precision={precision},zoom=1e12,real=0,imaginary=1"), (64, 48), 0.1
        ) as loop:
            loop.frame()
            loop.frame()
            assert len(np.unique(stills.pixels(loop.canvas).reshape(-1, 3), axis=0)) > 50
            return loop.scene.summary()["zoom"]

    assert deepest("single") < 1e6 < 1e11 < deepest("double")


def test_mandelbrot_pans_with_the_mouse_and_zooms_about_it_while_paused(bridge):
    with FrameLoop(bridge, choose("mandelbrot"), (96, 64), fps=30) as loop:

        def after(event):
            assert loop.scene.on_input(event)
            loop.frame(advance=False)
            return stills.pixels(loop.canvas).astype(int)

        loop.frame()
        before = stills.pixels(loop.canvas).astype(int)
        dragged = after(InputEvent("drag", dx=10 / 32))
        assert np.abs(dragged[:, 10:] - before[:, :-10]).mean() < 0.5
        zoomed = after(InputEvent("scroll", x=(20.5 - 48) / 32, y=(32 - 10.5) / 32, dy=4))
        assert np.abs(zoomed[10, 20] - dragged[10, 20]).max() <= 2 < np.abs(zoomed - dragged).mean()


@pytest.mark.parametrize(
    "spec", ["nbody:bodies=50,tracers=50", "simplegl:mesh=8", "particles:particles=64", "mandelbrot"]
)
def test_only_the_hand_over_calls_clfinish(bridge, monkeypatch, spec):
    """Otherwise a driver whose clFinish is slow would have its kernels blamed."""
    finish, calls = cl.CommandQueue.finish, []

    def counted(queue):
        calls.append(queue)
        finish(queue)

    with FrameLoop(bridge, choose(spec), (32, 18), fps=30) as loop:
        monkeypatch.setattr(cl.CommandQueue, "finish", counted)
        with bridge.acquire(*loop.scene.shared):
            calls.clear()
            loop.compute()
            assert not calls
        assert calls
