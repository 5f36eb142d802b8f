"""Textured cubes that overlap, and one small one. The variable CUBES_FAULT stands in for a driver's fault."""

import itertools
import os
import time
from dataclasses import dataclass
from pathlib import Path

import moderngl
import numpy as np

import interop

FAULT = os.environ.get("CUBES_FAULT", "")
SMALL = (1.3, -0.6, 0, 0.088), (0.3, 0.8, 0.4)  # it covers 1% of the frame
LARGE = [((-0.2, 0, -0.5, 0.35), (1, 0.5, 0.2)), ((0.3, 0.1, 0.5, 0.4), (0.3, 0.5, 1))]


def triangles():
    for axis, side in itertools.product(range(3), (-1, 1)):
        for u, v in ((-1, -1), (1, -1), (1, 1), (-1, -1), (1, 1), (-1, 1)):
            yield np.roll([side, u, v], axis)


def new_shift():
    """Return another shift in each process. Random ones would now and then be close enough to look the same."""
    with Path(__file__).with_suffix(".count").open("ab", buffering=0) as count:
        count.write(b".")
        return count.tell() * 0.618 % 1 * 2 - 1


class Cubes(interop.Scene):
    @dataclass(frozen=True)
    class Parameters:
        unseeded: bool = False

    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        gl = bridge.gl
        y, x = np.mgrid[:64, :64]
        self.checks = gl.texture((64, 64), 3, np.repeat(140 + 115 * ((x // 8 + y // 8) % 2), 3).astype("u1"))
        self.program = bridge.shader(Path(__file__).with_suffix(".glsl"))
        corners = gl.buffer(np.array(list(triangles()), "f4"))
        self.cube = gl.vertex_array(self.program, corners, "corner")
        self.shared, self.number, self.drawn = [], 0, 0
        self.shift = new_shift() if parameters.unseeded else 0

    def reset(self):
        pass

    def step(self, frame):
        self.number = frame.number

    def draw(self, view):
        view.target.clear(0.1, 0.1, 0.12)
        self.bridge.gl.enable(moderngl.DEPTH_TEST)
        self.checks.use(0)
        self.program["angle"] = 0.5 + 0.05 * (min(self.number, 1) if FAULT == "frozen" else self.number)
        for (x, *rest), tint in LARGE if FAULT == "missing" else [*LARGE, SMALL]:
            self.program["place"], self.program["tint"] = (x + self.shift, *rest), tint
            self.cube.render()
        self.drawn += 1
        if FAULT == "hitches" and self.drawn % 50 == 0:
            time.sleep(0.4)
