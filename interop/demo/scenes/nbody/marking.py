"""Following single bodies on the host: for their trails and labels, and for the camera to aim at."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.demo.gravity import galaxy, orbits
from interop.demo.gravity.bodies import Floats, Indices
from interop.demo.gravity.hermite import TRAIL_POINTS, Hermite
from interop.demo.gravity.model import Model
from interop.demo.gravity.simulation import Simulation
from interop.demo.render.marks import Mark
from interop.sharing.cl import memory

MOST_MARKED = 60  # of more bodies, the heaviest. Up to this many get marks unasked
POINTS_A_SECOND = 120  # of a leapfrog's trail
_TRAIL_SECONDS = 2.5  # of video
_TRAIL_ORBITS = 0.9  # for a body that circles a sun
_MOST_POINTS = 1024  # of one trail
_QUICKER_WHOLE = 16_384  # bodies, to read than a few dozen of them one by one


class Marker:
    """Places are in the device's unit of length, as the stars' are. A trail has rows of x, y, z and the time."""

    def __init__(self, model: Model, simulation: Simulation | Hermite) -> None:
        self._model, self.simulation = model, simulation
        is_dark = np.concatenate([part.population for part in model.live]) == galaxy.DARK
        seen = np.flatnonzero(~is_dark | is_dark.all())
        self._marked = seen[np.argsort(-model.bodies.mass[seen], kind="stable")[:MOST_MARKED]]
        names = model.looks.name if model.looks else None
        self.names = [""] * len(self._marked) if names is None else names[self._marked].tolist()
        self._durations = np.full(len(self._marked), _TRAIL_SECONDS * model.time_per_second)
        if orbits.has_sun(model.bodies):
            years = orbits.about_heaviest(model.bodies, self._marked).period
            self._durations = np.where(years > 0, _TRAIL_ORBITS * years, self._durations)
        if isinstance(simulation, Hermite):
            simulation.keep_trails(self._marked)
        self.reset()

    def reset(self) -> None:
        saved = np.zeros((0, 5)) if self._model.trails is None else self._model.trails
        self._trails = [saved[saved[:, 0] == number, 1:] for number in range(len(self._marked))]
        self._time = self._model.time + self.simulation.time
        self._places = places(self.simulation, self._marked)
        for number, place in enumerate(self._places):
            if not len(self._trails[number]):
                self._trails[number] = np.array([[*place, self._time]])

    def follow(self) -> None:
        """Extend the trails to where the simulation now stands."""
        simulation, then = self.simulation, self._time
        self._time, self._places = self._model.time + simulation.time, places(simulation, self._marked)
        turns = (
            simulation.turns()
            if isinstance(simulation, Hermite)
            else [np.zeros((0, 4), np.float32)] * len(self._marked)
        )
        for number, (trail, points) in enumerate(zip(self._trails, turns, strict=True)):
            earlier = (
                trail if len(points) < TRAIL_POINTS else trail[:0]
            )  # or there would be a gap between them
            timed = points * (1, 1, 1, self._time - then) + (0, 0, 0, then)
            longer = np.vstack([earlier, timed, [*self._places[number], self._time]])[-_MOST_POINTS:]
            first = np.searchsorted(longer[:, 3], self._time - self._durations[number])
            self._trails[number] = longer[max(first - 1, 0) :]

    @property
    def trails(self) -> Floats:
        """All their rows, each with its trail's number in front."""
        return np.vstack([np.insert(trail, 0, number, axis=1) for number, trail in enumerate(self._trails)])

    def places(self) -> dict[str, Sequence[float]]:
        pairs = zip(self.names, self._places.tolist(), strict=True)
        return {name.casefold(): place for name, place in reversed(list(pairs)) if name}

    def marks(self, styles: NDArray[np.float32], trails: int, labels: int) -> list[Mark]:
        """`styles` has a row for every body. So many of the heaviest get `trails`, and so many `labels`."""
        absorbed = {merger.body for merger in self.simulation.mergers}
        marks = []
        for number, body in enumerate(self._marked[: max(trails, labels)].tolist()):
            light, size = styles[body, :3], float(styles[body, 3])
            red, green, blue = ((light / (light.max() or 1)) ** (1 / 2.2)).tolist()
            label = self.names[number] if number < labels and body not in absorbed else ""
            trail = self._trails[number][:, :3] if number < trails else None
            marks.append(Mark(self._places[number], (red, green, blue), size, label, trail))
        return marks


def places(simulation: Simulation | Hermite, bodies: Indices) -> Floats:
    """Return where a few bodies are, as the device has them."""
    queue, problem = simulation.queue, simulation.problem
    if problem.count <= _QUICKER_WHOLE:
        rows = memory.download(queue, simulation.positions, (problem.count, 4), problem.real)[bodies]
    else:
        rows = np.empty((len(bodies), 4), problem.real)
        copies = [
            cl.enqueue_copy(
                queue, row, simulation.positions, src_offset=body * problem.body_bytes, is_blocking=False
            )
            for row, body in zip(rows, bodies.tolist(), strict=True)
        ]
        cl.wait_for_events(copies)
    return rows[:, :3].astype(float)
