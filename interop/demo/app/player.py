"""The command line's loop, for scripts and notebooks."""

from __future__ import annotations

import atexit
import contextlib
import copy
import dataclasses
import functools
import io
import math
import numbers
import os
import signal
import sys
import threading
import warnings
import weakref
from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from interop.demo.app import run
from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import MAX_PACE, MIN_PACE, DemoOptions, RunOptions
from interop.demo.app.outputs import Console, start_video
from interop.demo.app.viewer import Viewer
from interop.demo.render import poses, text
from interop.demo.scenes import catalog
from interop.demo.scenes.contract import Scene, SceneInfo
from interop.demo.scenes.parameters import text_of, value_of
from interop.errors import MachineError, UsageError
from interop.sharing import diagnosis
from interop.sharing.bridge import Bridge
from interop.sharing.gl import forks
from interop.sharing.gl.binding import current_binding
from interop.system import checked, files
from interop.video import stills
from interop.video.outputs import Ending
from interop.video.recorder import Recording
from interop.video.settings import DEFAULT_CRF, LARGEST_SIDE, VideoSettings, format_of

_DIRECTIONS = ("camera", "view", "pace", "caption")
_ROUNDING_FRAMES = 1e-6
_dropped: list[Player] = []  # those that were collected in another thread than their own


