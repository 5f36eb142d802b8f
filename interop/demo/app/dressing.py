"""Drawing a demo's frame: the scene, anti-aliased where that suits it, and its trails, labels and caption."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import TYPE_CHECKING

import moderngl

from interop.demo.app import antialiasing, captions
from interop.demo.render import canvas
from interop.demo.render.camera import World
from interop.demo.render.direction import Direction
from interop.demo.render.view import View
from interop.demo.scenes.contract import BuiltInScene, Scene, extras_of

if TYPE_CHECKING:
    from interop.demo.render.annotations import Annotations


class Dressing:
    def __init__(self, gl: moderngl.Context, direction: Direction) -> None:
        self._gl, self._caption = gl, direction.caption
        self._annotations: Annotations | None = None
        self._multisampled: moderngl.Framebuffer | None = None
        self._tried_on: tuple[Scene, moderngl.Framebuffer] | None = None

    def draw(self, scene: Scene, view: View, seconds: float, frame: int) -> None:
        if self._tried_on != (scene, view.target) and not isinstance(scene, BuiltInScene):
            self._try_multisampling(scene, view)
        elif self._multisampled:
            self._draw_multisampled(scene, view, self._multisampled)
        else:
            scene.draw(view)

        extras = extras_of(scene)
        if self._caption is None and not extras.has_marks:
            return
        if not self._annotations:
            from interop.demo.render.annotations import Annotations  # loads ImGui

            self._annotations = Annotations(self._gl)
        caption = self._caption and captions.filled(
            self._caption, extras.time_text() or f"{seconds:.2f} s", frame
        )
        self._annotations.draw(view, extras.marks(), caption, extras.world or World())

    def _try_multisampling(self, scene: Scene, view: View) -> None:
        """A scene that does what GL allows only with one sample, such as copying into a texture, stays as it is."""
        self._release_multisampled()
        self._tried_on = scene, view.target
        view.target.clear()
        scene.draw(view)
        wanted = antialiasing.has_depth(view.target) if scene.antialias is None else scene.antialias
        if not wanted or self._has_gl_error():
            return
        self._multisampled = antialiasing.create(view.target)
        if self._multisampled:
            self._multisampled.clear()
            with contextlib.suppress(moderngl.Error):
                self._draw_multisampled(scene, view, self._multisampled)
                if not self._has_gl_error():
                    return
            view.target.use()
            self._release_multisampled()
            view.target.clear()
            scene.draw(view)

    def _has_gl_error(self) -> bool:
        return self._gl.error != "GL_NO_ERROR"

    def _draw_multisampled(self, scene: Scene, view: View, target: moderngl.Framebuffer) -> None:
        target.use()
        scene.draw(dataclasses.replace(view, target=target))
        view.target.use()
        self._gl.copy_framebuffer(view.target, target)

    def _release_multisampled(self) -> None:
        if self._multisampled:
            canvas.release(self._multisampled)
            self._multisampled = None

    def close(self) -> None:
        self._release_multisampled()
        if self._annotations:
            self._annotations.close()
