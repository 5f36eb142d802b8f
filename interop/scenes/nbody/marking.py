"""Following single bodies on the host: for their trails, labels and orbits, and for the camera to aim at."""

from __future__ import annotations

import collections
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from interop.gravity import galaxy
from interop.gravity.bodies import Bodies, Floats
from interop.gravity.model import Model
from interop.gravity.simulation import Simulation
from interop.render.marks import Mark
from interop.scenes.nbody.planets import Planets

MOST_MARKED = 60  # of more bodies, the heaviest. Up to this many get marks unasked
POINTS_A_SECOND = 120  # of a trail
_TRAIL_SECONDS = 2.5
_PLANETS_TRAIL_SECONDS = 0.35  # less than half of the quickest orbit, which its ellipse shows anyway


class Marker:
    """Places are in the device's unit of length, as the stars' are."""

    def __init__(
        self, model: Model, simulation: Simulation, planets: Planets | None, trail: Floats | None
    ) -> None:
        """`trail` is a snapshot's, to carry on."""
        self._simulation, self._planets = simulation, planets
        is_dark = np.concatenate([part.population for part in model.live]) == galaxy.DARK
        seen = np.flatnonzero(~is_dark | is_dark.all())
        self._marked = seen[np.argsort(-model.bodies.mass[seen], kind="stable")[:MOST_MARKED]]
        names = model.looks.name if model.looks else None
        self.names = [""] * len(self._marked) if names is None else names[self._marked].tolist()
        fits = trail is not None and trail.shape[1:] == (len(self._marked), 3)
        self._first_trail = list(trail) if trail is not None and fits else []
        length = _PLANETS_TRAIL_SECONDS if planets else _TRAIL_SECONDS
        self._trail = collections.deque[Floats](maxlen=round(length * POINTS_A_SECOND))
        self.reset()

    def reset(self) -> None:
        self._trail.clear()
        self._trail.extend(self._first_trail)
        self._unsampled_seconds = 0.0
        self.follow(0)

    def follow(self, seconds: float) -> None:
        """After the simulation has moved on by that much video."""
        self._places = self._simulation.places(self._marked)
        self._unsampled_seconds += seconds
        if not self._trail or self._unsampled_seconds * POINTS_A_SECOND > 0.99:
            self._trail.append(self._places)
            self._unsampled_seconds = 0

    @property
    def trail(self) -> Floats:
        return np.array(self._trail)

    def places(self) -> dict[str, Sequence[float]]:
        pairs = zip(self.names, self._places.tolist(), strict=True)
        return {name.casefold(): place for name, place in reversed(list(pairs)) if name}

    def marks(
        self, now: Bodies | None, styles: NDArray[np.float32], trails: bool, labels: bool
    ) -> list[Mark]:
        """`styles` has a row for every body, and `now` is needed where there are planets."""
        paths, length = np.array([*self._trail, self._places]), self._simulation.units.length
        ellipses = self._planets.ellipses(now) if self._planets and now and trails else {}
        marks = []
        for column, (body, name) in enumerate(zip(self._marked.tolist(), self.names, strict=True)):
            light, size = styles[body, :3], float(styles[body, 3])
            red, green, blue = ((light / (light.max() or 1)) ** (1 / 2.2)).tolist()
            trail = paths[:, column] if trails else None
            orbit = ellipses[body] / length if body in ellipses else None
            marks.append(
                Mark(self._places[column], (red, green, blue), size, name if labels else "", trail, orbit)
            )
        return marks
