"""OpenCL writes a GL vertex buffer, GL draws it, and a recorder makes a video. It needs no screen.

python ripple.py
"""

from pathlib import Path

import moderngl
import numpy as np

import interop

POINTS, FRAMES, FPS, SIZE = 4096, 60, 30, (640, 360)
BYTES_PER_POINT = 8  # two floats
FOLDER = Path(__file__).parent

with interop.Bridge.headless() as bridge, interop.Recorder("ripple.mp4", SIZE, fps=FPS) as recorder:
    points = bridge.buffer(POINTS * BYTES_PER_POINT)
    ripple = bridge.program(FOLDER / "ripple.cl").ripple
    curve = bridge.gl.vertex_array(bridge.shader(FOLDER / "ripple.glsl"), points.gl, "position")
    target = bridge.gl.simple_framebuffer(SIZE)
    target.use()

    for frame in range(FRAMES):
        with bridge.acquire(points):  # the buffer is OpenCL's inside this block, and GL's after it
            ripple(bridge.queue, (POINTS,), None, points.cl, np.float32(frame / FPS))
        target.clear()
        curve.render(moderngl.LINE_STRIP)
        recorder.write(target)

    print("Transport:", bridge.transport)
    print("First point, as GL sees it:", np.frombuffer(points.gl.read(BYTES_PER_POINT), np.float32))
