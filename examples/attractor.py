"""A scene: points that fall onto a strange attractor. While its window is open, edit attractor.cl.

interop run attractor.py
interop run attractor.py:points=200000,drag=0.19 --record attractor.mp4
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import interop

SPEED, LONGEST_STEP = 3, 0.1  # in the flow's own time, of which SPEED passes in a second


class Attractor(interop.Scene):
    camera = "orbit"

    @dataclass(frozen=True)
    class Parameters:
        points: int = interop.parameter(40_000, minimum=1)
        drag: float = interop.parameter(0.2, minimum=0, maximum=1)
        seed: int = 0

    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        start = np.random.default_rng(parameters.seed).uniform(-4, 4, (parameters.points, 4))
        self.points = bridge.buffer(parameters.points * 16)
        self.points.gl.write(start.astype(np.float32))
        self.shared = [self.points]
        self.program = bridge.program(Path(__file__).with_suffix(".cl"))
        self.renderer = interop.PointRenderer(
            self.points.gl, colors=(start[:, :3] / 8 + 0.5) ** 2 + (0, 0.1, 0.4)
        )

    def step(self, frame):
        steps = math.ceil(SPEED / frame.fps / LONGEST_STEP)  # short ones keep slow motion smooth
        size, dt = (self.parameters.points,), SPEED / frame.fps / steps
        for _ in range(steps):
            self.program.flow(self.bridge.queue, size, None, self.points, self.parameters.drag, dt)

    def draw(self, view):
        self.renderer.draw(view)

    def bounds(self):
        return (0, 0, 0), 6

    def close(self):
        self.renderer.close()
