"""A framebuffer as an array or a PNG file."""

from pathlib import Path

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.system import files


def pixels(framebuffer: moderngl.Framebuffer) -> NDArray[np.uint8]:
    """Return the rows of RGB values, top first."""
    return np.frombuffer(framebuffer.read(), np.uint8).reshape(framebuffer.height, framebuffer.width, 3)[::-1]


def save(framebuffer: moderngl.Framebuffer, path: Path) -> None:
    import imageio.v3 as imageio

    with files.replacing(path) as temporary:
        temporary.write_bytes(imageio.imwrite("<bytes>", pixels(framebuffer), extension=".png"))
