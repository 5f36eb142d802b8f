"""The one frame loop. What is shown, what is recorded and what is measured all come from here."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, Self

import moderngl

from interop.demo.app.application import Application
from interop.demo.app.dressing import Dressing
from interop.demo.app.series import Series
from interop.demo.app.sinks.contract import Sink
from interop.demo.app.surfaces.contract import Surface
from interop.demo.app.surfaces.offscreen import OffscreenSurface
from interop.demo.render import canvas
from interop.demo.render.camera import Camera, World
from interop.demo.render.direction import LEAST_PACE, MOST_PACE, Direction
from interop.demo.render.view import View
from interop.demo.scenes.catalog import Choice
from interop.demo.scenes.contract import BuiltInScene, Extras, Frame, Scene, Shot, extras_of
from interop.demo.scenes.parameters import live_names
from interop.errors import InteropError, UsageError
from interop.sharing.checks import Check
from interop.system import heap

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

USUAL_SECONDS = 8  # of video, for a scene whose action has no end


@dataclass(frozen=True)
class Cue:
    """What to do for one frame."""

    advance: bool = True  # if not, the same moment is drawn again, and no sink gets it
    present: bool = True


NEXT_FRAME = Cue()


class Controller:
    """What `FrameLoop.run` asks and tells. This one takes frame after frame, as fast as they come."""

    def cue(self) -> Cue | None:
        """Before each frame, for which it may wait. None ends the run."""
        return NEXT_FRAME

    def handed_over(self) -> None:
        """Both devices have finished the last frame, and OpenCL is about to start this one."""

    def frame_done(self, cue: Cue) -> None:
        """The frame's calls have been made. GL may still be at work."""


_UNCONTROLLED = Controller()


class Panel(Protocol):
    """The overlay, which takes long to import."""

    in_canvas: bool  # and so in videos and stills. If not, only the surface shows it

    def watching(self) -> contextlib.AbstractContextManager[None]: ...
    def draw(self, target: moderngl.Framebuffer, size: tuple[int, int]) -> None: ...


