"""What the camera tells a scene that draws, and what a scene tells the camera and the annotations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.errors import UsageError

Vector = tuple[float, float, float]


@dataclass(frozen=True)
class View:
    """`matrix` takes world positions to clip space. It is in GL's layout: `uniform.write(view.matrix)`."""

    target: moderngl.Framebuffer  # in use when `draw` is called; RGBA8 with depth, not yet cleared
    matrix: NDArray[np.float32]
    distance: float  # from the eye to what it looks at, in world units
    zoom: float  # how far the viewer has zoomed in from the framing that the camera chose
    focal_pixels: float  # the height in pixels of one world unit, seen from one unit away
    for_audience: bool = False  # True in a demo. A measured picture must stay as baselines stored it
    centre: tuple[float, ...] = (0, 0, 0)  # what the camera looks at, more exactly than the matrix has it

    @property
    def size(self) -> tuple[int, int]:
        return self.target.size


@dataclass(frozen=True)
class UserUnits:
    """A position in the user's coordinates is `origin` + `length` × that in the scene's."""

    origin: Vector = (0, 0, 0)
    length: float = 1
    length_name: str | None = None  # such as "AU". With None, lengths mean nothing and there is no scale bar


@dataclass(frozen=True)
class Targets:
    """The bodies or galaxies that the camera can follow. Finding one may wait for the device, so it is a call."""

    names: Sequence[str] = ()
    position_of: Callable[[int], Sequence[float]] = lambda index: (0, 0, 0)  # in the scene's coordinates
    default: str | None = None  # followed unless the view has a target

    def index(self, name: str) -> int:
        for index, known in enumerate(self.names):
            if name and known.casefold() == name.casefold():
                return index
        known = ", ".join(filter(None, self.names))
        choices = f"Choose from {known}" if known else "Nothing in this scene has a name"
        raise UsageError(
            f"{name!r} is not the name of a galaxy, or of one of the heaviest bodies. {choices}."
        )

    def position(self, name: str) -> tuple[float, ...]:
        return tuple(self.position_of(self.index(name)))


@dataclass(frozen=True)
class Marker:
    """The label and the trail of one body, in the scene's coordinates."""

    position: NDArray[np.float64]
    color: tuple[float, float, float]  # sRGB
    size: float  # the body's radius, in thousandths of the picture's height
    label: str = ""
    trail: NDArray[np.float64] | None = None  # oldest point first
    radius: float = 0  # its true one, which shows close up


def project(view: View, positions: NDArray[np.floating]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each position in pixels from the lower left corner, and its distance along the line of sight."""
    matrix = view.matrix.T.astype(float)
    clip = matrix[:, :3] @ np.transpose(positions) + matrix[:, 3:]  # NumPy is quicker on long rows
    return (clip[:2] / clip[3] + 1).T * np.divide(view.size, 2), clip[3]
