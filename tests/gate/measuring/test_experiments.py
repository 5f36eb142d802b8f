"""What the gate asks of a scene's shared objects holds for every kind of them."""

import math

import pytest

import interop
from interop.demo.app.loop import FrameLoop
from interop.demo.scenes.catalog import choose_in_python
from interop.gate.results.outcomes import Notice
from interop.gate.targets.scene import experiments


@pytest.mark.parametrize(
    ("kind", "size"),
    [("texture", (8, 4)), ("texture3d", (8, 4, 2)), ("texture_array", (8, 4, 3)), ("renderbuffer", (8, 4))],
)
def test_an_image_has_its_whole_size_and_is_seen_to_be_unwritten(app, kind, size):
    class Idle(interop.Scene):
        def __init__(self, bridge, parameters):
            super().__init__(bridge, parameters)
            self.shared = [getattr(bridge, kind)(size)]

        def step(self, frame):
            pass

        def draw(self, view):
            pass

    with FrameLoop(app, choose_in_python(Idle, {}), (16, 16), 60) as loop:
        assert experiments.size_bytes(loop.scene.shared[0]) == 4 * math.prod(size)
        assert Notice.UNWRITTEN in experiments.emptiness(loop)
