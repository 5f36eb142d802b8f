"""The picture of a simulation: which bodies shine, and their dust and exposure."""

from __future__ import annotations

import numpy as np
import pyopencl as cl

from interop.demo.gravity import galaxy
from interop.demo.render import splat
from interop.demo.render.stars import Dust, StarPoints, StarSplats
from interop.demo.render.tracking import ExposureMeter, MeterState
from interop.demo.render.view import View
from interop.demo.scenes.nbody import NbodyParameters, colors
from interop.demo.scenes.nbody.integrators import Integrator
from interop.errors import AccuracyError
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Check
from interop.sharing.cl import memory, programs

_SAMPLE_SIZE = 2048
_LEAST_GRAINS, _MOST_GRAINS = 2000, 250_000
_GAIN_OF_FEW = 0.8  # so that they keep their colours, and a sun does not outshine its inner planets


class Starfield:
    """Stars are drawn in the device's unit of length, which float32 holds whatever the user's is.

    `sample` holds some of their positions on the host, for the camera and the exposure.
    """

    def __init__(
        self, bridge: Bridge, given: NbodyParameters, integrator: Integrator, is_demo: bool, meter: MeterState
    ) -> None:
        model, simulation, tracers = integrator.model, integrator.simulation, integrator.tracers
        self._queue, self._simulation = bridge.queue, simulation
        self.reset(meter)
        population = np.concatenate([part.population for part in (*model.live, *model.tracers)])
        is_dark = population == galaxy.DARK
        shines = ~is_dark | (given.dark_matter or bool(is_dark.all()))
        self._shining_bodies = np.flatnonzero(shines[: len(model.bodies)])
        self._count = count = int(shines.sum())
        if is_demo and model.looks:
            self.styles, self._has_few = colors.loaded_styles(model, model.looks, count)
        else:
            self.styles, self._has_few = colors.model_styles(model, count), False

        carriers = np.flatnonzero(population[shines] == galaxy.DUSTY)
        can_have_dust = model.has_dust and len(carriers) >= _LEAST_GRAINS
        has_dust = can_have_dust and given.dust > 0
        self.renderer: StarPoints | StarSplats
        if given.renderer == "splat" or (given.renderer == "auto" and splat.suits(bridge, count)):
            self.renderer = StarSplats(bridge, self.styles[shines])
        else:
            self.renderer = StarPoints(bridge, self.styles[shines], has_dust)
        self._dust = None
        scale_length = model.disc_units.length / simulation.units.length
        if has_dust:
            mass = sum(part.scale_length**2 for part in model.live)
            carriers = carriers[:: len(carriers) // _MOST_GRAINS + 1]
            self._dust = Dust(self._queue, self.renderer.positions, carriers, scale_length, mass)

        self.unused: dict[str, str] = {}  # why a parameter has no effect
        if not can_have_dust:
            self.unused["dust"] = (
                f"only a built-in galaxy with {_LEAST_GRAINS:,} dusty stars or more has dust"
            )
        if is_dark.all() or not is_dark.any():
            self.unused["dark_matter"] = "every body of this system is drawn anyway"

        self._sample_rows = np.zeros((min(count, _SAMPLE_SIZE), 4), np.float32)
        self.sample = self._sample_rows[:, :3]
        self._sample_buffer = memory.upload(self._queue, self._sample_rows)
        self._publish = programs.shipped(
            bridge.context, "stars", DOUBLE=int(simulation.problem.double)
        ).publish
        self._publish_arguments = (
            memory.upload(self._queue, np.append(self._shining_bodies, 0).astype(np.uint32)),
            tracers.positions if tracers else None,
            self.renderer.positions,
            self._sample_buffer,
            *map(np.uint32, (len(self.sample), len(self._shining_bodies), count)),
            np.float32(scale_length if tracers else 0),
        )
        self.bind()

    def bind(self) -> None:
        """Read from the simulation's present solver, whose buffers are new after it has been retuned."""
        self._publish.set_args(self._simulation.positions, *self._publish_arguments)

    def reset(self, meter: MeterState) -> None:
        self.meter, self._unmetered_seconds = ExposureMeter(meter), 0.0

    def _write_positions(self) -> None:
        self._publish.enqueue(self._queue, (memory.round_up(self._count, 64),), (64,))

    def update(self, seconds: float) -> None:
        """Take the new positions, after the simulation has advanced by that much video."""
        self._write_positions()
        cl.enqueue_copy(self._queue, self._sample_rows, self._sample_buffer)
        if not np.isfinite(self._sample_rows).all():
            raise AccuracyError(
                "The bodies have left the range of numbers. Use a shorter --dt, or some --softening."
            )
        self._unmetered_seconds = seconds

    def paint(self, view: View, given: NbodyParameters) -> None:
        if self._unmetered_seconds:
            metered = self.sample[:0] if self._has_few else self.sample  # asteroids must not dim the planets
            self.meter.measure(self._unmetered_seconds, view, metered)
            self._unmetered_seconds = 0
        else:  # paused. What OpenCL only writes is not kept from one hand-over to the next
            self._write_positions()
        if self._dust and given.dust:
            self._dust.shade(view, given.dust)
        gain = _GAIN_OF_FEW if self._has_few else 1
        self.renderer.paint(view, gain * self.meter.brightness * 2**given.exposure)

    def check(self) -> Check:
        """Check that the renderer holds the simulation's positions."""
        simulation, bodies = self._simulation, self._shining_bodies
        expected = simulation.state(about_origin=True).position[bodies] / simulation.units.length
        drawn = self.renderer.read_positions()[: len(bodies), :3]
        return Check.compare("vertex buffer", drawn, expected, 1e-6 * (1 + np.abs(expected)))
