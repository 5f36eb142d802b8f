"""Bodies under their own gravity, drawn as stars."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from interop.demo.scenes.description import (
    RENDERER_HELP,
    Arrays,
    Benchmark,
    Description,
    Facts,
    Load,
    Renderer,
)
from interop.demo.scenes.parameters import parameter
from interop.errors import UsageError

MAX_BODIES, MAX_PARCELS = 2**26, 2**19
ORBIT = ("mass_ratio", "inclination", "companion_inclination", "pericentre", "speed")
_MEASURED = "model=collision,tracers=0,solver=direct,dt=0.01,steps_per_frame=1,precision=single,renderer=points,dust=0"


@dataclass(frozen=True)
class NbodyParameters:
    model: Literal["collision", "ring", "minor", "galaxy", "collapse", "plummer"] | None = parameter(
        None, "The system: collision by default."
    )
    units: Literal["nbody", "galactic"] | None = parameter(
        None, "galactic gives the galaxies the Milky Way's scale, in kpc, Myr and solar masses."
    )
    bodies: int | None = parameter(
        None, "Massive bodies. The default suits the device.", minimum=1, maximum=MAX_BODIES
    )
    tracers: int | None = parameter(
        None, "Massless stars that add detail to galaxies of few bodies.", minimum=0, maximum=MAX_BODIES
    )
    gas: int | None = parameter(
        None,
        "Massless parcels of gas, which carry a galaxy's dust and form stars.",
        minimum=0,
        maximum=MAX_PARCELS,
    )
    mass_ratio: float | None = parameter(
        None, "The companion's mass, as a share of the primary's.", minimum=0.01, maximum=1
    )
    inclination: float | None = parameter(
        None, "Degrees between the primary's spin and the orbit's.", minimum=0, maximum=180
    )
    companion_inclination: float | None = parameter(
        None, "The same for the companion.", minimum=0, maximum=180
    )
    pericentre: float | None = parameter(
        None,
        "The closest approach, in disc scale lengths, or in kpc with galactic units.",
        minimum=0,
        maximum=52,
    )
    speed: float | None = parameter(
        None, "The speed of the approach, in escape speeds.", minimum=0, maximum=3
    )
    load: Path | Arrays | None = parameter(
        None, "Start from a text table, a Tipsy or Gadget HDF5 file, or a snapshot."
    )
    columns: str | None = parameter(None, "A table's columns in order, such as _,x,y,z,vx,vy,vz,m.")
    G: float | None = parameter(
        None,
        "The constant of gravity in the file's units. By default it follows from those units, or is 1.",
        minimum=1e-60,
        maximum=1e60,
    )
    save: Path | None = parameter(
        None, "Write a snapshot (.npz) at the end, which load resumes. {frame} in its name numbers it."
    )
    save_every: int | None = parameter(None, "Also write the snapshot after every so many frames.", minimum=1)
    dt: float | None = parameter(
        None,
        "A fixed time step for the leapfrog. By default, few bodies get adaptive steps.",
        minimum=1e-60,
        maximum=1e60,
        live=True,
    )
    steps_per_frame: int | None = parameter(
        None, "Leapfrog steps in a frame. With dt, this fixes the pace.", minimum=1, maximum=10**7, live=True
    )
    softening: float | None = parameter(
        None, "Plummer softening length; 0 for none.", minimum=0, maximum=1e60, live=True
    )
    precision: Literal["single", "double"] | None = parameter(
        None, "Of the bodies and forces: double where single bodies matter, and else single."
    )
    solver: Literal["auto", "direct", "tree"] = parameter("auto", "Every pair, or a Barnes-Hut tree.")
    theta: float | None = parameter(
        None,
        "The tree's opening angle: 0.5 by default, and 0.7 for galaxies; 0 is exact.",
        minimum=0,
        maximum=1,
        live=True,
    )
    renderer: Renderer = parameter("auto", RENDERER_HELP)
    exposure: float = parameter(
        0, "Stops brighter than the automatic exposure.", minimum=-8, maximum=8, live=True
    )
    dust: float = parameter(1, "How much dust galaxies have.", minimum=0, maximum=4, live=True)
    dark_matter: bool = parameter(False, "Draw the dark matter too.", live=True)
    trails: bool | None = parameter(
        None, "Draw the paths of the heaviest bodies. On for up to 60 loaded ones with mass.", live=True
    )
    labels: bool | None = parameter(
        None, "Write their names, from a column called name. On for up to 60.", live=True
    )
    frame_of: str | None = parameter(
        None, "Follow the body of this name, and draw the trails as they are seen from it.", live=True
    )
    energy: bool = parameter(False, "Report the total energy at the start and the end, and in --log.")
    seed: int = parameter(0, minimum=0)

    @property
    def asks_for_leapfrog(self) -> bool:
        return self.dt is not None or self.theta is not None or self.solver == "tree"

    def __post_init__(self) -> None:
        if self.load and (self.model or self.bodies):
            raise UsageError("A loaded file is the whole system. Leave out model and bodies.")
        if not self.load and (self.columns or self.G):
            raise UsageError("columns and G describe a file. Add load, or leave them out.")
        if not self.load and (self.softening or 0) > 10:
            raise UsageError("A softening over 10 is larger than the whole model. Use less.")
        for name in ("tracers", "gas"):
            if getattr(self, name) and (self.load or self.model in ("plummer", "collapse")):
                raise UsageError(f"Only the models with galaxies have {name}. Leave out {name}.")
        if self.units and self.load:
            raise UsageError("A loaded file has its own units. Leave out units.")
        if self.units == "galactic" and self.model in ("plummer", "collapse"):
            raise UsageError("Only the models with galaxies have galactic units. Leave out units.")
        orbit = [name for name in ORBIT if getattr(self, name) is not None]
        if orbit and (self.load or self.model in ("galaxy", "collapse", "plummer")):
            raise UsageError(f"Only collision, ring and minor have two galaxies. Leave out {orbit[0]}.")
        if self.theta is not None and self.solver == "direct":
            raise UsageError("The direct solver has no opening angle. Leave out theta, or use the tree.")
        if self.save_every and not self.save:
            raise UsageError("save_every needs a file to write. Add save.")


def _summary(facts: Facts) -> list[str]:
    counts = f"{facts['bodies']:,} bodies"
    if facts["tracers"]:
        counts += f" and {facts['tracers']:,} massless tracers"
    steps, speed = facts["steps"], f"steps of {facts['dt']:.4g}, {facts['steps_per_second']:,.1f} steps/s"
    if facts["integrator"] == "hermite":
        method = f"adaptive steps in {facts['precision']} precision, to time {facts['time']:.6g}"
    elif facts["solver"] == "tree":
        method = f"{speed}, tree with theta {facts['theta']:g}"
    else:
        method = f"{speed}, {facts['interactions_per_second'] / 1e9:,.2f} G interactions/s"
    lines = [f"{counts}: {steps:,} {method}"]
    if "energy_start" in facts:
        start, end = facts["energy_start"], facts["energy_end"]
        drift = f" ({(end - start) / abs(start):+.2e} of itself)" if start else ""
        lines.append(f"Energy went from {start:.9g} to {end:.9g}{drift}")
    return lines


DESCRIPTION = Description(
    parameters=NbodyParameters,
    scene=f"{__name__}.scene:Nbody",
    benchmarks={
        "nbody": Benchmark(
            cpu=Load(f"bodies=4096,{_MEASURED}"), gpu=Load(f"bodies=65536,{_MEASURED}"), in_suite=True
        )
    },
    verified={
        "nbody": "bodies=9001,tracers=4000,solver=direct,renderer=points",
        "nbody-tree-splat": "bodies=5001,tracers=9000,solver=tree,renderer=splat",
    },
    smallest="bodies=300,tracers=700",
    replaces={"load": ("model", "bodies", "dt"), "theta": ("solver",)},
    arrays={"bodies": "load"},
    lists=("columns",),
    has_snapshots=True,
    prefetch=f"{__name__}.setup:prefetch_model",
    summary=_summary,
)
