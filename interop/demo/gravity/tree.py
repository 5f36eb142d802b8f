"""The Barnes-Hut solver, which builds and walks its tree on the device. kernels/tree.cl describes the method."""

from __future__ import annotations

import math

import numpy as np
import pyopencl as cl

from interop.demo.gravity.solver import Problem, Solver
from interop.errors import MachineError
from interop.sharing.cl import memory, programs, quirks

DEFAULT_THETA = 0.5
# The share of a body's acceleration that one node may err by, over theta⁴. With it, a Plummer sphere's median error is
# about that of a plain Barnes-Hut tree with the same theta.
_TOLERANCE = 0.002
_WIDEST_ANGLE_IN_THETAS = 2  # for a node of any mass
_SOURCES_AT_THETA_1 = 2500  # fitted to Plummer spheres of a million bodies, at theta 0.1 to 0.5
_FAN, _PARTS, _SAMPLE, _SCAN_BLOCK = 8, 32, 256, 1024  # as in tree.cl and tree_sort.cl
_WORK_GROUP_SIZE = 64
# A smaller group of targets spends more time on walking, and a larger one on forces.
_GROUP_ON_CPU, _GROUP_ON_GPU, _GROUP_WITH_SHORT_LOOPS = 128, 96, 32
_BRANCHING = 12  # from one level of cells to the next
_CELL_BYTES_PER_BODY = 11, 2, 1  # at each level of cells, from the smallest up
_CELL_ALIGNMENT_BYTES = 32
_MIN_CELLS = 256  # at any level but the first. Fewer would leave most of a GPU idle


def _sources_per_body(count: int, theta: float) -> float:
    """Estimate the cost of a walk, as the number of all-pairs interactions for each body."""
    if theta**2 * count <= _SOURCES_AT_THETA_1:
        return count
    return _SOURCES_AT_THETA_1 / theta**2


def _sort_strides(count: int, on_cpu: bool) -> list[int]:
    """Return the stride of each round of the sort, which sorts one body in that many."""
    # Smaller buckets are quicker to sort. Larger ones save a round's launches, which limit a GPU with few bodies.
    bucket = 16 if on_cpu or count > 2**20 else 32
    strides = [1]
    while count // strides[0] > _SAMPLE * 4 * bucket:
        strides.insert(0, strides[0] * bucket)
    return strides


def _cell_levels(count: int) -> int:
    levels = range(2, len(_CELL_BYTES_PER_BODY) + 1)
    return 1 + sum(count >= _MIN_CELLS * _GROUP_ON_GPU * _BRANCHING**level for level in levels)


