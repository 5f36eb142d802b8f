"""The product's frame loop against a bare one, on SimpleGL's wave at 1080p.

    python benchmarks/frame_loop.py 256 1024 2048

The bare loop makes the driver's calls with every argument prepared, and draws in one colour, with no clear,
depth or camera. The two take turns at blocks of frames, and medians are shown.
"""

import statistics
import sys
import time
from pathlib import Path

import moderngl
import numpy as np
from hand_over import bare_hand_over, each_bridge

from interop import sources
from interop.app.loop import FrameLoop
from interop.scenes import catalog

SIZE, BLOCKS, FRAMES = (1920, 1080), 15, 30


def bare_frame(bridge, mesh):
    points = bridge.buffer(mesh * mesh * 16, access="write")
    wave = bridge.program(sources.kernel("wave")).wave
    program = bridge.shader(Path(__file__).with_name("bare.glsl"))
    array = bridge.gl.vertex_array(program, [(points.gl, "4f", "position")])
    wave.set_args(points.cl, np.uint32(mesh), np.float32(0))
    hand_over = bare_hand_over(bridge, points, lambda: wave._launch(bridge.queue, (mesh * mesh,)))

    def frame():
        hand_over()
        array.render(moderngl.POINTS)

    return frame


def block_ms(bridge, frame):
    started = time.perf_counter()
    for _ in range(FRAMES):
        frame()
    bridge.gl.finish()
    return (time.perf_counter() - started) * 1000 / FRAMES


def main():
    print("| Transport | Points | Bare, ms | interop, ms | Ratio |")
    for bridge in each_bridge():
        for mesh in map(int, sys.argv[1:] or ["1024"]):
            with FrameLoop(bridge, catalog.choose(f"simplegl:mesh={mesh},renderer=points"), SIZE, 60) as loop:
                frames = loop.frame, bare_frame(bridge, mesh)
                blocks = [[block_ms(bridge, frame) for frame in frames] for _ in range(BLOCKS)]
            ours, bare = (statistics.median(column) for column in zip(*blocks, strict=True))
            print(
                f"| {bridge.transport} | {mesh}² | {bare:.2f} | {ours:.2f} | {ours / bare:.2f} |", flush=True
            )


if __name__ == "__main__":
    main()
