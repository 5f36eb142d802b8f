"""The one frame loop. What is shown, what is recorded and what is measured all come from `FrameLoop.frame`."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import moderngl

from interop.demo.app.options import MAX_PACE, MIN_PACE, DemoOptions
from interop.demo.app.surfaces import Surface
from interop.demo.render import canvas, text
from interop.demo.render.camera import Camera, CameraState, Shot
from interop.demo.render.poses import Pose
from interop.demo.render.view import View
from interop.demo.scenes.catalog import Choice
from interop.demo.scenes.contract import Frame, Scene, SceneInfo, SceneTime, Subjects
from interop.demo.scenes.parameters import live_names, types_of
from interop.errors import InteropError, UsageError
from interop.sharing import stages
from interop.sharing.bridge import Bridge
from interop.sharing.checks import Check
from interop.system import heap, sources

if TYPE_CHECKING:
    from interop.demo.app.log import FrameLog
    from interop.demo.app.overlay import Overlay
    from interop.demo.render.annotations import Annotations
    from interop.sharing.cl.programs import ProgramFile
    from interop.sharing.gl.reloading import ShaderFile

Sink = Callable[[moderngl.Framebuffer], None]
DEFAULT_SECONDS = 8  # of video, for a scene whose action has no end


class FrameLoop:
    """Makes a scene's frames: OpenCL computes each, GL draws it in `canvas`, and the surface and the sinks get it.

    With no `demo` options the loop is measured, and keeps to the work and the pictures that baselines hold.
    It keeps the scene's programs only if it `reloads`, since in a soak that would pass for a leak.
    """

    def __init__(
        self,
        bridge: Bridge,
        choice: Choice,
        size: tuple[int, int],
        fps: float,
        surface: Surface | None = None,
        demo: DemoOptions | None = None,
        reloads: bool = False,
    ) -> None:
        heap.keep_freed_memory()
        self.bridge, self.choice, self.fps, self.demo = bridge, choice, fps, demo
        self.surface = surface or Surface()
        self._sinks: list[Sink] = []
        self.log: FrameLog | None = None
        self.overlay: Overlay | None = None
        self.timer: stages.Timer = stages.untimed  # entered around each stage of a frame
        self.source_files: set[Path] = set()  # every .cl and .glsl file that the scene has read
        self.reloadable: list[ProgramFile | ShaderFile] = []
        self._reloads, bridge.on_build = reloads, self._note_build
        self.watch_script()

        self.number = 0  # of the next frame
        self.pace, self._shift_seconds = (demo and demo.pace) or 1.0, 0.0
        self.is_mid_step = False  # as an exception leaves it
        self._previous_target = bridge.gl.fbo
        self.canvas = canvas.create(bridge.gl, size)
        self._antialiasing = canvas.Antialiasing(bridge.gl)
        self._annotations: Annotations | None = None
        self._subjects = Subjects()
        self.scene = self._build_scene(choice)
        self.camera = self._build_camera()
        if demo and not demo.pace and self.resumed:
            self.set_pace(self.resumed.pace)

    def run(
        self, frames: int, stop: threading.Event | None = None, on_frame: Callable[[], None] | None = None
    ) -> int:
        """Make that many frames, or fewer if `stop` is set, and return how many were made."""
        for made in range(frames):
            if stop and stop.is_set():
                return made
            self.frame()
            if on_frame:
                on_frame()
        return frames

    def frame(
        self, advance: bool = True, present: bool = True, on_acquired: Callable[[], None] | None = None
    ) -> None:
        """Make one frame. If it does not `advance`, the same moment is drawn again, and no sink gets it.

        `on_acquired` is called when both devices have finished the last frame, and OpenCL is about to start this.
        """
        overlay = self.overlay
        with overlay.around_frame() if overlay else contextlib.nullcontext():
            with self.bridge.acquire(*self.scene.shared, timer=self.timer):
                if on_acquired:
                    on_acquired()
                view = self.compute(advance)
            self.draw(view)
            if overlay and overlay.in_canvas:
                overlay.draw(self.canvas, self.canvas.size)
            if present and self.surface.live:
                self.present()
            if advance:  # now, since GL work beside OpenCL's makes a GPU switch between the two
                for sink in self._sinks:
                    sink(self.canvas)

    def present(self) -> None:
        overlay = self.overlay
        with self.timer("present"):
            self.surface.present(self.canvas, overlay.draw if overlay and not overlay.in_canvas else None)

    def compute(self, advance: bool = True) -> View:
        """Do OpenCL's part of a frame. The scene's shared objects must be acquired."""
        scene, steps = self.scene, advance or self.number == 0
        with self.timer("compute"):
            if steps:
                self.is_mid_step = True
                scene.step(self._next_frame)
                self.is_mid_step = False
            if self.demo:
                self._subjects = scene.demo_subjects()
                self.camera.targets = self._subjects.targets
            if steps:
                self._advance_camera()
                self.number += 1
            view = self.camera.view(self.canvas)
            scene.paint(view)
        if steps and self.log:
            self.log.add(self.frames_made, {"time": self.seconds, **scene.log_values()})
        if steps and self.choice.snapshot_path:
            every = self.parameters.save_every
            if every and self.frames_made % every == 0:
                self.save()
        return view

    def _advance_camera(self) -> None:
        camera, points = self.camera, self._subjects.points_to_frame
        bounds = self.scene.bounds() if points is None else camera.bounds_to_fit(points, self.canvas.size)
        camera.advance(self.pace / self.fps, *bounds)

    def draw(self, view: View) -> None:
        """Do GL's part of a frame."""
        with self.timer("draw"):
            self.canvas.use()
            if not self.demo:
                self.scene.draw(view)
                return
            self._antialiasing.draw(self.scene.draw, view, self.scene.antialias)
            if self.demo.caption is not None or self._subjects.markers:
                self._annotate(view, self.demo.caption)

    def _annotate(self, view: View, caption: str | None) -> None:
        if not self._annotations:
            from interop.demo.render.annotations import Annotations  # loads ImGui

            self._annotations = Annotations(self.bridge.gl)
        caption = caption and text.fill_caption(caption, self.time, self.frames_made)
        self._annotations.draw(view, self._subjects.markers, caption, self.camera.units)

    @property
    def _next_frame(self) -> Frame:
        return Frame(self.number, self.fps / self.pace, self._shift_seconds)

    @property
    def seconds(self) -> float:
        """The time of the action so far, which is the video's time at a pace of 1."""
        return self._next_frame.seconds

    @property
    def time(self) -> SceneTime:
        seconds = self.seconds
        return self.scene.demo_time() or SceneTime(seconds, self.pace / self.fps, f"{seconds:.2f} s", seconds)

    @property
    def frames_made(self) -> int:
        """The frames of this run, and of the runs that it continues."""
        return self.number + (self.resumed.frame if self.resumed else 0)

    @property
    def parameters(self) -> Any:
        """The scene's own parameters, in which it may have filled in what was left unset."""
        own = getattr(self.scene, "parameters", None)  # a script may use the name for something else
        return own if dataclasses.is_dataclass(own) else self.choice.parameters

    @property
    def transports(self) -> list[str]:
        """The transports of the scene's objects. A texture's may differ from a buffer's, and any may be copied."""
        return list(dict.fromkeys(shared.transport for shared in self.scene.shared))

    @property
    def has_progress(self) -> bool:
        """Whether the scene has advanced, and stands between two steps."""
        return self.number > 0 and not self.is_mid_step

    def save(self, path: Path | None = None) -> None:
        """Write a snapshot there, or else where the scene's parameters ask for one, if they do."""
        if path := path or self.choice.snapshot_path:
            self.scene.demo_save(Shot(self.frames_made, self.pace, self.camera.state), path)

    def verify(self) -> list[Check]:
        checks = list(self.scene.verify())
        if not all(isinstance(check, Check) for check in checks):
            raise UsageError(f"{self.choice.name}: verify() must give a list of interop.Check.")
        return checks

    def set_pace(self, pace: float, least: float = MIN_PACE) -> None:
        seconds, self.pace = self.seconds, min(max(pace, least), MAX_PACE)
        self._shift_seconds += seconds - self.seconds
        self.scene.demo_configure(self.fps / self.pace, self.pace)

    def resize(self, size: tuple[int, int]) -> None:
        if size != self.canvas.size:
            old, self.canvas = self.canvas, canvas.create(self.bridge.gl, size)
            self.canvas.use()
            canvas.release(old)
            self.scene.resize(size)

    @contextlib.contextmanager
    def feeding(self, sink: Sink) -> Iterator[None]:
        """Give the sink each new frame that is made inside the block. GL may still be at work on it."""
        self._sinks.append(sink)
        try:
            yield
        finally:
            self._sinks.remove(sink)

    @contextlib.contextmanager
    def shown_on(self, surface: Surface) -> Iterator[None]:
        """Use another surface inside the block. The canvas then goes back to the size that it had."""
        usual, size, self.surface = self.surface, self.canvas.size, surface
        try:
            yield
        finally:
            self.surface = usual
            surface.close()
            self.resize(size)

    def restarts_for(self, values: Mapping[str, object]) -> bool:
        """Return whether a change needs a new scene. Live parameters do not, nor does saving.

        The exception is a number that is unset, since a scene chooses those as it is built.
        """
        types = types_of(type(self.choice.parameters))
        unset = {name for name, value in values.items() if value is None and types[name] in (int, float)}
        live = set(live_names(self.choice.parameters)) - unset
        return not set(values) <= live | set(self.choice.saving_parameters)

    def change(self, values: Mapping[str, object]) -> None:
        """Change parameters between frames, which may start the scene again."""
        choice = self.choice.replace_values(values)
        if self.restarts_for(values):
            self.rebuild(choice)
            return
        old, self.scene.parameters = self.parameters, dataclasses.replace(self.parameters, **values)
        try:
            self.scene.demo_configure(self.fps / self.pace, self.pace)
        except InteropError:
            self.scene.parameters = old
            raise
        self.choice = choice

    def restart(self) -> None:
        if type(self.scene).reset is Scene.reset:
            self.rebuild(self.choice)
        else:
            self.scene.reset()
            self._rewind()

    def rebuild(self, choice: Choice) -> None:
        """Replace the scene. The new one is built first, so if that fails the old one carries on."""
        old, old_files = self.scene, self.reloadable
        try:
            self.scene = self._build_scene(choice)
            self.require_targets()
            if (_viewpoint(self.scene), self._units) != (_viewpoint(old), self.camera.units):
                self.camera = self._build_camera()
        except Exception:
            failed, self.scene, self.reloadable = self.scene, old, old_files
            if failed is not old:
                _close(failed)
            raise
        self.choice = choice
        self._rewind()
        # A mistake in a script's earlier version is no fault of this one.
        with contextlib.nullcontext() if type(old) is type(self.scene) else contextlib.suppress(Exception):
            _close(old)

    def require_targets(self) -> None:
        """Raise an error if the view or a keyframe names a body that the scene lacks."""
        for pose in (self.demo.view, *self.demo.keyframes) if self.demo else ():
            if pose and isinstance(pose.target, str):
                self.scene.demo_subjects().targets.index(pose.target)

    def reload(self, choice: Choice) -> None:
        """Replace the scene with a new version of it. The camera goes on from where it is."""
        seconds = self.camera.seconds
        self.rebuild(choice)
        self.camera.seconds = seconds

    def watch_script(self) -> None:
        self.script_watch = sources.Watch()
        if self.choice.script:
            self.script_watch.note(self.choice.script.absolute())

    def _rewind(self) -> None:
        self.camera.restart()
        self.number, self._shift_seconds, self.is_mid_step = 0, 0.0, False

    def _build_scene(self, choice: Choice) -> Scene:
        self.reloadable = []
        if self.demo:
            scene = choice.scene_class.demo_create(self.bridge, choice.parameters, self.surface.live)
        else:
            scene = choice.scene_class(self.bridge, choice.parameters)
        scene.resize(self.canvas.size)
        scene.demo_configure(self.fps / self.pace, self.pace)
        info = scene.demo_info() if self.demo else SceneInfo()
        self.resumed, self._units = info.resumed, info.units
        return scene

    def _note_build(self, built: ProgramFile | ShaderFile) -> None:
        self.source_files.update(built.files)
        if self._reloads:
            self.reloadable.append(built)

    def _build_camera(self) -> Camera:
        scene, demo = self.scene, self.demo or DemoOptions()
        targets = (scene.demo_subjects() if self.demo else Subjects()).targets
        start = CameraState(
            demo.move or scene.camera, demo.view or Pose(), scene.duration_seconds or DEFAULT_SECONDS
        )
        angles = scene.azimuth_degrees, scene.elevation_degrees
        camera = Camera(start, scene.up, *angles, demo.keyframes, self._units, bool(self.demo), targets)
        if self.resumed:
            camera.resume(self.resumed.camera, keeps_move=not demo.move)
        return camera

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        self.bridge.on_build = None
        # A scene that has failed may well fail to close too, and the first error is the one to show.
        with contextlib.suppress(Exception) if kind else contextlib.nullcontext():
            _close(self.scene)
        self._previous_target.use()  # moderngl binds the last one used again and again, even once it is gone
        self._antialiasing.close()
        if self._annotations:
            self._annotations.close()
        self.surface.close()
        canvas.release(self.canvas)


def _viewpoint(scene: Scene) -> tuple[object, ...]:
    return scene.camera, scene.up, scene.azimuth_degrees, scene.elevation_degrees


def _close(scene: Scene) -> None:
    scene.close()
    for shared in scene.shared:
        shared.close()
