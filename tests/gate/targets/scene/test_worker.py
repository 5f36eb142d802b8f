"""The parts of a scene's worker, in this process."""

import math

import moderngl
import pyopencl as cl
import pytest

import interop
from interop.demo.app.loop import FrameLoop
from interop.demo.scenes.catalog import choose, choose_in_python
from interop.gate.results.outcomes import Notice
from interop.gate.targets.scene import outputs, parts, sweep
from interop.gate.targets.scene.rounds import Rounds


@pytest.mark.parametrize(
    ("kind", "size"),
    [("texture", (8, 4)), ("texture3d", (8, 4, 2)), ("texture_array", (8, 4, 3)), ("renderbuffer", (8, 4))],
)
def test_an_image_has_its_whole_size_and_is_seen_to_be_unwritten(bridge, kind, size):
    class Idle(interop.Scene):
        def __init__(self, bridge, parameters):
            super().__init__(bridge, parameters)
            self.shared = [getattr(bridge, kind)(size)]

        def step(self, frame):
            pass

        def draw(self, view):
            pass

    with FrameLoop(bridge, choose_in_python(Idle, {}), (16, 16), 60) as loop:
        assert sweep.size_bytes(loop.scene.shared[0]) == 4 * math.prod(size)
        assert Notice.UNWRITTEN in outputs.signs_of_no_work(loop)


def test_each_kernel_and_shader_is_counted_and_the_libraries_are_left_as_they_were(bridge):
    originals = cl.enqueue_nd_range_kernel, moderngl.VertexArray.render
    with FrameLoop(bridge, choose("simplegl:mesh=16,renderer=points"), (64, 36), 60) as loop:
        found = {part.name: part for part in parts.time_a_round(Rounds(loop, 3))}
    kernel, shader = found["wave"], found["wave_points.glsl"]
    assert (kernel.kind, kernel.stage, kernel.count) == ("kernel", "compute", 1)
    assert (shader.kind, shader.stage, shader.count) == ("shader", "draw", 1)
    assert "gl_Position" in shader.source
    assert all(0 < part.call_ms <= part.ms for part in found.values())
    assert (cl.enqueue_nd_range_kernel, moderngl.VertexArray.render) == originals
