"""The command line's loop, for scripts and notebooks."""

from __future__ import annotations

import atexit
import contextlib
import copy
import dataclasses
import functools
import io
import numbers
import os
import signal
import sys
import threading
import warnings
import weakref
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from interop.demo.app import run
from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import LEAST_PACE, MOST_PACE, DemoOptions, RunOptions
from interop.demo.app.outputs import Console, start_video
from interop.demo.app.viewer import Viewer
from interop.demo.scenes import catalog
from interop.demo.scenes.contract import Scene
from interop.demo.scenes.parameters import text_of, value_of
from interop.errors import MachineError, UsageError
from interop.sharing import diagnosis
from interop.sharing.bridge import Bridge
from interop.sharing.gl import forks
from interop.sharing.gl.binding import current_binding
from interop.system import checked
from interop.video import stills
from interop.video.settings import DEFAULT_CRF, LARGEST_SIDE, VideoSettings, format_of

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
        view: str | None = None,
        pace: float | None = None,
        caption: str | None = None,
        device: str | int | None = None,
        transport: str = "auto",
        **parameters: object,
    ) -> None:
        _close_dropped()
        demo = DemoOptions.parse(
            None if camera is None else str(checked.path("camera", camera)),
            None if view is None else checked.text("view", view),
            _pace_of(pace),
            None if caption is None else checked.text("caption", caption),
        )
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
        self._info = loop.scene.demo_info()
        about_drivers = diagnosis.of_bridge(bridge.calls, bridge.device, chosen=device is not None)
        for text in (*about_drivers, *run.opening_warnings(self._options, loop, self._info)):
            warnings.warn(text, stacklevel=2)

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

    def step(self, frames: int = 1) -> None:
        """Advance by that many frames."""
        loop, count = self._loop, _number("frames", frames, int, 0)
        if count and self._is_ahead:
            count, self._is_ahead = count - 1, False
        if count:
            with _ctrl_c_between_frames() as stop:
                loop.run(count, stop)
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
        return copy.deepcopy(dict(self._loop.scene.arrays()))

    def set(self, **parameters: object) -> None:
        """Change parameters, or the `pace`. Unless all are live or say where to save, the scene starts again."""
        loop, values = self._loop, dict(parameters)
        pace = None if hasattr(loop.parameters, "pace") else _pace_of(values.pop("pace", None))
        values = loop.choice.parse(values)
        # This refuses a snapshot that would replace an input.
        dataclasses.replace(self._options, choice=loop.choice.replace_values(values))
        self._undo_preview()
        restarts = loop.restarts_for(values)
        if restarts and loop.has_progress:
            loop.save()
        loop.change(values)
        if pace:
            loop.set_pace(pace)
        if values.get("save") and not (restarts or loop.is_mid_step):
            loop.save()
        self._is_stale = True
        self._give_new_warnings(loop, stacklevel=3)

    def _give_new_warnings(self, loop: FrameLoop, stacklevel: int) -> None:
        earlier, self._info = self._info, loop.scene.demo_info()
        for text in self._info.warnings:
            if text not in earlier.warnings:
                warnings.warn(text, stacklevel=stacklevel)

    def record(
        self, path: str | os.PathLike[str], seconds: float | None = None, *, crf: int = DEFAULT_CRF
    ) -> None:
        """Play on into a file of any kind that `--record` takes: by default, to the action's end."""
        loop, file, crf = self._loop, checked.path("path", path), checked.integer("crf", crf)
        self._undo_preview()
        if seconds is None:
            frames = run.frames_to_the_end(loop)
        else:
            frames = max(round(_number("seconds", seconds, float, 0.001, 10**9) * loop.fps), 1)
        settings = VideoSettings(loop.canvas.size, loop.fps, crf, format=format_of(file))
        with (
            start_video(file, loop, settings) as video,
            loop.feeding(video.write),
            _ctrl_c_between_frames() as stop,
        ):
            self._is_stale = False
            loop.run(frames, stop)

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
    return None if pace is None else _number("pace", pace, float, LEAST_PACE, MOST_PACE)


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