class Tree(Solver):
    """Approximates the forces with a tree. With `potential`, each acceleration's w holds the potential.

    With a `lender`, it takes no memory of its own: it reads that tree's bodies, and overwrites its accelerations.
    """

    name = "tree"

    def __init__(
        self,
        queue: cl.CommandQueue,
        problem: Problem,
        theta: float = DEFAULT_THETA,
        *,
        potential: bool = False,
        on_cpu: bool | None = None,
        stack: int = 512,
        lender: Tree | None = None,
    ) -> None:
        super().__init__(queue, problem, _WORK_GROUP_SIZE, lender)
        self.theta, self._problem = theta, problem
        self.scratch: list[cl.Buffer] = []
        self._lent = iter(lender.scratch if lender else ())
        self._on_cpu = quirks.suits_cpu_kernels(queue.device) if on_cpu is None else on_cpu
        count, body_bytes = problem.count, problem.body_bytes
        self._cuts_loops = quirks.cuts_long_loops(queue.device)
        group = _GROUP_ON_CPU if self._on_cpu else _GROUP_ON_GPU
        if self._cuts_loops:
            group = _GROUP_WITH_SHORT_LOOPS
        has_cells = not (self._on_cpu or self._cuts_loops or potential)  # cells hold no potential
        self._cell_levels = _cell_levels(count) if has_cells else 0
        self._defines = {"DOUBLE": int(problem.double), "GROUP": group, "BRANCHING": _BRANCHING}
        slices = problem.slices(queue.device, _sources_per_body(count, theta))
        self.slices = min(slices, math.ceil(count / group))

        self.order: cl.Buffer = (
            lender.order if lender else memory.upload(queue, np.arange(count, dtype=np.uint32))
        )
        self._sorted, self._cube = self._allocate(count * body_bytes), self._allocate(body_bytes)
        self._pyramid = self._allocate((count // (_FAN - 1) + 1) * 3 * body_bytes)
        parts, self._counters = self._allocate(_PARTS * 2 * body_bytes), self._allocate(32)
        self._sources, radii = self._allocate(2 * count * body_bytes), self._allocate(count * body_bytes)
        links, self._parents = self._allocate(count * 8), self._allocate(count * 4)
        groups = self._allocate((count + self._cell_levels * (count // group)) * 8)
        self._tree = self._sorted, self._pyramid, self._sources, radii, links, groups, self._counters, parts
        # The cells overwrite the keys, which the walk does not need.
        cell_bytes = sum(_CELL_BYTES_PER_BODY[: self._cell_levels])
        self._keys = self._cells = self._allocate(count * max(8, cell_bytes))

        self._add_sort()
        self._add_build()
        self._add_walk(potential, stack)

    def accelerate(self) -> None:
        super().accelerate()
        if self._cuts_loops and memory.download(self.queue, self._counters, 3, np.uint32)[2]:
            raise MachineError(
                f"{self.queue.device.name} cannot walk this tree, since it leaves long loops early. "
                "Use fewer bodies, a larger --theta or another device."
            )

    def _allocate(self, size_bytes: int) -> cl.Buffer:
        lent = next(self._lent, None)
        self.scratch.append(
            lent if lent and lent.size >= size_bytes else memory.allocate(self.queue, size_bytes)
        )
        return self.scratch[-1]

    def _add_launch(
        self, kernel: programs.Kernel, items: int, *arguments: object, group: int = _WORK_GROUP_SIZE
    ) -> None:
        kernel = kernel.another()
        kernel.set_args(*(np.uint32(value) if isinstance(value, int) else value for value in arguments))
        self._launches.append((kernel, (memory.round_up(items, group),), (group,)))

    def _add_sort(self) -> None:
        """Add a round of the sample sort for each stride. A round's result splits the next one's bodies."""
        program = programs.shipped(self.queue.context, "tree_sort", **self._defines)
        count, inputs = self._problem.count, (self.bodies, self.order, self._cube)
        lanes = 1 if self._on_cpu else min(_SAMPLE, self.queue.device.max_work_group_size)
        splitters = _SAMPLE if count >= _SAMPLE else 0
        result = self._allocate(_SAMPLE * 8), self._allocate(_SAMPLE * 4)
        self._add_launch(program.begin_sort, lanes, *inputs, *result, self._counters, count, group=lanes)

        # Buffers that are filled later serve as scratch space.
        copies, slots, entries = self._sorted, self._keys, self._sources
        for stride in _sort_strides(count, self._on_cpu):
            size, buckets = count // stride, memory.round_up(splitters + 2, _SCAN_BLOCK)
            sizes, starts = memory.zeros(self.queue, buckets * 4), self._allocate(buckets * 4)
            block_starts = self._allocate(buckets // _SCAN_BLOCK * 4)
            outputs = sizes, block_starts, copies, slots
            self._add_launch(
                program.choose_buckets, size, *inputs, *result, *outputs, splitters, stride, size
            )
            self._add_launch(program.scan_buckets, buckets // 16, sizes, starts, block_starts)
            pieces, filled = size * self._problem.body_bytes // 8, (entries, starts, block_starts)
            arguments = copies, slots, self.order, self._cube, *filled, stride, size
            self._add_launch(program.fill_buckets, pieces, *arguments)
            if stride > 1:
                splitters, result = size, (self._allocate(size * 8), self._allocate(size * 4))
            else:
                result = self._keys, self.order
            self._add_launch(program.sort_buckets, size, *filled, self._sorted, *result, size)

    def _add_build(self) -> None:
        problem, bodies = self._problem, (self._sorted, self._pyramid)
        relaxed = int(self._cell_levels > 0)
        program = programs.shipped(self.queue.context, "tree_build", **self._defines, RELAXED=relaxed)
        size, below, start, level = problem.count, 0, 0, 0
        while size := size // _FAN:
            if level % 3 == 0:  # a launch fills three levels
                self._add_launch(program.summarise, size, *bodies, below, start, size, group=_FAN**2)
            below, start, level = start, start + size, level + 1
        inverse_angle = problem.real(1 / (_WIDEST_ANGLE_IN_THETAS * self.theta) if self.theta else math.inf)
        buffers = self._keys, *self._tree, self._parents, self._cube
        scalars = problem.count, problem.softening_squared, inverse_angle, 1 + self._cell_levels
        self._add_launch(program.make_nodes, problem.count, *buffers, *scalars)

    def _add_walk(self, potential: bool, stack: int) -> None:
        problem, device = self._problem, self.queue.device
        program = programs.shipped(
            self.queue.context,
            "tree_walk_vector" if self._on_cpu else "tree_walk",
            **self._defines,
            CUTS_LOOPS=int(self._cuts_loops),
            POTENTIAL=int(potential),
            PTX=int(quirks.accepts_ptx(device)),
            STACK=stack,
            WIDTH=problem.vector_width(device),
        )
        # Launch as many workers as can run at once. Each takes groups until none is left.
        workers, lanes = (2, 1) if self._on_cpu else (32, 32)
        workers = problem.count if self._cuts_loops else device.max_compute_units * workers
        sizes = (workers * lanes,), (lanes,)
        tolerance = problem.real(_TOLERANCE * self.theta**4)
        common = [*self._tree, np.uint32(problem.count), problem.softening_squared, tolerance]
        if not self._on_cpu:
            common += [self._parents, self._cells]
        for level in range(self._cell_levels, 0, -1):
            offset = problem.count * sum(_CELL_BYTES_PER_BODY[: level - 1]) // _CELL_ALIGNMENT_BYTES
            layout = np.array([level, offset, _CELL_BYTES_PER_BODY[level - 1]], np.uint32)
            self._add_slices(program.walk_cells, *sizes, *common, *layout)
        self._add_slices(program.walk, *sizes, *common, self.order, self.accelerations)
