"""Adaptive steps of high order, for systems in which single bodies matter. kernels/hermite.cl has the scheme."""

from __future__ import annotations

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from interop.demo.gravity import stepping
from interop.demo.gravity.bodies import Bodies, Floats, Indices, Merger, Units, masses_after
from interop.demo.gravity.solver import Problem
from interop.sharing.cl import memory, programs, quirks, watchdog

Records = NDArray[np.void]

_COLLISION = 1e-9  # of the system's size. Points that would pass nearer are merged
_MASSLESS_ANGLE = 0.05  # radians a step

_FRAME_TICKS, _NONE = 2**60, -1
_COLUMNS = 14  # of predictions, the last of which is each body's index
TRAIL_POINTS = 256  # for one body in one frame
_HISTORY_ENTRIES, _LONGEST_HISTORY = 2**15, 1024  # for all massive bodies together, and for one
_WARP, _LARGEST_GROUP, _VECTOR_BYTES = 32, 128, 32
# Iterations of one work item's loops in a launch. That keeps a GPU's launch far shorter than its watchdog allows,
# and llvmpipe silently leaves every loop after 65,535. On other CPU drivers it only lets Python see an interrupt.
_MAX_ITERATIONS, _MAX_NATIVE_ITERATIONS = 30_000, 4_000_000
_ITERATIONS_PER_SOURCE, _FLOPS_PER_SOURCE = 12, 400  # for a massless body, with the search of the history

_PROGRESS = np.dtype(
    [
        ("reached", np.int64),
        *((name, np.uint32) for name in ("steps", "sums", "collisions")),
        ("worst_error", np.float32),
        *((name, np.uint32) for name in ("unfinished", "padding")),
    ]
)


def record_type(real: type[np.floating]) -> np.dtype[np.void]:
    """Return the layout of a Body in kernels/hermite.cl."""
    vectors = ("position", "position_rest", "velocity", "velocity_rest")
    scalars = ("mass", "span", "longest_step", "potential", "energy", "energy_scale", "power", "power_change")
    return np.dtype(
        [
            *((name, real, 4) for name in vectors),
            ("terms", real, (6, 4)),
            ("heading", real, 4),
            ("time", np.int64),
            ("due", np.int64),
            *((name, real) for name in scalars),
            *((name, np.int32) for name in ("row", "host", "warm_up", "trail")),
        ]
    )


