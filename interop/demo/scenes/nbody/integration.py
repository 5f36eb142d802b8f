"""How `nbody` integrates: as the user says, else as a snapshot was run, else as suits the device."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable

import pyopencl as cl

from interop.demo.gravity import direct, tree
from interop.demo.gravity.model import Model
from interop.demo.gravity.solver import Problem, Solver
from interop.demo.scenes.nbody import NbodyParameters, defaults
from interop.sharing.cl import quirks


@dataclasses.dataclass(frozen=True)
class Settings:
    """A snapshot keeps these. All but the integrator are named as the parameter that sets them."""

    precision: str
    solver: str
    integrator: str = "leapfrog"
    theta: float = tree.DEFAULT_THETA
    dt: float | None = None
    steps_per_frame: int | None = None

    @property
    def make_solver(self) -> Callable[[cl.CommandQueue, Problem], Solver]:
        return functools.partial(tree.Tree, theta=self.theta) if self.solver == "tree" else direct.best_for


def settled(given: NbodyParameters, model: Model, device: cl.Device) -> Settings:
    chosen: dict[str, object] = {
        "precision": "single",
        "solver": defaults.solver_for(device, len(model.bodies)),
        **model.settings,
    }
    if not quirks.has_doubles(device):
        chosen["precision"] = "single"
    if given.asks_for_leapfrog:
        chosen["integrator"] = "leapfrog"
    elif chosen.get("integrator") == "hermite":
        chosen["solver"] = "direct"
    if given.dt:  # the saved count of steps was for another step
        chosen.pop("steps_per_frame", None)
    if given.theta is not None:
        chosen["solver"] = "tree"
    for field in dataclasses.fields(Settings):
        if getattr(given, field.name, None) not in (None, "auto"):
            chosen[field.name] = getattr(given, field.name)
    return Settings(**chosen)  # type: ignore[arg-type]
