"""The command line's loop, for scripts and notebooks."""

from __future__ import annotations

import contextlib
import io
import operator
import os
import sys
import threading
import warnings
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from interop.app import run
from interop.app.application import Application
from interop.app.job import Job
from interop.app.loop import FrameLoop
from interop.app.poses import keyframe_file, parse_view, read_keyframes
from interop.app.sinks.video import VideoSink
from interop.app.viewer import Viewer
from interop.errors import MachineError, UsageError
from interop.graphics import forks
from interop.render.direction import LEAST_PACE, MOST_PACE, Direction
from interop.scenes import catalog
from interop.scenes.contract import Scene
from interop.scenes.parameters import value_of
from interop.sharing import diagnosis
from interop.video import stills
from interop.video.settings import DEFAULT_CRF, LARGEST_SIDE, VideoSettings, format_of


class _Listener:
    def note(self, text: str) -> None:
        print(text, file=sys.stderr)

    tell = note

    def warn(self, text: str) -> None:
        warnings.warn(text, stacklevel=4)


class Player:
    """Runs a scene with no window, and makes the frames that `interop run` makes.

    `scene` is what that command takes, or a Scene class. Further keywords are the scene's parameters.
    """

    def __init__(
        self,
        scene: str | type[Scene],
        size: tuple[int, int] | None = None,
        fps: float | None = None,
        *,
        camera: str | os.PathLike[str] | None = None,
        view: str | None = None,
        pace: float | None = None,
        caption: str | None = None,
        device: str | int | None = None,
        transport: str = "auto",
        **parameters: object,
    ) -> None:
        move = None if camera is None else os.fspath(camera)
        file = keyframe_file(move)
        keyframes = read_keyframes(file) if file else ()
        direction = Direction(parse_view(view) if view else None, keyframes, _pace_of(pace), caption)
        self._job = Job(
            catalog.choose_in_python(scene, parameters),
            frames=1,
            size=_size_of(size),
            fps=None if fps is None else value_of("fps", str(fps), float, 1, 1000),
            camera=None if keyframes else move,
            keyframes=file,
            direction=direction,
        )
        forks.starting_drivers()
        with contextlib.ExitStack() as stack:
            app = stack.enter_context(
                Application.connect("auto", None if device is None else str(device), transport)
            )
            stack.callback(app.connection.enter)
            self._open_loop: FrameLoop | None = stack.enter_context(
                run.open_loop(self._job, app, reloads=True)
            )
            self._resources = stack.pop_all()
        self._showing = contextlib.ExitStack()
        self._is_ahead = False  # a picture was asked for before the first step, and that took one
        self._is_stale = True
        about_drivers = diagnosis.of_bridge(app.connection.calls, app.plan.device, chosen=device is not None)
        for text in (*about_drivers, *run.opening_warnings(self._job, self._loop)):
            warnings.warn(text, stacklevel=2)

    @property
    def _loop(self) -> FrameLoop:
        """With its GL context current."""
        if not self._open_loop:
            raise UsageError("This player is closed.")
        self._open_loop.app.connection.enter()
        return self._open_loop

    @property
    def scene(self) -> Scene:
        """Another one after a change of parameters that starts it again."""
        return self._loop.scene

    def step(self, frames: int = 1) -> None:
        """Advance by that many frames."""
        loop, count = self._loop, value_of("frames", str(frames), int, 0)
        if count and self._is_ahead:
            count, self._is_ahead = count - 1, False
        if count:
            loop.run(count)
            self._is_stale = False

    def picture(self) -> NDArray[np.uint8]:
        """The last frame, as height × width × RGB with the top row first. Before any step, the first frame."""
        loop = self._loop
        if self._is_stale:
            self._is_ahead = self._is_ahead or loop.number == 0
            loop.frame(advance=False)
            self._is_stale = False
        return stills.pixels(loop.canvas).copy()

    def _take_back_preview(self) -> None:
        if self._is_ahead:
            self._loop.restart()
            self._is_ahead, self._is_stale = False, True

    def state(self) -> dict[str, NDArray[Any]]:
        """Copies of the scene's arrays, in the user's units."""
        return dict(self._loop.scene.arrays())

    def set(self, **parameters: object) -> None:
        """Change parameters, or the `pace`. Unless all are live, the scene starts again."""
        loop, values = self._loop, dict(parameters)
        pace = None if hasattr(loop.parameters, "pace") else _pace_of(values.pop("pace", None))
        known = set(loop.extras.warnings)
        self._take_back_preview()
        loop.change(catalog.checked(loop.choice.name, loop.choice.kind, values))
        if pace:
            loop.set_pace(pace)
        self._is_stale = True
        for text in set(loop.extras.warnings) - known:
            warnings.warn(text, stacklevel=2)

    def record(
        self, path: str | os.PathLike[str], seconds: float | None = None, *, crf: int = DEFAULT_CRF
    ) -> None:
        """Play on into a file of any kind that `--record` takes: by default, to the action's end."""
        loop, file = self._loop, Path(path)
        self._take_back_preview()
        if seconds is None:
            frames = run.frames_to_the_end(self._job, loop)
        else:
            frames = max(round(value_of("seconds", str(seconds), float, 0.001) * loop.fps), 1)
        settings = VideoSettings(loop.canvas.size, loop.fps, crf, format=format_of(file))
        with loop.feeding(VideoSink(file, loop, settings)):
            self._is_stale = False
            loop.run(frames)

    def show(self) -> None:
        """Play live: below a notebook's cell while others run, or else in a window until that is closed."""
        loop = self._loop
        self._showing.close()
        self._is_ahead = False
        if _is_in_notebook():
            try:
                from interop.app.surfaces import notebook
            except ModuleNotFoundError:
                raise MachineError(
                    "A live view needs anywidget: pip install 'clgl-interop[notebook]'"
                ) from None
            self._showing.enter_context(notebook.playing(self._job, loop, _Listener()))
            return
        display = loop.app.display
        if display.kind != "hidden" or not display.window:
            raise MachineError(
                "There is no screen to open a window on. Use record(), or `interop run --serve`."
            )
        from interop.app.surfaces.window import WindowSurface

        with loop.shown_on(WindowSurface(display.window)):
            Viewer(self._job, loop, threading.Event(), _Listener()).watch(None)
        self._is_stale = True

    def _repr_png_(self) -> bytes | None:
        """Jupyter shows this."""
        from PIL import Image

        if not self._open_loop:
            return None
        Image.fromarray(self.picture()).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    def close(self) -> None:
        """It writes the snapshot, if the scene was asked for one, and warns if the run is not to be trusted."""
        if not self._open_loop:
            return
        loop, self._open_loop = self._loop, None
        with self._resources:
            self._showing.close()
            if loop.number and not loop.is_mid_step:
                loop.save()
                for text in loop.extras.late_warnings():
                    warnings.warn(text, stacklevel=2)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _pace_of(pace: object) -> float | None:
    return None if pace is None else float(value_of("pace", str(pace), float, LEAST_PACE, MOST_PACE))


def _size_of(size: tuple[int, int] | None) -> tuple[int, int] | None:
    if size is None:
        return None
    try:
        width, height = map(operator.index, size)
    except (TypeError, ValueError):
        width = height = 0
    if not (1 <= width <= LARGEST_SIDE and 1 <= height <= LARGEST_SIDE):
        raise UsageError(f"size is a width and a height of 1 to {LARGEST_SIDE} pixels, not {size!r}.")
    return width, height


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython) and hasattr(ipython.get_ipython(), "kernel")  # type: ignore[union-attr]
