"""A scene's frame by kernel and by shader."""

import moderngl
import pyopencl as cl

from interop.demo.app.loop import FrameLoop
from interop.demo.scenes.catalog import choose
from interop.gate.targets.scene import parts
from interop.gate.targets.scene.rounds import Rounds


def test_each_kernel_and_shader_is_counted_and_the_libraries_are_left_as_they_were(app):
    originals = cl.enqueue_nd_range_kernel, moderngl.VertexArray.render
    with FrameLoop(app, choose("simplegl:mesh=16,renderer=points"), (64, 36), 60) as loop:
        found = {each.name: each for each in parts.of_a_round(Rounds(loop, 3))}
    kernel, shader = found["wave"], found["wave_points.glsl"]
    assert (kernel.kind, kernel.stage, kernel.count) == ("kernel", "compute", 1)
    assert (shader.kind, shader.stage, shader.count) == ("shader", "draw", 1)
    assert "gl_Position" in shader.source
    assert all(0 < each.call_ms <= each.ms for each in found.values())
    assert (cl.enqueue_nd_range_kernel, moderngl.VertexArray.render) == originals
