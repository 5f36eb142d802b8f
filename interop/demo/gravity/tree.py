"""The Barnes-Hut solver, which builds and walks its tree on the device. kernels/tree.cl describes the method."""

from __future__ import annotations

import math

import numpy as np
import pyopencl as cl

from interop.demo.gravity.solver import Problem, Solver
from interop.sharing.cl import memory, programs, quirks

DEFAULT_THETA = 0.5
# The share of a body's acceleration that one node may err by, over theta⁴. With it, a Plummer sphere's median error is
# about that of a plain Barnes-Hut tree with the same theta.
_TOLERANCE = 0.002
_WIDEST_ANGLE_IN_THETAS = 2  # for a node of any mass
_FAN, _PARTS = 8, 32  # as in tree.cl
_KEYS_PER_ITEM_ON_CPU, _KEYS_PER_ITEM_ON_GPU = 4096, 4  # in the sort
_TARGETS_PER_GROUP = 128  # A smaller group spends more time on walking, and a larger one on forces.
_WORK_GROUP_SIZE = 64  # for kernels that work with any size
_SOURCES_AT_THETA_1 = 2500  # fitted to Plummer spheres of a million bodies, at theta 0.1 to 0.5


def _sources_per_body(count: int, theta: float) -> float:
    """Estimate the cost of a walk, as the number of all-pairs interactions for each body."""
    if theta**2 * count <= _SOURCES_AT_THETA_1:
        return count
    return _SOURCES_AT_THETA_1 / theta**2


class Tree(Solver):
    """Approximates the forces with a tree. With `potential`, each acceleration's w holds the potential."""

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
    ) -> None:
        super().__init__(queue, problem, _WORK_GROUP_SIZE)
        self.theta, self._problem, self._count = theta, problem, np.uint32(problem.count)
        self._on_cpu = quirks.computes_in_host_memory(queue.device) if on_cpu is None else on_cpu
        self.size_bytes = 2 * self.bodies.size
        self._defines = {"DOUBLE": int(problem.double), "GROUP": _TARGETS_PER_GROUP}
        build = programs.shipped(queue.context, "tree_build", **self._defines)
        count, body_bytes = problem.count, problem.body_bytes

        counters, cube = self._allocate(8), self._allocate(body_bytes)
        keys, order = self._sort(build, cube, counters)
        sorted_bodies = self._allocate(count * body_bytes)
        self._add_launch(build.gather, count, self.bodies, order, sorted_bodies, self._count)
        pyramid = self._build_pyramid(build, sorted_bodies)
        parts = self._allocate(_PARTS * 2 * body_bytes)
        scalars = self._count, problem.softening_squared
        self._add_launch(
            build.make_parts, _PARTS, sorted_bodies, pyramid, cube, parts, *scalars, group=_PARTS
        )
        sources, opening_radii = self._allocate(2 * count * body_bytes), self._allocate(count * body_bytes)
        links, groups = self._allocate(count * 8), self._allocate(count * 8)
        tree = sorted_bodies, pyramid, sources, opening_radii, links, groups, counters
        inverse_angle = problem.real(1 / (_WIDEST_ANGLE_IN_THETAS * theta) if theta else math.inf)
        self._add_launch(
            build.make_nodes, count, keys, *tree, self._count, inverse_angle, problem.softening_squared
        )

        walk = programs.shipped(
            queue.context,
            "tree_walk_vector" if self._on_cpu else "tree_walk",
            **self._defines,
            POTENTIAL=int(potential),
            PTX=int(quirks.accepts_ptx(queue.device)),
            STACK=stack,
            WIDTH=problem.vector_width(queue.device),
        )
        # Launch as many workers as can run at once. Each takes groups until none is left.
        workers, lanes = (2, 1) if self._on_cpu else (32, 32)
        size = (queue.device.max_compute_units * workers * lanes,)
        slices = problem.slices(queue.device, _sources_per_body(count, theta))
        self.slices = min(slices, math.ceil(count / _TARGETS_PER_GROUP))
        arguments = *tree, parts, order, self.accelerations, *scalars, problem.real(_TOLERANCE * theta**4)
        self._add_slices(walk.walk, size, (lanes,), *arguments)

    def _allocate(self, size_bytes: int) -> cl.Buffer:
        self.size_bytes += size_bytes
        return memory.allocate(self.queue, size_bytes)

    def _add_launch(
        self, kernel: programs.Kernel, items: int, *arguments: object, group: int = _WORK_GROUP_SIZE
    ) -> None:
        kernel = kernel.another()
        kernel.set_args(*arguments)
        self._launches.append((kernel, (memory.round_up(items, group),), (group,)))

    def _sort(
        self, build: programs.Program, cube: cl.Buffer, counters: cl.Buffer
    ) -> tuple[cl.Buffer, cl.Buffer]:
        """Add the launches that sort the bodies, and return the buffers of sorted keys and of body indices."""
        count = self._problem.count
        current, spare = ((self._allocate(count * 8), self._allocate(count * 4)) for _ in range(2))
        lanes = 1 if self._on_cpu else min(256, self.queue.device.max_work_group_size)
        self._add_launch(build.find_cube, lanes, self.bodies, cube, counters, self._count, group=lanes)
        self._add_launch(build.make_keys, count, self.bodies, cube, *current, self._count)
        if self._on_cpu:
            program = programs.shipped(self.queue.context, "merge_sort", CHUNK=f"{_KEYS_PER_ITEM_ON_CPU}u")
            run, items = 1, math.ceil(count / _KEYS_PER_ITEM_ON_CPU)
        else:
            run = _KEYS_PER_ITEM_ON_GPU * lanes
            items = math.ceil(count / run) * lanes
            program = programs.shipped(self.queue.context, "merge_sort_tiles", TILE=run, ITEMS=lanes)
            self._add_launch(program.sort_tiles, items, *current, self._count, group=lanes)
        while run < count:
            self._add_launch(program.merge, items, *current, *spare, self._count, np.uint32(run), group=lanes)
            current, spare, run = spare, current, 2 * run
        return current

    def _build_pyramid(self, build: programs.Program, sorted_bodies: cl.Buffer) -> cl.Buffer:
        size, below, start = self._problem.count, 0, 0
        pyramid = self._allocate((size // (_FAN - 1) + 1) * 3 * self._problem.body_bytes)
        while size := size // _FAN:
            self._add_launch(
                build.summarise, size, sorted_bodies, pyramid, *map(np.uint32, (below, start, size))
            )
            below, start = start, start + size
        return pyramid