class FrameLoop:
    """With a `direction` it is a demo. With none it is measured, and keeps to the pictures that baselines hold."""

    series: Series | None

    def __init__(
        self,
        app: Application,
        choice: Choice,
        size: tuple[int, int],
        fps: float,
        camera: str | None = None,
        surface: Surface | None = None,
        direction: Direction | None = None,
    ) -> None:
        heap.keep_freed_memory()
        self.app, self.bridge, self.choice, self.fps = app, app.bridge, choice, fps
        self.surface = surface or OffscreenSurface()
        self.overlay: Panel | None = None
        self._sinks: list[Sink] = []
        self._previous_target = self.bridge.gl.fbo
        self.canvas = canvas.create(self.bridge.gl, size)
        self.direction, self.series = direction, None
        self.pace = (direction and direction.pace) or 1.0
        self._dressing = Dressing(self.bridge.gl, direction) if direction else None
        self.scene, self._move = self._build_scene(choice), camera
        self.camera = self._build_camera()
        self.number = 0  # of the next frame
        self.is_mid_step = False  # as an exception leaves it
        self._shift_seconds = 0.0
        if direction and not direction.pace and self.extras.resumed:
            self.set_pace(self.extras.resumed.pace)

    @property
    def parameters(self) -> DataclassInstance:
        """The scene's own, in which it may have filled in what was left unset."""
        return getattr(self.scene, "parameters", self.choice.parameters)

    @property
    def seconds(self) -> float:
        """Of the action so far. That is the video's time at a pace of 1."""
        return self._next_frame.seconds

    @property
    def _next_frame(self) -> Frame:
        return Frame(self.number, self.fps / self.pace, self._shift_seconds)

    @property
    def frames_made(self) -> int:
        """With those of the runs that this one carries on from."""
        resumed = self.extras.resumed
        return self.number + (resumed.frame if resumed else 0)

    def set_pace(self, pace: float) -> None:
        seconds, self.pace = self.seconds, min(max(pace, LEAST_PACE), MOST_PACE)
        self._shift_seconds += seconds - self.seconds
        self.extras.set_fps(self.fps / self.pace, self.pace)

    def save(self) -> None:
        self.extras.save(Shot(self.frames_made, self.pace, self.camera.state))

    @property
    def extras(self) -> Extras:
        return extras_of(self.scene)

    @property
    def transports(self) -> list[str]:
        """Those that the scene's objects use. A texture's may differ from a buffer's, and any may be copied."""
        return list(dict.fromkeys(shared.transport for shared in self.scene.shared))

    def _build_camera(self) -> Camera:
        scene = self.scene
        angles = scene.azimuth_degrees, scene.elevation_degrees
        seconds, extras = scene.duration_seconds or USUAL_SECONDS, self.extras
        move = self._move or scene.camera
        camera = Camera(move, scene.up, *angles, seconds, self.direction, extras.world or World())
        if self.direction and extras.resumed:
            camera.resume(extras.resumed.camera, keeps_move=not self._move)
        for name in self.direction.named_targets if self.direction else ():
            if name.casefold() not in extras.places():
                raise UsageError(
                    f"The camera's target {name!r} is no body's name, or not that of one of the heaviest. "
                    "Give such a name, or x,y,z."
                )
        return camera

    def run(self, frames: int | None, controller: Controller = _UNCONTROLLED) -> int:
        """Until the scene has advanced by `frames`, or the controller ends it. Gives the frames advanced."""
        advanced = 0
        while advanced != frames and (cue := self.take_turn(controller)):
            if cue.advance:
                advanced += 1
        return advanced

    def take_turn(self, controller: Controller) -> Cue | None:
        """One frame of `run`, unless the controller ends it."""
        cue = controller.cue()
        if cue is None:
            return None
        if self.overlay:
            with self.overlay.watching():
                self._frame(cue, controller)
        else:
            self._frame(cue, controller)
        controller.frame_done(cue)
        return cue

    @contextlib.contextmanager
    def shown_on(self, surface: Surface) -> Iterator[None]:
        """For a while. The canvas then goes back to the size that it had."""
        usual, size, self.surface = self.surface, self.canvas.size, surface
        try:
            yield
        finally:
            self.surface = usual
            surface.close()
            self.resize(size)

    def frame(self, advance: bool = True) -> None:
        """Draw one frame into the canvas, for a caller that looks at each."""
        self._frame(Cue(advance), _UNCONTROLLED)

    def _frame(self, cue: Cue, controller: Controller) -> None:
        app, overlay = self.app, self.overlay
        with app.connection.acquire(*self.scene.shared, timer=app.timer):
            controller.handed_over()
            view = self.compute(cue.advance)
        self.draw(view)
        if overlay and overlay.in_canvas:
            overlay.draw(self.canvas, self.canvas.size)
        if self.surface.live and cue.present:
            over = overlay.draw if overlay and not overlay.in_canvas else None
            with app.timer("present"):
                self.surface.present(self.canvas, over)
        if cue.advance:  # now, since GL work beside OpenCL's makes a GPU switch between the two
            for sink in self._sinks:
                sink.write(self.canvas)

    @contextlib.contextmanager
    def feeding(self, sink: Sink) -> Iterator[None]:
        """The sink gets every frame that is made inside the block, and is finished after it."""
        with sink:
            self._sinks.append(sink)
            try:
                yield
            finally:
                self._sinks.remove(sink)

    def compute(self, advance: bool = True) -> View:
        scene, steps = self.scene, advance or self.number == 0
        with self.app.timer("compute"):
            if steps:
                self.is_mid_step = True
                scene.step(self._next_frame)
                self.is_mid_step = False
                self._advance_camera()
                self.number += 1
            view = self.camera.view(self.canvas)
            scene.paint(view)
        if steps and self.series:
            self.series.add(self.frames_made, {"time": self.seconds, **scene.log_values()})
        if steps and self.extras.is_save_due(self.frames_made):
            self.save()
        return view

    def _advance_camera(self) -> None:
        camera, extras = self.camera, self.extras
        points = extras.points_to_frame() if self.direction else None
        bounds = self.scene.bounds() if points is None else camera.bounds_to_fit(points, self.canvas.size)
        camera.advance(self.pace / self.fps, *bounds)
        if self.direction:
            camera.track(extras.places())

    def draw(self, view: View) -> None:
        with self.app.timer("draw"):
            self.canvas.use()
            if self._dressing:
                self._dressing.draw(self.scene, view, self.seconds, self.frames_made)
            else:
                self.scene.draw(view)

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

    def rebuild(self, parameters: DataclassInstance) -> None:
        """The new scene is built first: if that fails, the old one carries on."""
        choice = dataclasses.replace(self.choice, parameters=parameters)
        old, self.scene, self.choice = self.scene, self._build_scene(choice), choice
        if (self.scene.elevation_degrees, self.extras.world) != (old.elevation_degrees, extras_of(old).world):
            self.camera = self._build_camera()
        _close(old)
        self._rewind()

    def restarts_for(self, values: Mapping[str, object]) -> bool:
        """The scene goes on only if each of these parameters is live and has a value, or is about saving."""
        kept = {name for name in live_names(self.choice.parameters) if values.get(name) is not None}
        return not set(values) <= kept | set(self.choice.saving)

    def change(self, values: Mapping[str, object]) -> None:
        """Change parameters between frames, which may start the scene again."""
        given, scene = dataclasses.replace(self.choice.parameters, **values), self.scene
        if self.restarts_for(values):
            self.rebuild(given)
            return
        old, scene.parameters = self.parameters, dataclasses.replace(self.parameters, **values)
        try:
            if set(values) - set(self.choice.saving):
                self.extras.parameters_changed(old)
        except InteropError:
            scene.parameters = old
            raise
        self.choice = dataclasses.replace(self.choice, parameters=given)

    def _rewind(self) -> None:
        self.camera.restart()
        self.number, self._shift_seconds, self.is_mid_step = 0, 0.0, False

    def _build_scene(self, choice: Choice) -> Scene:
        watched = self.app.reloadable
        known = len(watched)
        try:
            if self.direction and issubclass(choice.kind, BuiltInScene):
                scene: Scene = choice.kind.for_audience(self.bridge, choice.parameters, self.surface.live)
            else:
                scene = choice.kind(self.bridge, choice.parameters)
        except InteropError:
            del watched[known:]
            raise
        del watched[:known]
        scene.resize(self.canvas.size)
        extras_of(scene).set_fps(self.fps / self.pace, self.pace)
        return scene

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        # A scene that has failed may well fail to close too, and the first error is the one to show.
        with contextlib.suppress(Exception) if kind else contextlib.nullcontext():
            _close(self.scene)
        self._previous_target.use()  # moderngl binds the last one used again and again, even once it is gone
        if self._dressing:
            self._dressing.close()
        self.surface.close()
        canvas.release(self.canvas)


def _close(scene: Scene) -> None:
    scene.close()
    for shared in scene.shared:
        shared.close()
