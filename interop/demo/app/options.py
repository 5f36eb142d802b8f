"""What a run is asked to do. It is checked before any long work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from interop.demo.render import poses, text
from interop.demo.render.camera import check_move
from interop.demo.scenes import parameters
from interop.demo.scenes.catalog import Choice
from interop.errors import UsageError
from interop.sharing import choices
from interop.system import files
from interop.video.settings import DEFAULT_CRF, SUFFIXES, VideoSettings, format_of

MIN_PACE, MAX_PACE = 0.001, 100
_ENCODERS_WITHOUT_PRESETS = ("h264_vaapi", "h264_videotoolbox")


@dataclass(frozen=True)
class DemoOptions:
    """The camera, the pace and the caption. None leaves a value to the scene, or to its snapshot."""

    move: str | None = None
    view: poses.Pose | None = None
    keyframes: tuple[poses.Keyframe, ...] = ()
    keyframe_file: Path | None = None
    pace: float | None = None
    caption: str | None = None

    @classmethod
    def parse(
        cls, camera: str | None, view: str | None, pace: float | None, caption: str | None
    ) -> DemoOptions:
        """Read the options as the user gave them. `camera` names a move or a file of keyframes."""
        if caption:
            text.check_caption(caption)
        pose = poses.parse_view(view) if view else None
        if camera and camera.lower().endswith(".toml"):
            file = files.expanded(camera)
            return cls(None, pose, poses.read_keyframes(file), file, pace, caption)
        return cls(None if camera is None else check_move(camera), pose, pace=pace, caption=caption)


@dataclass(frozen=True)
class RunOptions:
    """None stands for the default that suits the device and the display."""

    choice: Choice
    demo: DemoOptions = DemoOptions()
    record: Path | None = None
    screenshot: Path | None = None
    log: Path | None = None
    trace: Path | None = None
    verify: bool = False
    frames: int | None = None
    duration_seconds: float | None = None
    size: tuple[int, int] | None = None
    fps: float | None = None
    serve: bool = False
    host: str | None = None
    port: int | None = None
    uncapped: bool = False
    overlay: bool = False  # from the start, and in videos and stills too
    display: str = "auto"
    transport: str = "auto"
    device: str | None = None
    driver: str | None = None
    config: Path | None = None
    crf: int | None = None
    encoder: str | None = None
    encoder_preset: str | None = None

    def __post_init__(self) -> None:
        if self.frames and self.duration_seconds:
            raise UsageError("--frames and --duration both set the length. Keep one.")
        choices.displays_to_try(self.display)
        if self.serve and self.display == "window":
            raise UsageError("--serve and --display window are two places to show the demo. Keep one.")
        self._check_outputs()
        self.video_settings(self.size if self.record and self.size else (2, 2), self.fps or 25)
        if not (self.in_window or self.serve or self.ends_by_itself):
            cause = (
                "There is no screen to open a window on"
                if self.display == "auto"
                else "Nothing would be shown"
            )
            raise UsageError(f"{cause}.\nAdd --serve, --record out.mp4, --screenshot out.png or --frames N.")

    @property
    def ends_by_itself(self) -> bool:
        """Whether the run has a length or an output, and so makes sense offscreen."""
        return any((self.record, self.screenshot, self.log, self.verify, self.frames, self.duration_seconds))

    @property
    def in_window(self) -> bool:
        if self.display == "auto":
            return choices.has_screen() and not (self.record or self.screenshot or self.serve)
        return self.display == "window"

    def video_settings(self, size: tuple[int, int], fps: float) -> VideoSettings:
        crf = DEFAULT_CRF if self.crf is None else self.crf
        encoder = "libx264" if self.encoder is None else self.encoder
        kind = format_of(self.record) if self.record else "mp4"
        return VideoSettings(size, fps, crf, encoder, self.encoder_preset, kind)

    @property
    def _outputs(self) -> dict[str, Path | None]:
        return {f"--{name}": getattr(self, name) for name in ("record", "screenshot", "trace", "log")}

    def require_sources_kept(self, sources: Iterable[Path]) -> None:
        """Refuse an output that would replace a .cl or .glsl file. They are known once the scene has read them."""
        for source in sources:
            files.require_separate(self._outputs, {"a source file of the scene": source})

    def _check_outputs(self) -> None:
        values = parameters.as_dict(self.choice.parameters)
        paths = {name: value for name, value in values.items() if isinstance(value, Path)}
        save = load = None
        if self.choice.saving_parameters:
            save, load = paths.pop("save", None), paths.pop("load", None)
        inputs = {
            "the scene": self.choice.script,
            "the file of keyframes": self.demo.keyframe_file,
            "the file of driver profiles": self.config or Path("interop.toml"),
            **{f"the scene's {name}": path for name, path in paths.items()},
        }
        outputs = self._outputs | {"--save": save}
        files.require_separate(outputs, inputs)
        if load:  # --save may replace the snapshot that it continues
            files.require_separate(
                self._outputs if load.suffix.lower() == ".npz" else outputs, {"--load": load}
            )
        if self.record and format_of(self.record) == "png":
            for name, path in (inputs | {"--screenshot": self.screenshot}).items():
                if path and files.is_numbered_like(path, self.record):
                    raise UsageError(f"--record would write over {path}, which is {name}. Name other files.")
        suffixes = {"--record": SUFFIXES, "--log": [".csv"], "--screenshot": [".png"], "--save": [".npz"]}
        for flag, path in outputs.items():
            if path:
                files.writable(path, *suffixes.get(flag, ()))

    def unused_flag_warnings(self, unused_by_scene: Mapping[str, str], is_live: bool) -> list[str]:
        """Return a warning for each flag that was given and has no effect on this run."""
        reasons: dict[str, str] = {}
        kind = format_of(self.record) if self.record else "mp4"
        if not (self.record or is_live):  # in a window, V records
            reasons |= dict.fromkeys(("crf", "encoder", "encoder_preset"), "there is no --record")
        elif kind != "mp4":
            lacking = ["encoder_preset"] if kind == "webm" else ["encoder_preset", "crf"]
            reasons |= dict.fromkeys(lacking, f"{kind.upper()} has no such setting")
        elif self.encoder in _ENCODERS_WITHOUT_PRESETS:
            reasons["encoder_preset"] = f"{self.encoder} has no presets"
        if not is_live:
            reasons["uncapped"] = "with no window, a run always goes as fast as it can"
        if not (is_live or self.record or self.screenshot):
            reasons["overlay"] = "there is no window, video or still to show it in"
        if not self.serve:
            reasons |= dict.fromkeys(("host", "port"), "there is no --serve")
        if self.driver is None:
            reasons["config"] = "no --driver chooses one of its profiles"
        given = {
            name for name in reasons if getattr(self, name) is not None and getattr(self, name) is not False
        }

        reasons |= unused_by_scene
        if "seed" not in parameters.as_dict(self.choice.parameters):
            reasons["seed"] = f"{self.choice.name} takes no seed"
        demo = {
            "camera": self.demo.move or self.demo.keyframes,
            "view": self.demo.view,
            "pace": self.demo.pace,
        }
        given |= {name for name, value in demo.items() if value}
        given |= self.choice.given & {"seed", *unused_by_scene}
        return [
            f"--{name.replace('_', '-')} has no effect: {reason}."
            for name, reason in reasons.items()
            if name in given
        ]
