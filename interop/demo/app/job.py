"""What `run` is asked to do, checked before any long work."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from interop.demo.app import captions
from interop.demo.render.camera import check_move
from interop.demo.render.direction import Direction
from interop.demo.scenes.catalog import Choice
from interop.errors import UsageError
from interop.sharing.gl import kinds
from interop.system import files
from interop.video.settings import DEFAULT_CRF, SUFFIXES, VideoSettings, format_of


@dataclass(frozen=True)
class Job:
    """None stands for the default that suits the device and the display."""

    choice: Choice
    record: Path | None = None
    screenshot: Path | None = None
    frames: int | None = None
    duration_seconds: float | None = None
    size: tuple[int, int] | None = None
    fps: float | None = None
    camera: str | None = None
    keyframes: Path | None = None  # the file that those of `direction` came from
    direction: Direction = Direction()
    log: Path | None = None
    serve: bool = False
    host: str | None = None
    port: int | None = None
    verify: bool = False
    display: str = "auto"
    transport: str = "auto"
    device: str | None = None
    uncapped: bool = False
    overlay: bool = False  # from the start, and in videos and stills too
    trace: Path | None = None
    driver: str | None = None
    config: Path | None = None
    crf: int | None = None
    encoder: str | None = None
    encoder_preset: str | None = None

    def __post_init__(self) -> None:
        if self.frames and self.duration_seconds:
            raise UsageError("--frames and --duration both set the length. Keep one.")
        kinds.to_try(self.display)
        if self.camera is not None:
            check_move(self.camera)
        if self.direction.caption:
            captions.check(self.direction.caption)
        if self.serve and self.display == "window":
            raise UsageError("--serve and --display window are two places to show the demo. Keep one.")
        self._check_outputs()
        self.video_settings(self.size if self.record and self.size else (2, 2), self.fps or 25)
        has_end = self.record or self.screenshot or self.frames or self.duration_seconds or self.verify
        if not (self.in_window or self.serve or self.log or has_end):
            cause = (
                "There is no screen to open a window on"
                if self.display == "auto"
                else "Nothing would be shown"
            )
            raise UsageError(f"{cause}.\nAdd --serve, --record out.mp4, --screenshot out.png or --frames N.")

    @property
    def _outputs(self) -> dict[str, Path | None]:
        return {
            "--record": self.record,
            "--screenshot": self.screenshot,
            "--trace": self.trace,
            "--log": self.log,
        }

    def require_sources_kept(self, sources: Iterable[Path]) -> None:
        """Refuse an output that would replace a .cl or .glsl file. They are known once the scene has read them."""
        for source in sources:
            files.require_separate(self._outputs, {"a source file of the scene": source})

    def _check_outputs(self) -> None:
        values = self.choice.parameters
        given = {field.name: getattr(values, field.name) for field in dataclasses.fields(values)}
        paths = {name: value for name, value in given.items() if isinstance(value, Path)}
        snapshots = self.choice.description.snapshots if self.choice.description else None
        save, load = None, None
        if snapshots:
            save, load = paths.pop(snapshots.save, None), paths.pop(snapshots.load, None)
        inputs = {
            "the scene": self.choice.script,
            "the file of keyframes": self.keyframes,
            "the file of driver profiles": self.config or Path("interop.toml"),
            **{f"the scene's {name}": path for name, path in paths.items()},
        }
        outputs = self._outputs
        saved = {f"--{snapshots.save}": save} if snapshots else {}
        files.require_separate(outputs | saved, inputs)
        if snapshots and load:
            if load.suffix.lower() != snapshots.suffix:  # a snapshot may be replaced by its own future
                outputs |= saved
            files.require_separate(outputs, {f"--{snapshots.load}": load})
        if self.record and format_of(self.record) == "png":
            others = {**inputs, "--screenshot": self.screenshot}
            for name, path in others.items():
                if path and files.is_numbered_like(path, self.record):
                    raise UsageError(f"--record would write over {path}, which is {name}. Name other files.")
        for path, suffixes in (
            (self.record, SUFFIXES),
            (self.log, [".csv"]),
            (self.screenshot, [".png"]),
            (save, [snapshots.suffix] if snapshots else []),
            (self.trace, []),
        ):
            if path:
                files.writable(path, *suffixes)

    @property
    def in_window(self) -> bool:
        if self.display == "auto":
            return kinds.has_screen() and not (self.record or self.screenshot or self.serve)
        return self.display == "window"

    def video_settings(self, size: tuple[int, int], fps: float) -> VideoSettings:
        crf = DEFAULT_CRF if self.crf is None else self.crf
        encoder = "libx264" if self.encoder is None else self.encoder
        kind = format_of(self.record) if self.record else "mp4"
        return VideoSettings(size, fps, crf, encoder, self.encoder_preset, kind)
