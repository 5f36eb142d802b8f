"""The picture of a simulation: which bodies shine, their dust and exposure, and what the camera frames."""

from __future__ import annotations

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.demo.gravity import galaxy
from interop.demo.gravity.hermite import Hermite
from interop.demo.gravity.model import Model
from interop.demo.gravity.simulation import Simulation
from interop.demo.gravity.tracers import Tracers
from interop.demo.render import bands, framing, splat
from interop.demo.render.dust import Dust
from interop.demo.render.exposure import Meter, MeterState
from interop.demo.render.stars import StarBands, StarPoints, StarSplats
from interop.demo.render.view import View
from interop.demo.scenes.nbody import NbodyParameters, starlight
from interop.errors import AccuracyError
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Check
from interop.sharing.cl import memory, programs

_SAMPLE = 2048
_MOST_GRAINS = 250_000
_LEAST_GRAINS = 2000
_GAIN_OF_FEW = 0.8  # so that they keep their colours, and a sun does not outshine its inner planets


class Starfield:
    """Stars are drawn in the device's unit of length, which float32 holds whatever the user's is."""

    def __init__(
        self,
        bridge: Bridge,
        parameters: NbodyParameters,
        model: Model,
        simulation: Simulation | Hermite,
        tracers: Tracers | None,
        for_audience: bool,
        first_meter: MeterState,
    ) -> None:
        self._first_meter = first_meter
        self._queue, self._simulation = bridge.queue, simulation
        population = np.concatenate([part.population for part in (*model.live, *model.tracers)])
        is_dark = population == galaxy.DARK
        shines = ~is_dark | (parameters.dark_matter or bool(is_dark.all()))
        self._chosen = np.flatnonzero(shines[: len(model.bodies)])
        self._count = count = int(shines.sum())
        self._has_few = False
        if for_audience and model.looks:
            self.styles, self._has_few = starlight.own_styles(model, model.looks, count)
        else:
            self.styles = starlight.styles(model, count)
        styles = self.styles[shines]
        splats = parameters.renderer == "splat" or (
            parameters.renderer == "auto" and splat.suits(bridge, count)
        )
        carriers = np.flatnonzero(population[shines] == galaxy.DUSTY)
        can_have_dust = model.has_dust and len(carriers) >= _LEAST_GRAINS
        has_dust = can_have_dust and parameters.dust > 0
        self.renderer: StarPoints | StarSplats | StarBands
        if not splats:
            self.renderer = StarPoints(bridge, styles, is_read=has_dust)
        elif bands.suits(bridge):
            self.renderer = StarBands(bridge, styles)
        else:
            self.renderer = StarSplats(bridge, styles)

        self.unused: dict[str, str] = {}  # parameters, each with the reason
        if not can_have_dust:
            self.unused["dust"] = (
                f"only a built-in galaxy with {_LEAST_GRAINS:,} dusty stars or more has dust"
            )
        if is_dark.all() or not is_dark.any():
            self.unused["dark_matter"] = "every body of this system is drawn anyway"

        self._dust = None
        if has_dust:
            mass = sum(part.scale_length**2 for part in model.live)
            stride = len(carriers) // _MOST_GRAINS + 1
            carriers = carriers[::stride]
            self._dust = Dust(
                bridge.queue, self.renderer.positions, carriers, 1 / simulation.units.length, mass
            )

        self._sample = np.zeros((min(count, _SAMPLE), 4), np.float32)
        self._sample_buffer = memory.upload(bridge.queue, self._sample)
        self._publish = programs.shipped(
            bridge.context, "stars", DOUBLE=int(simulation.problem.double)
        ).publish
        self._published = (
            memory.upload(bridge.queue, np.append(self._chosen, 0).astype(np.uint32)),
            tracers.positions if tracers else None,
            self.renderer.positions,
            self._sample_buffer,
            np.uint32(len(self._sample)),
            np.uint32(len(self._chosen)),
            np.uint32(count),
            np.float32(1 / simulation.units.length if tracers else 0),
        )
        self.bind()
        self.reset()

    def bind(self) -> None:
        """To the simulation's present solver."""
        self._publish.set_args(self._simulation.positions, *self._published)

    def reset(self) -> None:
        self.meter, self._unmetered_seconds = Meter(self._first_meter), 0.0

    @property
    def sample(self) -> NDArray[np.float32]:
        return self._sample[:, :3]

    def _write_positions(self) -> None:
        self._publish.enqueue(self._queue, (memory.round_up(self._count, 64),), (64,))

    def update(self, seconds: float) -> None:
        """After the simulation has moved on by that much video."""
        self._write_positions()
        cl.enqueue_copy(self._queue, self._sample, self._sample_buffer)
        if not np.isfinite(self._sample).all():
            raise AccuracyError(
                "The bodies have left the range of numbers. Use a shorter --dt, or some --softening."
            )
        self._unmetered_seconds = seconds

    def bounds(self) -> tuple[list[float], float]:
        return framing.sphere_around(self._sample[:, :3])

    def paint(self, view: View, parameters: NbodyParameters) -> None:
        if self._unmetered_seconds:
            # Asteroids must not dim the planets.
            self.meter.advance(
                self._unmetered_seconds, view, self._sample[:0] if self._has_few else self._sample
            )
            self._unmetered_seconds = 0
        else:  # paused. What OpenCL only writes is not kept from one hand-over to the next
            self._write_positions()
        if self._dust and parameters.dust:
            self._dust.shade(view, parameters.dust)
        gain = _GAIN_OF_FEW if self._has_few else 1
        self.renderer.paint(view, gain * self.meter.brightness * 2**parameters.exposure)

    def check(self) -> Check:
        simulation = self._simulation
        expected = simulation.state(about_origin=True).position[self._chosen] / simulation.units.length
        drawn = self.renderer.drawn()[: len(self._chosen), :3]
        return Check.compare("vertex buffer", drawn, expected, 1e-6 * (1 + np.abs(expected)))
