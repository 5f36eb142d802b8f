"""What someone else needs to measure a stored scene or program again."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection

from interop.demo.scenes import ingredients, specs
from interop.errors import UsageError
from interop.gate.report.archive import Recipe
from interop.gate.results import privacy
from interop.gate.results.run import Measurement, Setup


def of(measured: Measurement, setup: Setup, named_programs: Collection[str]) -> Recipe:
    """Return the recipe. `named_programs` are those that the user's interop.toml defines."""
    return _of_program(measured, named_programs) if measured.is_program else _of_scene(measured, setup)


def _frames(measured: Measurement) -> list[str]:
    return [f"--frames={measured.workload.lap_frames}"] if measured.workload.lap_frames else []


def _of_scene(measured: Measurement, setup: Setup) -> Recipe:
    name, workload = measured.name, measured.workload
    arguments = [f"--scene=scenes/{name}" if ".py" in name else f"--scene={name}"]
    arguments += [f"--display={setup.display}", f"--transport={setup.transport}"]
    arguments += ["--size={}x{}".format(*workload.size)] if all(workload.size) else []
    sources = {}
    with contextlib.suppress(UsageError):  # it was imported from another tool's log
        scene = specs.parse(privacy.restored(measured.spec))
        sources = ingredients.files_of(scene if scene.script else specs.parse(workload.scene))
    return Recipe([*arguments, *_frames(measured)], [f"--scene={name}"], sources=sources)


def _of_program(measured: Measurement, named_programs: Collection[str]) -> Recipe:
    """A command may hold a secret, so the word COMMAND stands for it."""
    name, parameters = measured.name, measured.workload.parameters
    display = f"--display={parameters.get('display', 'auto')}"
    if name not in named_programs:
        program = f"--scene={name}" if name.lower().endswith(".trace") else "--program=COMMAND"
        return Recipe([program, display, *_frames(measured)])
    settings: dict[str, object] = {"command": "COMMAND"}
    if "skip" in parameters:
        settings |= {
            "skip": parameters["skip"],
            "frames": measured.workload.lap_frames,
            "clock": parameters["clock"],
        }
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    table = f"[programs.{json.dumps(name, ensure_ascii=False)}]\n{lines}"
    return Recipe([f"--program={name}", display], table=table)
