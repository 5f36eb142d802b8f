"""Following single bodies on the host: for their trails and labels, and for the camera to aim at and frame."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.demo.gravity import galaxy, orbits, stepping
from interop.demo.gravity.bodies import Bodies, Floats, Indices, lengths
from interop.demo.gravity.hermite import TRAIL_POINTS, Hermite
from interop.demo.gravity.model import Model
from interop.demo.gravity.simulation import Simulation
from interop.demo.render.view import Marker, Targets
from interop.sharing.cl import memory

MAX_MARKED = 60  # of more bodies, the heaviest
_TRAIL_SECONDS = 2.5  # of video
_TRAIL_ORBITS = 0.9  # for a body that circles a sun
_MAX_POINTS = 1024  # of one trail
# For trails that are seen from a body.
_TRAIL_LOOPS = 2  # of a planet, which makes one in each synodic period
_MAX_POINTS_SEEN_FROM_BODY, _MIN_DRAWN_POINTS = 4096, 256
_CORE_BODIES = 512  # a galaxy's innermost, whose mean is its position
_QUICKER_TO_READ_ALL = 16_384  # bodies, than a few dozen of them one by one

_ECCENTRIC_ANOMALIES = np.linspace(0, math.tau, 129)[:, None]
_MAX_FRAMED_MASSLESS = 20
_CLOSE_UP = 9  # the radius that is framed in the end, in innermost orbits
_GLIDE_START_SECONDS, _GLIDE_SECONDS = 1.5, 4
_OUTER_SHARE = 0.3  # of the widest orbit's reach. What lies within needs no framing
_TIGHTER = 0.8  # than the camera frames a system that may grow


def marked_by_default(model: Model) -> int:
    """Return how many bodies get trails and labels unasked: all of a small loaded system, or all that have mass."""
    if model.looks is None:
        return 0
    count = len(model.bodies)
    if count > MAX_MARKED:
        count = len(stepping.sources_among(model.bodies.mass))
    return count if count <= MAX_MARKED else 0


class Trails:
    """The paths of the heaviest bodies. Each has rows of x, y and z, in the device's unit of length, and the time."""

    def __init__(self, model: Model, simulation: Simulation | Hermite) -> None:
        self._model = model
        is_dark = np.concatenate([part.population for part in model.live]) == galaxy.DARK
        visible = np.flatnonzero(~is_dark | is_dark.all())
        self._bodies = visible[np.argsort(-model.bodies.mass[visible], kind="stable")[:MAX_MARKED]]
        self.names = [""] * len(self._bodies) if model.names is None else model.names[self._bodies].tolist()
        self._usual_durations = np.full(len(self._bodies), _TRAIL_SECONDS * model.time_per_second)
        self._years = np.full(len(self._bodies), np.nan)
        if orbits.has_sun(model.bodies):
            self._years = orbits.about_heaviest(model.bodies, self._bodies).period
            self._usual_durations = np.where(
                self._years > 0, _TRAIL_ORBITS * self._years, self._usual_durations
            )
        self._durations = self._usual_durations
        self._observer: int | None = None  # the number of the trail whose body the others are seen from
        if isinstance(simulation, Hermite):
            simulation.keep_trails(self._bodies)
        self.reset(simulation)

    def see_from(self, name: str | None) -> None:
        """Draw the trails in the frame of that body, which does not rotate. With no name, in the system's frame."""
        self._observer = observer = self.targets().index(name) if name else None
        self._durations = self._usual_durations
        if observer is None:
            return
        with np.errstate(divide="ignore"):
            synodic = 1 / np.abs(1 / self._years - 1 / self._years[observer])
        durations = np.where(np.isfinite(synodic), _TRAIL_LOOPS * synodic, self._usual_durations)
        partners = np.full(len(self._bodies), self._bodies[observer])
        periods = orbits.Orbits.of(self._model.bodies, partners, self._bodies).period
        # Its moons, and what it circles itself, draw ellipses. Seen from a moon, so does the sun.
        durations = np.where(periods > 0, _TRAIL_ORBITS * periods, durations)
        if self._years[observer] > 0:
            durations[0] = _TRAIL_ORBITS * self._years[observer]
        durations[observer] = 0
        durations[observer] = durations.max()
        self._durations = durations

    @property
    def observer(self) -> Floats | None:
        """The position of the body that the trails are seen from."""
        return None if self._observer is None else self._positions[self._observer]

    def reset(self, simulation: Simulation | Hermite) -> None:
        self._read(simulation)
        saved = np.zeros((0, 5)) if self._model.trails is None else self._model.trails
        self._trails = []
        for number, position in enumerate(self._positions):
            trail = saved[saved[:, 0] == number, 1:]
            self._trails.append(trail if len(trail) else np.array([[*position, self._time]]))

    def _read(self, simulation: Simulation | Hermite) -> None:
        self._time = self._model.time + simulation.time
        self._positions = read_positions(simulation, self._bodies)
        self._absorbed = {merger.body for merger in simulation.mergers}

    def extend(self, simulation: Simulation | Hermite) -> None:
        """Extend the trails to where the simulation now stands."""
        then = self._time
        self._read(simulation)
        most_points = _MAX_POINTS if self._observer is None else _MAX_POINTS_SEEN_FROM_BODY
        no_turns = [np.zeros((0, 4), np.float32)] * len(self._bodies)
        for number, turns in enumerate(simulation.turns() if isinstance(simulation, Hermite) else no_turns):
            # If the device's ring is full, there is a gap between the old points and the new.
            kept = self._trails[number] if len(turns) < TRAIL_POINTS else np.zeros((0, 4))
            added = turns * (1, 1, 1, self._time - then) + (0, 0, 0, then)
            trail = np.vstack([kept, added, [*self._positions[number], self._time]])[-most_points:]
            # The usual trail is kept too, for when the frame changes back.
            duration = max(self._durations[number], self._usual_durations[number])
            first = np.searchsorted(trail[:, 3], self._time - duration)
            self._trails[number] = trail[max(first - 1, 0) :]

    def rows(self) -> Floats:
        """Return the rows of all trails, each with its trail's number in front, as a snapshot stores them."""
        return np.vstack([np.insert(trail, 0, number, axis=1) for number, trail in enumerate(self._trails)])

    def targets(self) -> Targets:
        default = None if self._observer is None else self.names[self._observer]
        return Targets(self.names, self._positions.tolist().__getitem__, default)

    def _paths(self, count: int) -> list[Floats | None]:
        """Return the points to draw of the first trails."""
        trails = self._trails[:count]
        if self._observer is None:
            return [trail[:, :3] for trail in trails]
        own = self._trails[self._observer]
        observer_at, paths = _smooth(own), []
        for number, trail in enumerate(trails):
            start = max(self._time - self._durations[number], trail[0, 3], own[0, 3])
            knots = np.union1d(trail[:, 3], own[:, 3])
            knots = np.append(start, knots[knots > start])
            steps = np.linspace(0, len(knots) - 1, min(max(len(knots), _MIN_DRAWN_POINTS), _MAX_POINTS))
            times = np.interp(steps, np.arange(len(knots)), knots)
            path = _smooth(trail)(times) - observer_at(times) + self._positions[self._observer]
            paths.append(None if number == self._observer else path)
        return paths

    def markers(
        self, styles: NDArray[np.float32], radii: Floats | None, trail_count: int, label_count: int
    ) -> list[Marker]:
        """Return markers for that many of the heaviest bodies. `styles` and `radii` have a row for every body."""
        markers, paths = [], self._paths(trail_count)
        for number, body in enumerate(self._bodies[: max(trail_count, label_count)].tolist()):
            light, size = styles[body, :3], float(styles[body, 3])
            red, green, blue = ((light / (light.max() or 1)) ** (1 / 2.2)).tolist()
            label = self.names[number] if number < label_count and body not in self._absorbed else ""
            trail = paths[number] if number < trail_count else None
            radius = 0 if radii is None else float(radii[body])
            markers.append(Marker(self._positions[number], (red, green, blue), size, label, trail, radius))
        return markers