class Hermite:
    """Takes and gives the user's units. On the device, positions are about `origin`, in `units`.

    Given the `units`, the state about the origin and the `records` of an earlier one, it continues that one exactly.
    A body that has hit another keeps its row, with no mass, and moves with that one.
    """

    def __init__(
        self,
        queue: cl.CommandQueue,
        start: Bodies,
        *,
        softening: float = 0,
        double: bool = True,
        units: Units | None = None,
        records: Records | None = None,
        on_cpu: bool | None = None,
    ) -> None:
        self.queue, self.start, self.softening = queue, start, softening
        self.sources = stepping.sources_among(start.mass)
        self.units = units or Units.for_system(start.framework)
        self.origin = np.zeros(3) if units else start.framework.centre
        self.problem = Problem(len(start), softening / self.units.length, double)
        self.angle = stepping.angle_for(len(self.sources))
        self._type = record_type(self.problem.real)
        self._rows = np.concatenate([self.sources, np.delete(np.arange(len(start)), self.sources)])
        self._build(quirks.is_cpu(queue.device) if on_cpu is None else on_cpu)
        self._first = self._fresh_records()
        if records is not None:
            self._resume_from(records)
        self.reset()

    def _build(self, on_cpu: bool) -> None:
        queue, problem, massive = self.queue, self.problem, len(self.sources)
        is_native = on_cpu and not quirks.cuts_long_loops(queue.device)
        width = _VECTOR_BYTES // np.dtype(problem.real).itemsize if is_native else 1
        self._most_iterations = _MAX_NATIVE_ITERATIONS if is_native else _MAX_ITERATIONS
        self._group, team, self._massless_group = 1, 1, 8
        if not on_cpu:
            self._massless_group = min(_WARP, queue.device.max_work_group_size)
            self._group = min(_WARP if massive <= 16 else _LARGEST_GROUP, queue.device.max_work_group_size)
            team = min(2 ** (massive.bit_length() // 2), self._massless_group)

        defines = {"DOUBLE": int(problem.double), "COLLISION": f"{_COLLISION}f", "TRAIL_POINTS": TRAIL_POINTS}
        self._massive = programs.shipped(
            queue.context, "hermite_massive", **defines, WIDTH=width, GROUP=self._group, TEAM=team
        )
        self._massless, self._capacity = None, 0
        if problem.count > massive:
            self._massless = programs.shipped(queue.context, "hermite_massless", **defines, WIDTH=1)
            self._capacity = min(_HISTORY_ENTRIES // max(massive, 1), _LONGEST_HISTORY)

        self._stride = memory.round_up(max(massive, 1), width)
        columns = np.zeros((_COLUMNS, self._stride), problem.real)
        columns[-1] = np.arange(self._stride)
        self._columns = memory.upload(queue, columns)
        self._active, self._struck, self._lengths = (memory.zeros(queue, self._stride * 4) for _ in range(3))
        self._history = memory.allocate(queue, max(massive * self._capacity, 1) * self._type.itemsize)
        self._records = memory.allocate(queue, problem.count * self._type.itemsize)
        self._progress = memory.allocate(queue, _PROGRESS.itemsize)
        self._trailed: Indices = np.arange(0)
        self._trails, self._trail_counts = memory.allocate(queue, 16), memory.zeros(queue, 4)
        self.positions = memory.allocate(queue, problem.count * problem.body_bytes)

    def _start_on_device(self) -> dict[str, Floats]:
        start, units = self.start[self._rows], self.units
        return {
            "position": (start.position - self.origin) / units.length,
            "velocity": start.velocity / units.speed,
        }

    def _fresh_records(self) -> Records:
        records = np.zeros(len(self.start), self._type)
        for name, values in self._start_on_device().items():
            records[name][:, :3] = values
            records[f"{name}_rest"][:, :3] = values - records[name][:, :3]
        records["mass"][: len(self.sources)] = self.start.mass[self.sources] / self.units.mass
        records["row"], records["host"], records["trail"] = self._rows, _NONE, _NONE
        records["span"], records["warm_up"] = 1, 2
        return records

    def _resume_from(self, saved: Records) -> None:
        """Take up saved records, unless they no longer agree with the bodies, which the user may have edited."""
        first = self._first
        if saved.dtype != self._type or saved.shape != first.shape:
            return
        is_free = saved["host"][self._rows] == _NONE
        saved, fresh = saved[self._rows][is_free], first[is_free]
        start = self._start_on_device()
        agree = [np.array_equal(_compensated(saved, name), values[is_free]) for name, values in start.items()]
        if all(agree) and np.allclose(saved["mass"], fresh["mass"], rtol=1e-6, atol=0):
            saved["row"], saved["trail"], saved["warm_up"] = fresh["row"], _NONE, 0
            first[is_free] = saved

    def reset(self) -> None:
        self.time = 0.0
        self.mergers: list[Merger] = []
        self.energy_change = 0.0  # since the start, without what mergers have taken
        self.massless_error = 0.0  # the largest so far, as a share of that body's energy
        self.steps = self.interactions = 0
        self._load(self._first.copy())
        self.energy_at_start = self._energy

    def retune(self, softening: float) -> None:
        """Continue from the present state with another softening."""
        self.softening = softening
        self.problem = Problem(self.problem.count, softening / self.units.length, self.problem.double)
        records = self._download()
        for changed in (records, self._first):
            changed["terms"], changed["warm_up"] = 0, 2
        self._load(records)

    def _load(self, records: Records) -> None:
        self._upload(records)
        self._run(1.0, end=0)  # which only sums the first forces, and merges bodies that are at one point
        self._energy = self._measure_energy()

    def _upload(self, records: Records) -> None:
        trails = np.full(len(records), _NONE)
        trails[self._trailed] = np.arange(len(self._trailed))
        records["trail"] = trails[self._rows]
        cl.enqueue_copy(self.queue, self._records, records)

    def _download(self) -> Records:
        return memory.download(self.queue, self._records, self.problem.count, self._type)

    def advance(self, duration: float) -> None:
        """Take every body to exactly that much later."""
        known = len(self.mergers)
        self._run(duration / self.units.time, end=_FRAME_TICKS)
        self.time += duration
        before, self._energy = self._energy, self._measure_energy()
        absorbed = [merger.body for merger in self.mergers[known:]]
        if not (self.start.mass[absorbed].any() and np.isfinite(self._energy)):
            self.energy_change += self._energy - before

    def _run(self, duration: float, end: int) -> None:
        queue, problem, massive = self.queue, self.problem, len(self.sources)
        tick = duration / _FRAME_TICKS
        for buffer in (self._progress, self._trail_counts):
            cl.enqueue_fill_buffer(queue, buffer, np.zeros(1, np.uint32), 0, buffer.size)
        shared = self._history, self._lengths, self._trails, self._trail_counts, self._progress
        most_steps = max(self._most_iterations // (massive * _ITERATIONS_PER_SOURCE + 1), 1)
        softening_squared = problem.real(problem.softening**2)
        starts_frame, unfinished, is_caught_up = True, 0, True
        while True:
            timing = problem.real(tick), np.int64(end), np.int32(starts_frame)
            if is_caught_up:
                self._massive.advance_massive(
                    queue,
                    (self._group,),
                    (self._group,),
                    *(self._records, self._columns, self._active, self._struck, *shared),
                    *map(np.int32, (massive, self._stride, self._capacity, self._most_iterations)),
                    *(softening_squared, problem.real(self.angle), *timing),
                )
            if self._massless:
                watchdog.launch_in_tiles(
                    queue,
                    self._massless.advance_massless,
                    (memory.round_up(problem.count - massive, self._massless_group),),
                    (self._massless_group,),
                    *(self._records, *shared),
                    *map(np.int32, (massive, problem.count, self._capacity, most_steps)),
                    *(softening_squared, problem.real(_MASSLESS_ANGLE), *timing),
                    flops_per_item=most_steps * massive * _FLOPS_PER_SOURCE,
                    double=problem.double,
                )
            (progress,) = memory.download(queue, self._progress, 1, _PROGRESS)
            is_caught_up = progress["unfinished"] == unfinished
            starts_frame, unfinished = False, progress["unfinished"]
            if is_caught_up and progress["reached"] == end:
                break

        size = memory.round_up(problem.count, 64)
        self._massive.place(queue, (size,), (64,), self._records, self.positions, np.int32(problem.count))
        if end:
            self.steps += int(progress["steps"])
            self.interactions += int(progress["sums"]) * massive
        self.massless_error = float(np.maximum(self.massless_error, progress["worst_error"]))
        if progress["collisions"]:
            self._note_mergers(tick * self.units.time)

    def _note_mergers(self, tick: float) -> None:
        records, known = self._download(), {merger.body for merger in self.mergers}
        survivors = _survivors(records)
        for index in np.flatnonzero(records["host"] != _NONE):
            body, host = self._rows[[index, survivors[index]]].tolist()
            if body not in known:
                self.mergers.append(Merger(body, host, self.time + float(records["time"][index]) * tick))

    def _measure_energy(self) -> float:
        if not len(self.sources):
            return 0.0
        records = memory.download(self.queue, self._records, len(self.sources), self._type)
        shares = (_compensated(records, "velocity") ** 2).sum(axis=1) + records["potential"]
        return float(records["mass"] @ shares) / 2 * self.units.mass * self.units.speed**2

    def keep_trails(self, bodies: Indices) -> None:
        self._trailed = bodies
        self._trails = memory.allocate(self.queue, len(bodies) * TRAIL_POINTS * 16)
        self._trail_counts = memory.zeros(self.queue, len(bodies) * 4)
        self._upload(self._download())

    def turns(self) -> list[NDArray[np.float32]]:
        """Return, for each body of `keep_trails`, the last places where its path turned in the last advance.

        A row has x, y and z as the device has them, and the time as a share of that advance.
        """
        counts = memory.download(self.queue, self._trail_counts, len(self._trailed), np.uint32)
        rings = memory.download(self.queue, self._trails, (len(counts), TRAIL_POINTS, 4), np.float32)
        return [
            ring[np.arange(max(count - TRAIL_POINTS, 0), count) % TRAIL_POINTS]
            for ring, count in zip(rings, counts.tolist(), strict=True)
        ]

    def records(self) -> Records:
        """Return all that the integrator knows of each body, in the user's order."""
        return self._download()[np.argsort(self._rows)]

    def state(self, about_origin: bool = False) -> Bodies:
        """Return the bodies. With `about_origin` the positions are exact, whereas adding the origin rounds them."""
        records = self._download()
        records = records[_survivors(records)[np.argsort(self._rows)]]
        position = _compensated(records, "position") * self.units.length + (
            0 if about_origin else self.origin
        )
        mass = masses_after(self.mergers, self.start.mass)
        return Bodies(mass, position, _compensated(records, "velocity") * self.units.speed)

    def accelerations(self) -> Floats:
        return self.records()["terms"][:, 0, :3].astype(float) * (self.units.speed / self.units.time)


def _compensated(records: Records, name: str) -> Floats:
    """Return the positions or the velocities, with what rounding left out of them."""
    return records[name][:, :3].astype(float) + records[f"{name}_rest"][:, :3]


def _survivors(records: Records) -> Indices:
    """Return, for each body, the one that it is now part of."""
    survivors = np.where(records["host"] == _NONE, np.arange(len(records)), records["host"])
    while (survivors != survivors[survivors]).any():
        survivors = survivors[survivors]
    return survivors
