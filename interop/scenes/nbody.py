"""Bodies under their own gravity, drawn as stars."""

from __future__ import annotations

import dataclasses
import math
import time

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.checks import Check
from interop.compute import devices, memory, programs, quirks
from interop.errors import MachineError, UsageError
from interop.gravity import energy, galaxy, loading, models, verification
from interop.gravity.simulation import Simulation
from interop.gravity.tracers import Tracers
from interop.render import framing
from interop.render.points import PointRenderer
from interop.render.view import View
from interop.scenes import starlight
from interop.scenes.builtin import NbodyParameters
from interop.scenes.contract import Frame, Scene
from interop.sharing.bridge import Bridge

_COLLISION_SECONDS = 10
_FRAMING_SAMPLE = 1024
_STEPS_A_BATCH = 256  # queued commands take memory


def sized_for(
    parameters: NbodyParameters, device: cl.Device, *, live: bool = False, software_gl: bool = False
) -> NbodyParameters:
    """Fill in the counts from the device's data sheet. A `live` window must keep up with the clock."""
    if parameters.load:
        return parameters
    if quirks.is_cpu(device):
        bodies = 4096 if live else 6144
    else:
        # A step of about 6 ms in a window, and 25 ms in a recording.
        power = math.floor(math.log2(max(devices.peak_gflops(device), 1) * (3e5 if live else 1.2e6)) / 2)
        bodies = 2 ** min(max(power, 12), 18)
    stars = 400_000 if quirks.is_discrete(device) and not software_gl else 140_000
    if live and (software_gl or quirks.is_cpu(device)):
        stars = 30_000
    bodies = parameters.bodies or bodies
    tracers = parameters.tracers
    if tracers is None:
        tracers = 0 if parameters.model == "plummer" or bodies > 65_536 else stars
    return dataclasses.replace(
        parameters, model=parameters.model or "collision", bodies=bodies, tracers=tracers
    )


