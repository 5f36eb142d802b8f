"""The product's frame loop against a bare one, on SimpleGL's wave at 1080p.

    python benchmarks/frame_loop.py 256 1024 2048

The bare loop makes the driver's calls with every argument prepared, and draws in one colour, with no clear,
depth or camera. The product's loop runs that drawing, and then its own. They take turns at
blocks of frames, and medians are shown.
"""

import dataclasses
import functools
import statistics
import sys
import time
from pathlib import Path

import moderngl
import pyopencl as cl
from hand_over import bare_hand_over, each_bridge

from interop.demo.app.loop import FrameLoop
from interop.demo.scenes import catalog
from interop.demo.scenes.simplegl.scene import SimpleGl

SIZE, BLOCKS, FRAMES = (1920, 1080), 15, 30


class Plain(SimpleGl):
    """SimpleGL, drawn as the bare loop draws it."""

    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        program = bridge.shader(Path(__file__).with_name("bare.glsl"))
        self.array = bridge.gl.vertex_array(program, [(self._renderer.shared.gl, "4f", "position")])

    def draw(self, view):
        self.array.render(moderngl.POINTS)


def bare_frame(bridge, scene):
    """Return the bare frame. It must follow one of the scene's, which sets the arguments and the canvas."""
    # The bridge's wrapper knows of no bare hand-over, and would refuse the launch.
    enqueue = cl.enqueue_nd_range_kernel.__wrapped__
    launch = functools.partial(enqueue, bridge.queue, scene._renderer._wave, (scene._mesh**2,), None)
    hand_over = bare_hand_over(bridge, scene.shared[0], launch)

    def frame():
        hand_over()
        scene.array.render(moderngl.POINTS)

    return frame


def block_ms(bridge, frame):
    started = time.perf_counter()
    for _ in range(FRAMES):
        frame()
    bridge.gl.finish()
    return (time.perf_counter() - started) * 1000 / FRAMES


def measure(bridge, mesh):
    choice = catalog.choose(f"simplegl:mesh={mesh},renderer=points")
    with (
        FrameLoop(bridge, dataclasses.replace(choice, scene_class=Plain), SIZE, 60) as plain,
        FrameLoop(bridge, choice, SIZE, 60) as whole,
    ):
        frames = plain.frame, bare_frame(bridge, plain.scene), whole.frame
        blocks = [[block_ms(bridge, frame) for frame in frames] for _ in range(BLOCKS)]
    ours, bare, shipped = (statistics.median(column) for column in zip(*blocks, strict=True))
    ratios = (f"{ms:.2f} ({ms / bare:.2f}×)" for ms in (ours, shipped))
    print(f"| {bridge.transport} | {mesh}² | {bare:.2f} | {' | '.join(ratios)} |", flush=True)


def main():
    print("| Transport | Points | Bare, ms | The loop, drawing the same | simplegl |")
    for bridge in each_bridge():
        for mesh in sys.argv[1:] or ["1024"]:
            measure(bridge, mesh)


if __name__ == "__main__":
    main()
