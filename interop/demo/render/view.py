"""What a scene is told when it draws."""

from dataclasses import dataclass

import moderngl
import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class View:
    """`matrix` takes world positions to clip space. It is in GL's layout: `uniform.write(view.matrix)`."""

    target: moderngl.Framebuffer  # in use when `draw` is called; RGBA8 with depth, not yet cleared
    matrix: NDArray[np.float32]
    distance: float  # from the eye to what it looks at, in world units
    zoom: float  # how far the viewer has zoomed in from the framing that the camera chose
    focal_pixels: float  # the height in pixels of one world unit, seen from one unit away
    for_audience: bool = False  # in a demo. A measured picture must stay as it was when a baseline took it

    @property
    def size(self) -> tuple[int, int]:
        return self.target.size