def _smooth(trail: Floats) -> Callable[[Floats], Floats]:
    """Return the position as a function of time. Chords would err by a tenth of the Moon's distance from the Earth."""
    from scipy.interpolate import make_interp_spline  # slow to import

    times, rows = np.unique(trail[:, 3], return_index=True)
    return make_interp_spline(times, trail[rows, :3], min(len(times) - 1, 3))


def galaxy_targets(model: Model, simulation: Simulation | Hermite) -> Targets:
    """Return the galaxies' cores. Each galaxy's bodies start with the innermost of its bulge."""

    @functools.cache
    def position_of(index: int) -> list[float]:
        number = index % len(model.live)
        first = sum(len(part.bodies) for part in model.live[:number])
        bulge = int((model.live[number].population[: 2 * _CORE_BODIES] == galaxy.BULGE).sum())
        rows = np.empty((max(bulge // 2, 1), 4), simulation.problem.real)
        offset = first * simulation.problem.body_bytes
        cl.enqueue_copy(simulation.queue, rows, simulation.positions, src_offset=offset)
        return rows[:, :3].mean(axis=0, dtype=float).tolist()

    names = ["primary", "companion"][: len(model.live)]
    if model.length_unit == "kpc":
        names += ["Milky Way", "Andromeda"][: len(model.live)]
    return Targets(names, position_of)


def read_positions(simulation: Simulation | Hermite, bodies: Indices) -> Floats:
    """Return where a few bodies are, in the device's units."""
    queue, problem, source = simulation.queue, simulation.problem, simulation.positions
    if problem.count <= _QUICKER_TO_READ_ALL:
        rows = memory.download(queue, source, (problem.count, 4), problem.real)[bodies]
    else:
        rows = np.empty((len(bodies), 4), problem.real)
        copies = [
            cl.enqueue_copy(queue, row, source, src_offset=body * problem.body_bytes, is_blocking=False)
            for row, body in zip(rows, bodies.tolist(), strict=True)
        ]
        cl.wait_for_events(copies)
    return rows[:, :3].astype(float)


class PlanetFraming:
    """Frames planets about a sun: first all their orbits, and then the inner ones close up."""

    elevation_degrees = 38

    def __init__(self, bodies: Bodies, planets: orbits.Orbits) -> None:
        self._sun = sun = int(planets.primary[0])
        axes = planets.semi_major_axis
        reach = float((axes * (1 + planets.eccentricity)).max())
        self._close_up = min(_CLOSE_UP * float(axes.min()) / reach, 1)
        points = np.concatenate([_ellipse(bodies, sun, planet) for planet in planets.satellite.tolist()])
        outer = points[lengths(points) > _OUTER_SHARE * reach]
        # With its mirror image, so that the sun stays in the middle however eccentric the orbits are.
        self._outline = _TIGHTER * np.concatenate([outer, -outer])

    @classmethod
    def if_planetary(cls, bodies: Bodies) -> PlanetFraming | None:
        sources = stepping.sources_among(bodies.mass)
        if len(sources) > orbits.FEW_BODIES or not orbits.has_sun(bodies):
            return None
        massless = stepping.massless_sample(len(bodies), sources, _MAX_FRAMED_MASSLESS)
        planets = orbits.planets(bodies, np.concatenate([sources, massless]))
        return cls(bodies, planets) if len(planets) else None

    def points(self, simulation: Simulation | Hermite, seconds: float, observer: Floats | None) -> Floats:
        """Return the points to frame after that much video, in the device's units.

        Seen from an `observer`, the paths reach farther, by as much as it is from the sun.
        """
        share = min(max((seconds - _GLIDE_START_SECONDS) / _GLIDE_SECONDS, 0), 1)
        outline = self._outline * self._close_up ** (share * share * (3 - 2 * share))
        sun, outline = read_positions(simulation, np.array([self._sun])), outline / simulation.units.length
        if observer is None:
            return sun + outline
        return observer + outline * (1 + _TIGHTER * lengths(observer - sun) / lengths(outline).max())


def _ellipse(bodies: Bodies, sun: int, planet: int) -> Floats:
    """Return the orbit about the sun, by Gauss's f and g over a turn of the eccentric anomaly."""
    apart = bodies.position[planet] - bodies.position[sun]
    velocity = bodies.velocity[planet] - bodies.velocity[sun]
    mass, distance = bodies.mass[sun] + bodies.mass[planet], math.hypot(*apart)
    axis = 1 / (2 / distance - velocity @ velocity / mass)
    versine, sine = 1 - np.cos(_ECCENTRIC_ANOMALIES), np.sin(_ECCENTRIC_ANOMALIES)
    f = 1 - versine * axis / distance
    g = apart @ velocity * versine * axis / mass + distance * sine * math.sqrt(axis / mass)
    return f * apart + g * velocity
