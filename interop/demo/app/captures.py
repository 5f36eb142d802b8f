"""What the keys of a live demo keep: stills, videos, keyframes, and the command that draws the present view."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import shlex
import time
from collections.abc import Iterator
from pathlib import Path

from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import RunOptions
from interop.demo.app.outputs import start_video
from interop.demo.app.status import Messages
from interop.demo.render import poses
from interop.demo.scenes import parameters
from interop.demo.scenes.description import Arrays
from interop.errors import MachineError
from interop.system import files
from interop.video import stills
from interop.video.outputs import Ending
from interop.video.recorder import Recording

_FOLDER = Path("captures")


class Captures(contextlib.ExitStack):
    """Closing it finishes the video, if one is being recorded."""

    def __init__(self, options: RunOptions, loop: FrameLoop, messages: Messages) -> None:
        super().__init__()
        self._options, self._loop, self._messages = options, loop, messages
        self.video: Recording | None = None
        self._video_failure: MachineError | None = None
        self._keyframes: dict[float, poses.Pose] = {}
        self._keyframe_path: Path | None = None

    def save_still(self) -> None:
        path = self._new_path(".png")
        stills.save(self._loop.canvas, path)
        self._messages.note(f"Saved {path}", path)

    def add_keyframe(self) -> None:
        """Add the present view to this run's file. It replaces a keyframe at the same moment."""
        camera = self._loop.camera
        self._keyframe_path = path = self._keyframe_path or self._new_path(".toml")
        self._keyframes[round(camera.seconds, 3)] = camera.pose()
        poses.write_keyframes(path, self._keyframes)
        self._messages.say(f"Added a keyframe at {camera.seconds:.2f} s. Use it with --camera {path}", path)

    def set_recording(self, records: bool) -> None:
        if self._options.record:
            self._messages.warn(f"This run is being recorded to {self._options.record}. Quit to finish it.")
        elif not records:
            self.close()
        elif not self.video:
            self.enter_context(self._recording())

    def record_frame(self) -> None:
        """Add the canvas to the video, if there is one. A paused scene's frames count, since the camera may move."""
        try:
            if self.video:
                self.video.write(self._loop.canvas)
        except MachineError as error:  # which should not end a demonstration
            self._video_failure = error
            self.close()

    @contextlib.contextmanager
    def _recording(self) -> Iterator[None]:
        loop, path = self._loop, self._new_path(".mp4")
        width, height = loop.canvas.size
        loop.resize((max(width - width % 2, 2), max(height - height % 2, 2)))  # a video's sides are even
        settings = self._options.video_settings(loop.canvas.size, loop.fps)
        with start_video(path, loop, settings, self._messages.warn) as self.video:
            yield
            video, failure, self.video, self._video_failure = self.video, self._video_failure, None, None
            written = video.finish(Ending.by(failure), failure)
        if failure:
            self._messages.warn(str(failure), written)
        elif written:
            self._messages.note(f"Saved {path}", written)
        else:
            self._messages.note("The video was stopped before its first frame, so nothing was saved.")

    def _new_path(self, suffix: str) -> Path:
        try:
            _FOLDER.mkdir(exist_ok=True)
        except OSError as error:
            raise MachineError(f"Cannot make the folder {_FOLDER.absolute()}: {error.strerror}.") from None
        name = f"{Path(self._loop.choice.name).stem}-{time.strftime('%Y%m%d-%H%M%S')}{suffix}"
        path = files.claim(_FOLDER / name)
        path.unlink()
        return path


def view_command(loop: FrameLoop) -> str:
    """Return the command that draws this view offscreen. A pace that has changed becomes its mean.

    It names all the values in use, since a window's defaults are not a video's.
    """
    choice, info, values = loop.choice, loop.scene.demo_info(), parameters.as_dict(loop.parameters)
    view = poses.format_view(loop.camera.pose())
    if not (choice.script or choice.description) or any(
        isinstance(value, Arrays) for value in values.values()
    ):
        return f'camera="still", view="{view}"'  # for a Player, since no command can name this scene

    frames, fps = max(loop.number, 1), loop.fps
    pace = loop.seconds * fps / frames if loop.number else 1
    if info.steered_to:
        place, seconds = info.steered_to
        values, frames, fps, pace = {**values, **place}, seconds + 1, 1, 1
    settings = [
        (field.name, values[field.name])
        for field in dataclasses.fields(loop.parameters)
        if values[field.name] not in (None, field.default) and field.name not in choice.saving_parameters
    ]
    if choice.script:
        scene = [f"{choice.script}:{','.join(f'{name}={value}' for name, value in settings)}".rstrip(":")]
    else:
        scene = [choice.name, *(word for name, value in settings for word in _flag(name, value))]

    words = ["interop", "run", *scene, "--size", "{}x{}".format(*loop.canvas.size), "--fps", f"{fps:g}"]
    if not math.isclose(pace, 1):
        words += ["--pace", f"{pace:.9g}"]
    if loop.demo and loop.demo.caption is not None:
        words += ["--caption", loop.demo.caption]
    if "view" not in info.unused:
        words += ["--camera", "still", "--view", view]
    return shlex.join([*words, "--frames", str(frames), "--screenshot", "view.png"])


def _flag(name: str, value: object) -> list[str]:
    spelling = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{spelling}" if value else f"--no-{spelling}"]
    return [f"--{spelling}", str(value)]
