"""The command that draws offscreen what a live run shows now."""

import dataclasses
import math
import shlex

from interop.demo.app.job import Job
from interop.demo.app.loop import FrameLoop
from interop.demo.app.poses import view_text
from interop.demo.scenes.description import Arrays


def of(job: Job, loop: FrameLoop) -> str:
    """With the values in use, since a window's defaults are not a video's. A changing pace becomes its mean."""
    choice, frames, fps = loop.choice, max(loop.number, 1), loop.fps
    values = {
        field.name: getattr(loop.parameters, field.name) for field in dataclasses.fields(loop.parameters)
    }
    pace = loop.seconds * fps / frames if loop.number else 1
    if steered := loop.extras.steered_to():
        place, seconds = steered
        values, frames, fps, pace = {**values, **place}, seconds + 1, 1, 1
    is_from_python = any(isinstance(each, Arrays) for each in values.values())
    if is_from_python or not (choice.script or choice.description):  # no command can name it
        return f'camera="still", view="{view_text(loop.camera.pose())}"'
    snapshots = choice.description.snapshots if choice.description else None
    outputs = (snapshots.save, snapshots.every) if snapshots else ()
    settings = []
    for field in dataclasses.fields(loop.parameters):
        value = values[field.name]
        if value not in (None, field.default) and field.name not in outputs:
            settings.append((field.name, value))
    if choice.script:
        scene = [f"{choice.script}:{','.join(f'{name}={value}' for name, value in settings)}".rstrip(":")]
    else:
        scene = [choice.name, *(word for name, value in settings for word in _flag(name, value))]

    words = ["interop", "run", *scene, "--size", "{}x{}".format(*loop.canvas.size), "--fps", f"{fps:g}"]
    if not math.isclose(pace, 1):
        words += ["--pace", f"{pace:.9g}"]
    if job.direction.caption is not None:
        words += ["--caption", job.direction.caption]
    if "view" not in loop.extras.unused:
        words += ["--camera", "still", "--view", view_text(loop.camera.pose())]
    return shlex.join([*words, "--frames", str(frames), "--screenshot", "view.png"])


def _flag(name: str, value: object) -> list[str]:
    spelling = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{spelling}" if value else f"--no-{spelling}"]
    return [f"--{spelling}", str(value)]