class Player:
    """Runs a scene with no window, and makes the frames that `interop run` makes.

    `scene` is what that command takes, or a Scene class. Further keywords are the scene's parameters.
    """

    _open_loop: FrameLoop | None = None

    def __init__(
        self,
        scene: str | type[Scene],
        size: tuple[int, int] | None = None,
        fps: float | None = None,
        *,
        camera: str | os.PathLike[str] | None = None,
        view: str | Mapping[str, object] | None = None,
        pace: float | None = None,
        caption: str | None = None,
        device: str | int | None = None,
        transport: str = "auto",
        **parameters: object,
    ) -> None:
        _close_dropped()
        directions = {"camera": camera, "view": view, "pace": pace, "caption": caption}
        demo = _directed(DemoOptions(), poses.Pose(), directions)
        if not isinstance(device, str | numbers.Integral | None) or isinstance(device, bool):
            raise checked.wrong_type("device", "an index or part of a name", device)
        checked.text("transport", transport)
        fps = None if fps is None else _number("fps", fps, float, 1, 1000)
        choice = catalog.choose_in_python(scene, parameters)
        self._options = RunOptions(choice, demo, frames=1, size=_size_of(size), fps=fps)
        with contextlib.ExitStack() as stack:
            bridge = stack.enter_context(Bridge.headless(device=device, transport=transport))
            stack.callback(bridge.make_current)
            loop = stack.enter_context(run.open_loop(self._options, bridge, reloads=True))
            self._resources = stack.pop_all()
        self._showing, self._thread, self._open_loop = contextlib.ExitStack(), threading.get_ident(), loop
        # This is registered after the bridge's own, and so runs before it.
        self._at_exit = atexit.register(functools.partial(_close_at_exit, weakref.ref(self)))
        self._is_ahead = False  # a picture was asked for before the first step, and that took one
        self._is_stale = True
        self._videos: list[Recording] = []
        self._info = loop.scene.demo_info()
        about_drivers = diagnosis.of_bridge(bridge.calls, bridge.device, chosen=device is not None)
        for warning in (*about_drivers, *run.opening_warnings(self._options, loop, self._info)):
            warnings.warn(warning, stacklevel=2)

    @property
    def _loop(self) -> FrameLoop:
        """The loop, with its GL context made current."""
        if not self._open_loop:
            raise UsageError("This player is closed.")
        self._open_loop.bridge.make_current()
        return self._open_loop

    @property
    def scene(self) -> Scene:
        """The scene itself. A change of parameters that starts it again replaces it."""
        return self._loop.scene

    @property
    def time(self) -> float:
        """The time that the scene has reached: in its own unit for `nbody`, and otherwise in seconds of the action."""
        self._undo_preview()
        return self._loop.time.value

    def step(self, frames: int = 1) -> None:
        """Advance by that many frames."""
        loop, count = self._loop, _number("frames", frames, int, 0)
        if self._videos:  # a preview is in none of them
            self._undo_preview()
        if count and self._is_ahead:
            count, self._is_ahead = count - 1, False
        if count:
            with _ctrl_c_between_frames() as stop:
                loop.run(count, stop)
                self._is_stale = False

    def run_until(self, time: float) -> None:
        """Advance to that `time`. The last two frames are shortened to end on it, as far as a fixed step allows."""
        loop, end = self._loop, _number("time", time, float, -math.inf)
        if end < self.time - loop.time.per_frame:
            raise UsageError(f"The scene is already at time {self.time:g}, and cannot run back to {end:g}.")
        with _ctrl_c_between_frames() as stop:
            while (
                not stop.is_set() and (frames := (end - self.time) / loop.time.per_frame) > _ROUNDING_FRAMES
            ):
                if frames >= 2 or abs(frames - 1) <= _ROUNDING_FRAMES:
                    loop.frame()
                else:
                    _make_part_of_frame(loop, frames / math.ceil(frames))
                self._is_stale = False

    def picture(self) -> NDArray[np.uint8]:
        """Return the last frame, or before any step the first, as height × width × RGB with the top row first."""
        loop = self._loop
        if self._is_stale:
            self._is_ahead = self._is_ahead or loop.number == 0
            loop.frame(advance=False)
            self._is_stale = False
        return stills.pixels(loop.canvas).copy()

    def _undo_preview(self) -> None:
        if self._is_ahead:
            self._loop.restart()
            self._is_ahead, self._is_stale = False, True

    def state(self) -> dict[str, NDArray[Any]]:
        """Return copies of the scene's arrays, in the user's units."""
        self._undo_preview()
        return copy.deepcopy(dict(self._loop.scene.arrays()))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a snapshot of this moment, which `load` resumes."""
        loop, file = self._loop, checked.path("path", path)
        if not loop.choice.saving_parameters:
            raise UsageError(f"{loop.choice.name} has no snapshots. Its arrays, if any, are in state().")
        if loop.is_mid_step:
            raise UsageError("An error has cut the last step short, so there is nothing to save.")
        files.writable(file, ".npz")
        self._undo_preview()
        loop.scene.demo_review(verifies=False)
        loop.save(file)

    def set(self, **parameters: object) -> None:
        """Change parameters, or the `camera`, `view`, `pace` or `caption`.

        The scene starts again only for a parameter that is not live, and does not say where to save.
        """
        loop, values = self._loop, dict(parameters)
        # A scene's own parameter may have one of these names.
        given = {
            name: values.pop(name)
            for name in _DIRECTIONS
            if name in values and not hasattr(loop.parameters, name)
        }
        values, earlier = loop.choice.parse(values), loop.demo or DemoOptions()
        pose = loop.camera.asked_pose
        if (
            values.get("frame_of") and pose.target
        ):  # the camera follows that body, unless `view` names another
            pose, given = dataclasses.replace(pose, target=None), {"view": {}, **given}
        demo = _directed(earlier, pose, given)
        # This refuses a snapshot that would replace an input.
        options = dataclasses.replace(self._options, choice=loop.choice.replace_values(values), demo=demo)
        self._undo_preview()
        restarts, self._is_stale = loop.restarts_for(values), True
        if restarts and loop.has_progress:
            loop.save()
        try:
            loop.demo = demo  # first, since a new scene may get a new camera
            if not restarts:
                loop.require_targets()
            if values:
                loop.change(values)
            if given.keys() & {"camera", "view"}:
                _cut(loop, demo, given)
        except UsageError:
            loop.demo = earlier
            raise
        self._options = options
        if "pace" in given:
            loop.set_pace(demo.pace or 1)
        if values.get("save") and not (restarts or loop.is_mid_step):
            loop.save()
        self._give_new_warnings(loop, stacklevel=3)
        for warning in _direction_warnings(given, self._info):
            warnings.warn(warning, stacklevel=2)

    def _give_new_warnings(self, loop: FrameLoop, stacklevel: int) -> None:
        earlier, self._info = self._info, loop.scene.demo_info()
        for warning in self._info.warnings:
            if warning not in earlier.warnings:
                warnings.warn(warning, stacklevel=stacklevel)

    @contextlib.contextmanager
    def recording(self, path: str | os.PathLike[str], *, crf: int = DEFAULT_CRF) -> Iterator[None]:
        """Put every frame that is stepped inside the block into one file, of any kind that `--record` takes."""
        loop, file, crf = self._loop, checked.path("path", path), checked.integer("crf", crf)
        self._undo_preview()
        settings = VideoSettings(loop.canvas.size, loop.fps, crf, format=format_of(file))
        with start_video(file, loop, settings) as video, loop.feeding(video.write):
            self._videos.append(video)
            try:
                yield
            finally:
                self._videos.remove(video)
                if self._open_loop:
                    loop.bridge.make_current()  # for the last frame, which is still being read back
            if not video.finish(Ending.COMPLETE):
                warnings.warn(f"No frame was stepped, so {file} was not written.", stacklevel=3)

    def record(
        self, path: str | os.PathLike[str], seconds: float | None = None, *, crf: int = DEFAULT_CRF
    ) -> None:
        """Play on into a file of any kind that `--record` takes: by default, to the action's end."""
        loop = self._loop
        self._undo_preview()
        if seconds is None:
            frames = run.frames_to_the_end(loop)
        else:
            frames = max(round(_number("seconds", seconds, float, 0.001, 10**9) * loop.fps), 1)
        with self.recording(path, crf=crf):
            self.step(frames)

    def show(self) -> None:
        """Play live: below a notebook's cell while others run, or else in a window until that is closed."""
        loop = self._loop
        self._showing.close()
        self._is_ahead = False
        # Through this bound method, a live view keeps its player open, even if no variable does.
        console = Console(note=_print_note, say=_print_note, warn=self._warn)
        if _is_in_notebook():
            try:
                from interop.demo.app.surfaces import notebook
            except ModuleNotFoundError:
                raise MachineError("A live view needs anywidget: pip install anywidget") from None
            self._showing.enter_context(notebook.playing(self._options, loop, console))
            return
        display = loop.bridge.display
        if not (display and display.kind == "hidden" and display.window):
            raise MachineError(
                "There is no screen to open a window on. Use record(), or `interop run --serve`."
            )
        from interop.demo.app.surfaces.window import WindowSurface

        self._is_stale = True
        with loop.shown_on(WindowSurface(display.window)), _ctrl_c_between_frames() as stop:
            Viewer(self._options, loop, stop, console).play(None)

    def _warn(self, text: str) -> None:
        warnings.warn(text, stacklevel=4)

    def _repr_png_(self) -> bytes | None:
        """Return the picture for Jupyter to show."""
        from PIL import Image

        if not self._open_loop:
            return None
        Image.fromarray(self.picture()).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    def close(self) -> None:
        """Write the snapshot, if the scene was asked for one, check the run's accuracy, and free everything."""
        self._close(checks_accuracy=True)

    def _close(self, checks_accuracy: bool = False) -> None:
        if not self._open_loop or forks.is_forked():
            return
        previous = current_binding()
        loop, self._open_loop = self._loop, None
        atexit.unregister(self._at_exit)
        with contextlib.ExitStack() as stack:
            if previous and previous.context != current_binding().context:  # type: ignore[union-attr]
                stack.callback(previous.activate)
            stack.push(self._resources.pop_all())
            self._showing.close()
            for video in self._videos:  # which read from this player's GL context
                video.close()
            if loop.has_progress:
                loop.save()
                if checks_accuracy:
                    self._give_new_warnings(loop, stacklevel=4)
                    loop.scene.demo_review(verifies=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        self._close(checks_accuracy=kind is None)

    def __del__(self) -> None:
        if self._open_loop and self._thread != threading.get_ident():
            _dropped.append(self)
        else:
            self._close()


def _directed(demo: DemoOptions, view: poses.Pose, given: Mapping[str, object]) -> DemoOptions:
    """Return the options with what was `given` of the camera, the view and the caption."""
    camera, caption = given.get("camera"), given.get("caption", demo.caption)
    new = DemoOptions.parse(
        camera=None if camera is None else str(checked.path("camera", camera)),
        view=None,
        pace=_pace_of(given.get("pace", demo.pace)),
        caption=None if caption is None else checked.text("caption", caption),
    )
    if "camera" not in given:
        new = dataclasses.replace(demo, pace=new.pace, caption=new.caption)
    if "view" not in given:
        return dataclasses.replace(new, view=demo.view)
    view = poses.changed_view(view, given["view"])
    keyframes = new.keyframes if "camera" in given else ()  # which would override the view
    return dataclasses.replace(new, view=None if view == poses.Pose() else view, keyframes=keyframes)


def _cut(loop: FrameLoop, demo: DemoOptions, given: Mapping[str, object]) -> None:
    camera, begins = loop.camera, "camera" in given
    camera.targets = loop.scene.demo_subjects().targets
    view, turns = camera.asked_pose, False
    if "view" in given:
        view = demo.view or poses.Pose()
        turns = given["view"] is None or poses.changed_view(poses.Pose(), given["view"]).azimuth is not None
    move = (demo.move or loop.scene.camera) if begins else camera.start.move
    camera.cut(view, move, demo.keyframes, begins=begins, turns=turns)


def _direction_warnings(given: Mapping[str, object], info: SceneInfo) -> list[str]:
    unused = [f"{name} has no effect: {info.unused[name]}." for name in given if name in info.unused]
    return [*unused, *text.caption_warnings(str(given.get("caption") or ""))]


def _make_part_of_frame(loop: FrameLoop, share: float) -> None:
    pace = loop.pace
    loop.set_pace(pace * share, least=0)
    try:
        loop.frame()
    finally:
        loop.set_pace(pace)
    every = loop.choice.snapshot_path and loop.parameters.save_every
    if every and loop.frames_made % every == 0:
        loop.save()  # again, or the snapshot would resume at that frame's pace


def _close_dropped() -> None:
    for player in list(_dropped):
        if player._thread == threading.get_ident():  # noqa: SLF001
            _dropped.remove(player)
            player._close()  # noqa: SLF001


def _close_at_exit(reference: weakref.ref[Player]) -> None:
    if (player := reference()) and threading.main_thread().ident == player._thread:  # noqa: SLF001
        player._close()  # noqa: SLF001 (checking accuracy takes threads, which cannot start now)


def _print_note(text: str) -> None:
    print(text, file=sys.stderr)


@contextlib.contextmanager
def _ctrl_c_between_frames() -> Iterator[threading.Event]:
    """Make the first Ctrl-C set the event, and raise it after the block, so that it cuts no step short."""
    stop = threading.Event()
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not is_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield stop
        return

    def note(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stop.set()

    signal.signal(signal.SIGINT, note)
    try:
        yield stop
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if stop.is_set():
        raise KeyboardInterrupt


def _number(name: str, value: object, kind: type, minimum: float, maximum: float | None = None) -> Any:
    return value_of(name, text_of(name, value, kind), kind, minimum, maximum)


def _pace_of(pace: object) -> float | None:
    return None if pace is None else _number("pace", pace, float, MIN_PACE, MAX_PACE)


def _size_of(size: tuple[int, int] | None) -> tuple[int, int] | None:
    if size is None:
        return None
    width, height = checked.size(size)
    if not (1 <= width <= LARGEST_SIDE and 1 <= height <= LARGEST_SIDE):
        raise UsageError(f"size is a width and a height of 1 to {LARGEST_SIDE} pixels, not {size!r}.")
    return width, height


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython) and hasattr(ipython.get_ipython(), "kernel")  # type: ignore[union-attr]
