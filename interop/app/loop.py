"""The one frame loop. What is shown, what is recorded and what is measured all come from here."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from interop.errors import InteropError, UsageError
from interop.render import canvas
from interop.render.camera import Camera
from interop.render.view import View
from interop.results.checks import Check
from interop.scenes.catalog import Choice
from interop.scenes.contract import Extras, Frame, Scene, extras_of
from interop.sharing.bridge import Bridge
from interop.system import heap

if TYPE_CHECKING:
    from interop.graphics.window import Window

USUAL_SECONDS = 8  # of video, for a scene whose action has no end


class FrameLoop:
    def __init__(
        self, bridge: Bridge, choice: Choice, size: tuple[int, int], fps: float, camera: str | None = None
    ) -> None:
        heap.keep_freed_memory()
        self.bridge, self.choice, self.fps = bridge, choice, fps
        self._previous_target = bridge.gl.fbo
        self.canvas = canvas.create(bridge.gl, size)
        self.scene, self._move = self._build_scene(choice), camera
        self.camera = self._build_camera()
        self.number = 0  # of the next frame

    @property
    def extras(self) -> Extras:
        return extras_of(self.scene)

    @property
    def transports(self) -> list[str]:
        """Those that the scene's objects use. A texture's may differ from a buffer's, and any may be copied."""
        return list(dict.fromkeys(each.transport for each in self.scene.shared))

    def _build_camera(self) -> Camera:
        scene = self.scene
        angles = scene.azimuth_degrees, scene.elevation_degrees
        return Camera(self._move or scene.camera, scene.up, *angles, scene.duration_seconds or USUAL_SECONDS)

    def frame(self, advance: bool = True, meanwhile: Callable[[], None] | None = None) -> None:
        """Draw a frame into the canvas. Without `advance`, the same moment is drawn again.

        `meanwhile` may start GL work on the last frame, still in the canvas, to run beside OpenCL's.
        """
        with self.bridge.acquire(*self.scene.shared):
            if meanwhile:
                meanwhile()
            view = self.compute(advance)
        self.draw(view)

    def compute(self, advance: bool = True) -> View:
        scene = self.scene
        with self.bridge._stage("compute"):
            if advance or self.number == 0:
                scene.step(Frame(self.number, self.fps))
                self.camera.advance(1 / self.fps, *scene.bounds())
                self.number += 1
            view = self.camera.view(self.canvas)
            scene.paint(view)
        return view

    def draw(self, view: View) -> None:
        with self.bridge._stage("draw"):
            self.canvas.use()
            self.scene.draw(view)

    def present(self, window: Window, over: Callable[[], None] | None = None) -> None:
        with self.bridge._stage("present"):
            window.present(self.canvas, over)

    def verify(self) -> list[Check]:
        checks = list(self.scene.verify())
        if not all(isinstance(check, Check) for check in checks):
            raise UsageError(f"{self.choice.name}: verify() must give a list of interop.Check.")
        return checks

    def resize(self, size: tuple[int, int]) -> None:
        if size != self.canvas.size:
            old, self.canvas = self.canvas, canvas.create(self.bridge.gl, size)
            self.canvas.use()
            canvas.release(old)
            self.scene.resize(size)

    def restart(self) -> None:
        if type(self.scene).reset is Scene.reset:
            self.rebuild(self.choice.parameters)
        else:
            self.scene.reset()
            self._rewind()

    def rebuild(self, parameters: Any) -> None:
        """The new scene is built first: if that fails, the old one carries on."""
        choice = dataclasses.replace(self.choice, parameters=parameters)
        old, self.scene, self.choice = self.scene, self._build_scene(choice), choice
        if self.scene.elevation_degrees != old.elevation_degrees:  # another model
            self.camera = self._build_camera()
        _close(old)
        self._rewind()

    def adjust(self, **values: object) -> None:
        """Change parameters that the scene reads afresh each frame."""
        self.scene.parameters = dataclasses.replace(self.scene.parameters, **values)
        self.choice = dataclasses.replace(
            self.choice, parameters=dataclasses.replace(self.choice.parameters, **values)
        )

    def _rewind(self) -> None:
        self.camera.restart()
        self.number = 0

    def _build_scene(self, choice: Choice) -> Scene:
        watched = self.bridge._reloadable if self.bridge._reloadable is not None else []
        known = len(watched)
        try:
            scene = choice.kind(self.bridge, choice.parameters)
        except InteropError:
            del watched[known:]
            raise
        del watched[:known]
        scene.resize(self.canvas.size)
        extras_of(scene).set_fps(self.fps)
        return scene

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        # A scene that has failed may well fail to close too, and the first error is the one to show.
        with contextlib.suppress(Exception) if kind else contextlib.nullcontext():
            _close(self.scene)
        self._previous_target.use()  # moderngl binds the last one used again and again, even once it is gone
        canvas.release(self.canvas)


def _close(scene: Scene) -> None:
    scene.close()
    for each in scene.shared:
        each.close()
