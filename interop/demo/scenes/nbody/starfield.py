"""The picture of a simulation: which bodies shine, and their dust, clusters and exposure."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np
import pyopencl as cl

from interop.demo.gravity import galaxy
from interop.demo.render import splat
from interop.demo.render.galaxies import Clusters, Dust, Passes, Smoothing
from interop.demo.render.stars import StarPoints, StarRenderer, StarSplats
from interop.demo.render.tracking import ExposureMeter, MeterState
from interop.demo.render.view import View
from interop.demo.scenes.nbody import NbodyParameters, colors
from interop.demo.scenes.nbody.globes import Globes, true_radii
from interop.demo.scenes.nbody.integrators import Integrator
from interop.errors import AccuracyError
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Check
from interop.sharing.cl import memory, programs

_SAMPLE_SIZE = 2048
_MIN_GRAINS, _MAX_GRAINS = 2000, 250_000
_DUST_WITHOUT_GAS = 0.4  # of the usual amount
_MIN_SMOOTHED = 2000  # stars. Fewer are drawn one by one
_GAIN_OF_FEW = 0.8  # so that they keep their colours, and a sun does not outshine its inner planets


class Starfield:
    """Stars are drawn in the device's unit of length, which float32 holds whatever the user's is."""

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
        count = int(shines.sum())
        is_smoothed = is_demo and model.has_dust and count >= _MIN_SMOOTHED
        if is_demo and model.looks:
            self.styles, self._has_few = colors.loaded_styles(model, model.looks, count)
        else:
            self.styles, self._has_few = colors.model_styles(model, count, is_demo, is_smoothed), False
        styles = self.styles[shines]
        self._gain = _GAIN_OF_FEW if self._has_few else 1.0

        gas = tracers.gas if tracers else None
        if gas:
            carriers, dust_mass = count + np.arange(gas.count), model.disc_area
            styles = np.vstack([styles, colors.cluster_styles(gas.count, styles)])
            self._gain = 1 + colors.CLUSTER_LIGHT  # or the clusters' light would be taken from the stars'
        else:  # the coldest stars stand in for it
            dust_mass = _DUST_WITHOUT_GAS * model.disc_area
            carriers = np.flatnonzero(population[shines] == galaxy.DUSTY)
            carriers = carriers[:: len(carriers) // _MAX_GRAINS + 1]
        self._count = len(styles)
        can_have_dust = model.has_dust and len(carriers) >= _MIN_GRAINS
        has_dust = can_have_dust and given.dust > 0

        self.renderer: StarRenderer
        if given.renderer == "splat" or (given.renderer == "auto" and splat.suits(bridge, self._count)):
            self.renderer = StarSplats(bridge, styles, is_smoothed)
        else:
            self.renderer = StarPoints(
                bridge, styles, is_smoothed, editable=has_dust or is_smoothed or bool(gas)
            )
        scale_length = model.disc_units.length / simulation.units.length
        passes = Passes(self._queue, self.renderer)
        self.dust = Dust(passes, carriers, scale_length, dust_mass) if has_dust else None
        self._smoothing = Smoothing(passes, count, colors.SHARPEST_SIZE) if is_smoothed else None
        self._clusters = Clusters(passes, gas.clouds) if gas else None

        self.globes = None
        if is_demo and (radii := true_radii(model)) is not None:
            self.globes = Globes(bridge.gl, model, simulation, radii / simulation.units.length, self.styles)

        self.unused: dict[str, str] = {}  # why a parameter has no effect
        if not can_have_dust:
            self.unused["dust"] = (
                f"only a built-in galaxy with {_MIN_GRAINS:,} parcels of gas or more has dust"
            )
        if is_dark.all() or not is_dark.any():
            self.unused["dark_matter"] = "every body of this system is drawn anyway"

        # The camera and the exposure follow a sample of the stars. To wait for that of the same frame would leave the
        # device idle while they are worked out, so a large demo follows that of the frame before.
        self._lags = is_demo and count >= _MIN_SMOOTHED
        self._sample_rows = np.zeros((min(count, _SAMPLE_SIZE), 4), np.float32)
        self.sample = self._sample_rows[:, :3].copy()
        self._sample_buffer = memory.upload(self._queue, self._sample_rows)
        self._publish = programs.shipped(
            bridge.context, "stars", DOUBLE=int(simulation.problem.double)
        ).publish
        self._publish_arguments = (
            memory.upload(self._queue, np.append(self._shining_bodies, 0).astype(np.uint32)),
            tracers.positions if tracers else None,
            self.renderer.positions,
            self._sample_buffer,
            *map(np.uint32, (len(self._sample_rows), len(self._shining_bodies), count, self._count)),
            np.float32(scale_length if tracers else 0),
        )
        self.bind()

    def bind(self) -> None:
        """Read from the simulation's present solver, whose buffers are new after it has been retuned."""
        self._publish.set_args(self._simulation.positions, *self._publish_arguments)

    def reset(self, meter: MeterState) -> None:
        self.meter, self._unmetered_seconds = ExposureMeter(meter), 0.0
        self._sample_download: cl.Event | None = None

    def _write_positions(self) -> None:
        self._publish.enqueue(self._queue, (memory.round_up(self._count, 64),), (64,))

    @contextlib.contextmanager
    def advancing(self, seconds: float) -> Iterator[None]:
        """Take the new positions after the block, in which the simulation advances by that much video."""
        if self._lags:
            if not self._sample_download:
                self._write_positions()
            self._receive_sample()
        yield
        self._write_positions()
        if not self._lags:
            self._receive_sample()
        self._unmetered_seconds = seconds

    def _download_sample(self) -> cl.Event:
        return cl.enqueue_copy(self._queue, self._sample_rows, self._sample_buffer, is_blocking=False)

    def _receive_sample(self) -> None:
        (self._sample_download or self._download_sample()).wait()
        self._sample_download = None
        if not np.isfinite(self._sample_rows).all():
            raise AccuracyError(
                "The bodies have left the range of numbers. Use a shorter --dt, or some --softening."
            )
        self.sample = self._sample_rows[:, :3].copy()

    def paint(self, view: View, given: NbodyParameters) -> None:
        if self._unmetered_seconds:
            metered = self.sample[:0] if self._has_few else self.sample  # asteroids must not dim the planets
            self.meter.measure(self._unmetered_seconds, view, metered)
            self._unmetered_seconds = 0
        else:  # paused. What OpenCL only writes is not kept from one hand-over to the next
            self._write_positions()
        if self.dust and given.dust:
            self.dust.apply(view, given.dust)
        if self._smoothing:
            self._smoothing.apply(view)
        if self._clusters:
            self._clusters.apply()
        gain = self._gain * self.meter.brightness * 2**given.exposure
        if self._has_few:  # separate points do not thin out as the camera nears, so they need no more light
            gain /= max(view.zoom / 2, 1) ** 1.5
        if self.globes:
            gain *= (1 - self.globes.closeness(view)) ** 3
        self.renderer.paint(view, gain)
        if self._lags:  # last, since a driver may block on a read even when it is asked not to
            self._sample_download = self._download_sample()

    def draw(self, view: View) -> None:
        self.renderer.draw(view)
        if self.globes:
            self.globes.draw(view)

    def close(self) -> None:
        self.renderer.close()
        if self.globes:
            self.globes.close()

    def check(self) -> Check:
        """Check that the renderer holds the simulation's positions."""
        simulation, bodies = self._simulation, self._shining_bodies
        expected = simulation.state(about_origin=True).position[bodies] / simulation.units.length
        drawn = self.renderer.read_positions()[: len(bodies), :3]
        return Check.compare("vertex buffer", drawn, expected, 1e-6 * (1 + np.abs(expected)))
