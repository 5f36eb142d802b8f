"""A system to simulate, with the time step and pace that suit it."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from interop.demo.gravity.bodies import Bodies, Floats, Units
from interop.demo.gravity.galaxy import Stars


@dataclass(frozen=True)
class Looks:
    """What a file says of its bodies beyond their motion. An array has a row for every body."""

    name: NDArray[np.str_] | None = None
    radius: NDArray[np.float64] | None = None  # in any unit
    color: NDArray[np.uint8] | None = None  # sRGB


@dataclass(frozen=True)
class Model:
    live: list[Stars]  # the bodies with mass, with one entry a galaxy
    tracers: list[Stars]
    softening: float
    longest_dt: float  # of the leapfrog
    time_per_second: float  # simulated time in one second of video
    seconds: float | None = None  # of video, until the action is over
    elevation_degrees: float = 30  # from which it is best seen
    has_dust: bool = False
    G: float = 1
    notes: tuple[str, ...] = ()  # how it was read
    warnings: tuple[str, ...] = ()
    settings: Mapping[str, str | float] = field(default_factory=dict)  # defaults for the scene's parameters
    looks: Looks | None = None  # of a loaded system, even if its file has none of these columns
    length_unit: str = ""
    time_unit_seconds: float | None = None
    radius_unit_metres: float | None = None  # of the radii in `looks`, if the file names it
    # The galaxies' own units, in the user's: the primary disc's scale length, and G times its mass.
    disc_units: Units = Units(1, 1)
    gas: NDArray[np.float32] | None = None  # rows as in gas.py, in those units

    # What a snapshot adds. Its positions are about `origin`.
    time: float = 0
    units: Units | None = None
    origin: Floats = field(default_factory=lambda: np.zeros(3))
    shot: Mapping[str, object] | None = None  # the camera and the exposure, as the scene wrote them
    trails: Floats | None = None  # rows of a trail's number, x, y, z as the device has them, and the time
    records: NDArray[np.void] | None = None  # the Hermite integrator's

    @property
    def names(self) -> NDArray[np.str_] | None:
        return self.looks.name if self.looks else None

    @property
    def disc_area(self) -> float:
        """The sum of the discs' squared scale lengths, in proportion to which they hold gas and dust."""
        return sum(part.scale_length**2 for part in self.live)

    @functools.cached_property
    def bodies(self) -> Bodies:
        """All the bodies, with G in their masses, since the solvers take it as 1."""
        joined = Bodies.joined([part.bodies for part in self.live])
        return Bodies(joined.mass * self.G, joined.position, joined.velocity)