class Nbody(Scene):
    Parameters = NbodyParameters  # type: ignore[assignment]
    camera = "follow"
    up = "z"
    azimuth_degrees = 0
    elevation_degrees = 52

    def __init__(self, bridge: Bridge, parameters: NbodyParameters) -> None:
        super().__init__(bridge, parameters := sized_for(parameters, bridge.device))
        queue, double = bridge.queue, parameters.precision == "double"
        if double and not quirks.has_doubles(bridge.device):
            raise MachineError(f"{bridge.device.name.strip()} has no doubles. Use single, or another device.")
        self._model = model = self._build_model()
        self.duration_seconds = _COLLISION_SECONDS if parameters.model == "collision" else None
        self._simulation = Simulation(
            queue, model.bodies, dt=model.longest_dt, softening=model.softening, double=double
        )
        self._tracers = Tracers(self._simulation, model) if model.tracers else None
        self._set_up_drawing()
        self._energy_start = self._energy() if parameters.energy else None
        self._fps = self._solver_seconds = 0.0
        self._steps_per_frame = self._steps = 0

    def _build_model(self) -> models.Model:
        parameters, device = self.parameters, self.bridge.device
        loaded = loading.load(parameters.load) if parameters.load else None
        count = len(loaded) if loaded else parameters.bodies
        width = 32 if parameters.precision == "double" else 16
        memory.require_room(device, "bodies", count, largest_bytes=width + 8, total_bytes=8 * width + 64)
        memory.require_room(
            device, "stars", count + (parameters.tracers or 0), largest_bytes=16, total_bytes=96
        )
        if loaded:
            return models.from_bodies(loaded, parameters.softening)
        return models.build(
            parameters.model, count, parameters.tracers, parameters.softening, parameters.seed
        )

    def _set_up_drawing(self) -> None:
        model, queue, simulation = self._model, self.bridge.queue, self._simulation
        shines = np.concatenate([part.population for part in model.live]) != galaxy.DARK
        self._chosen = np.flatnonzero(shines)
        count = len(self._chosen) + sum(len(part.bodies) for part in model.tracers)
        styles = np.concatenate(
            [
                starlight.styles(part, number, count)[part.population != galaxy.DARK]
                for parts in (model.live, model.tracers)
                for number, part in enumerate(parts)
            ]
        )
        self._stars = self.bridge.buffer(count * 16, access="write")
        self.shared = (self._stars,)
        self._renderer = PointRenderer(self._stars.gl, styles[:, :3], styles[:, 3])

        # Stars are drawn in the device's unit of length, which float32 holds whatever the user's is.
        self._program = programs.shipped(queue.context, "stars", DOUBLE=int(simulation.problem.double))
        self._chosen_buffer = memory.upload(queue, self._chosen.astype(np.uint32))
        self._count = count
        self._sample = np.zeros((min(count, _FRAMING_SAMPLE), 4), np.float32)
        self._sample_buffer = memory.upload(queue, self._sample)
        self._program.publish.set_args(
            simulation.solver.bodies,
            self._chosen_buffer,
            self._tracers.positions if self._tracers else None,
            self._stars.cl,
            self._sample_buffer,
            np.uint32(len(self._sample)),
            np.uint32(len(self._chosen)),
            np.float32(1 / simulation.units.length if self._tracers else 0),
        )

    def _set_pace(self, fps: float) -> None:
        """Whatever the frame rate, a second of video covers the same simulated time."""
        dt, steps = self.parameters.dt, self.parameters.steps_per_frame
        frame_time = self._model.time_per_second / fps
        if steps is None:
            steps = (
                round(min(frame_time / dt, 10_000))
                if dt
                else math.ceil(frame_time / self._model.longest_dt - 1e-6)
            )
        self._fps, self._steps_per_frame = fps, max(steps, 1)
        self._simulation.set_dt(dt or frame_time / self._steps_per_frame)

    def step(self, frame: Frame) -> None:
        if frame.fps != self._fps:
            self._set_pace(frame.fps)
        queue, left = self.bridge.queue, self._steps_per_frame
        while left:
            if self._tracers:
                self._tracers.step()
            batch = 1 if self._tracers else min(left, _STEPS_A_BATCH)
            queue.finish()
            started = time.perf_counter()
            for _ in range(batch):
                self._simulation.step()
            queue.finish()
            self._solver_seconds += time.perf_counter() - started
            self._steps += batch
            left -= batch
        self._program.publish._launch(queue, (self._count,), None)

    def bounds(self) -> tuple[list[float], float]:
        cl.enqueue_copy(self.bridge.queue, self._sample, self._sample_buffer)
        if not np.isfinite(self._sample).all():
            raise UsageError(
                f"The bodies have left the range of numbers. Use a dt below {self._simulation.dt:.3g}."
            )
        return framing.sphere_around(self._sample[:, :3])

    def draw(self, view: View) -> None:
        self._renderer.draw(view)

    def reset(self) -> None:
        self._simulation.reset()
        if self._tracers:
            self._tracers.reset()

    def _energy(self) -> float:
        return energy.total_energy(
            self.bridge.queue, self._simulation.state(about_origin=True), self._model.softening
        )

    def summary(self) -> dict[str, object]:
        simulation = self._simulation
        rate = self._steps / self._solver_seconds if self._steps else 0.0
        facts: dict[str, object] = {
            "bodies": len(simulation.start),
            "tracers": self._count - len(self._chosen),
            "solver": "direct",
            "precision": self.parameters.precision,
            "total_mass": float(simulation.start.mass.sum()),
            "softening": simulation.softening,
            "dt": simulation.dt,
            "steps": self._steps,
            "steps_per_second": rate,
            "interactions_per_second": rate * len(simulation.start) ** 2,
        }
        if self._energy_start is not None:
            facts |= {"energy_start": self._energy_start, "energy_end": self._energy()}
        return facts

    def verify(self) -> list[Check]:
        simulation = self._simulation
        drawn = np.frombuffer(self._stars.gl.read(), np.float32).reshape(-1, 4)[: len(self._chosen), :3]
        expected = simulation.state(about_origin=True).position[self._chosen] / simulation.units.length
        vertices = Check.compare("vertex buffer", drawn, expected, 1e-6 * (1 + np.abs(expected)))
        return [vertices, *verification.check_one_step(simulation)]

    def _expected_picture(self, view: View) -> NDArray[np.float64]:
        return self._renderer._expected_picture(view)

    def close(self) -> None:
        self._renderer.close()
