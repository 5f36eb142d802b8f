import contextlib

import pytest

from interop import InputEvent
from interop.demo.app.controls import Controls
from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import DemoOptions
from interop.demo.app.overlay import Overlay
from interop.demo.scenes.catalog import choose

SIZE = 750, 900


@pytest.fixture
def panel(bridge):
    with (
        FrameLoop(bridge, choose("nbody:bodies=60,tracers=0"), SIZE, fps=30, demo=DemoOptions()) as loop,
        contextlib.closing(Overlay(loop, controls := Controls(loop), {"Q": "quit"})) as overlay,
    ):

        def click(row):
            for kind in ("move", "press", "release", "move"):
                overlay.takes(InputEvent(kind, -0.75, 1 - row / 450))
                controls.apply()
                loop.frame()

        loop.overlay = overlay
        click(SIZE[1])
        yield loop, overlay, click


@pytest.mark.slow
def test_the_first_controls_are_live_and_those_that_restart_are_folded_below(panel):
    loop, _, click = panel
    first, changes = loop.scene, []
    for row in range(36, SIZE[1], 42):
        before = loop.pace, loop.parameters
        click(row)
        if loop.scene is not first:
            break
        changes.append((loop.pace, loop.parameters) != before)
    assert changes[:4] == [True] * 4
    assert loop.pace < 1
    assert loop.scene is not first
    assert loop.number <= 2


def test_it_keeps_only_the_drags_that_begin_on_it(panel):
    _, overlay, _ = panel
    for x, y, is_taken in [(0.8, -0.9, False), (-0.7, 0.9, True)]:
        assert overlay.takes(InputEvent("press", x, y)) == is_taken
        assert overlay.takes(InputEvent("drag", -x, -y, 0.1, 0)) == is_taken
        overlay.takes(InputEvent("release", -x, -y))
    assert not overlay.takes(InputEvent("key", -0.7, 0.9, key="q"))
