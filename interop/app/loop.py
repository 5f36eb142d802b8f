"""The one frame loop. What is shown, what is recorded and what is measured all come from here."""

from __future__ import annotations

from typing import Self

from interop.render import canvas
from interop.render.camera import Camera
from interop.scenes.catalog import Choice
from interop.scenes.contract import Frame, Scene
from interop.sharing.bridge import Bridge


class FrameLoop:
    def __init__(
        self, bridge: Bridge, choice: Choice, size: tuple[int, int], fps: float, camera: str | None = None
    ) -> None:
        self.bridge, self.choice, self.fps = bridge, choice, fps
        self._previous_target = bridge.gl.fbo
        self.canvas = canvas.create(bridge.gl, size)
        self.scene = scene = self._build_scene()
        self.camera = Camera(camera or scene.camera, scene.up, scene.azimuth_degrees, scene.elevation_degrees)
        self.number = 0  # of the next frame

    def frame(self, advance: bool = True) -> None:
        """Draw a frame into the canvas. Without `advance`, the same moment is drawn again."""
        scene = self.scene
        with self.bridge.acquire(*scene.shared):
            if advance or self.number == 0:
                scene.step(Frame(self.number, self.fps))
                self.camera.advance(1 / self.fps, *scene.bounds())
                self.number += 1
            view = self.camera.view(self.canvas)
            scene.paint(view)
        self.canvas.use()
        scene.draw(view)

    def resize(self, size: tuple[int, int]) -> None:
        if size != self.canvas.size:
            old, self.canvas = self.canvas, canvas.create(self.bridge.gl, size)
            self.canvas.use()
            canvas.release(old)
            self.scene.resize(size)

    def restart(self) -> None:
        if type(self.scene).reset is Scene.reset:
            self._close_scene()
            self.scene = self._build_scene()
        else:
            self.scene.reset()
        self.camera.restart()
        self.number = 0

    def _build_scene(self) -> Scene:
        scene = self.choice.kind(self.bridge, self.choice.parameters)
        scene.resize(self.canvas.size)
        return scene

    def _close_scene(self) -> None:
        if self.bridge._reloadable:
            self.bridge._reloadable.clear()
        self.scene.close()
        for each in self.scene.shared:
            each.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close_scene()
        self._previous_target.use()  # moderngl binds the last one used again and again, even once it is gone
        canvas.release(self.canvas)
