"""A scene that only draws: a blurred chessboard, whose cost is all in reading a texture. docs/gate.md measures it.

interop run textured.py
interop bench textured.py:taps=16
"""

from dataclasses import dataclass
from pathlib import Path

import moderngl
import numpy as np

import interop


class Textured(interop.Scene):
    @dataclass(frozen=True)
    class Parameters:
        taps: int = interop.parameter(8, "Texture reads for each pixel.", minimum=1)

    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        y, x = np.mgrid[:256, :256]
        squares = 255 * ((x // 32 + y // 32) % 2)
        texels = np.stack([squares, x, y, np.full_like(x, 255)], axis=-1).astype(np.uint8)
        self.texture = bridge.gl.texture((256, 256), 4, texels.tobytes())
        self.program = bridge.shader(Path(__file__).with_suffix(".glsl"))
        self.program["taps"] = parameters.taps
        self.triangle = bridge.gl.vertex_array(self.program, [])

    def step(self, frame):
        pass

    def reset(self):
        pass

    def draw(self, view):
        view.target.use()
        self.texture.use()
        self.triangle.render(moderngl.TRIANGLES, vertices=3)

    def close(self):
        self.triangle.release()
        self.program.release()
        self.texture.release()
