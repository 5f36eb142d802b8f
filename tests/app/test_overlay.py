import contextlib

from interop.app.loop import FrameLoop
from interop.app.overlay import Overlay
from interop.scenes.catalog import choose


def test_a_slider_starts_the_scene_again_with_its_value(app):
    with (
        FrameLoop(app, choose("particles:particles=50"), (300, 360), fps=60) as loop,
        contextlib.closing(Overlay(loop, {"Q": "quit"})) as overlay,
    ):
        first = loop.scene
        for row in range(350, 0, -12):  # up from the bottom, to the last slider
            for held in (False, True, False, False):
                overlay.point(-0.3, 1 - row / 180, held)
                with overlay.watching():
                    loop.frame()
                overlay.draw(loop.canvas, loop.canvas.size)
            if loop.scene is not first:
                break
        assert loop.scene.parameters.seed > 0
        assert (loop.scene.parameters.particles, loop.number) == (50, 1)
