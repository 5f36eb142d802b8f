"""What `run` is asked to do, checked before any long work."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import interop
from interop import files
from interop.app.loop import FrameLoop
from interop.errors import UsageError
from interop.graphics import kinds
from interop.render.camera import check_move
from interop.scenes import parameters
from interop.scenes.catalog import Choice
from interop.video.recorder import Recorder
from interop.video.settings import DEFAULT_CRF, VideoSettings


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
    verify: bool = False
    display: str = "auto"
    transport: str = "auto"
    device: str | None = None
    uncapped: bool = False
    overlay: bool = False  # from the start, and in videos and stills too
    traced: bool = False
    crf: int = DEFAULT_CRF
    encoder: str = "libx264"
    encoder_preset: str | None = None

    def __post_init__(self) -> None:
        if self.frames and self.duration_seconds:
            raise UsageError("--frames and --duration both set the length. Keep one.")
        kinds.to_try(self.display)
        if self.camera is not None:
            check_move(self.camera)
        if self.record:
            files.writable(self.record, ".mp4")
        if self.screenshot:
            files.writable(self.screenshot, ".png")
        self.video_settings(self.size if self.record and self.size else (2, 2), self.fps or 30)
        has_end = self.record or self.screenshot or self.frames or self.duration_seconds or self.verify
        if not self.in_window and not has_end:
            cause = (
                "There is no screen to open a window on"
                if self.display == "auto"
                else "Nothing would be shown"
            )
            raise UsageError(f"{cause}.\nAdd --record out.mp4, --screenshot out.png or --frames N.")

    @property
    def in_window(self) -> bool:
        if self.display == "auto":
            return kinds.has_screen() and not (self.record or self.screenshot)
        return self.display == "window"

    def video_settings(self, size: tuple[int, int], fps: float) -> VideoSettings:
        return VideoSettings(size, fps, self.crf, self.encoder, self.encoder_preset)

    def recorder(self, path: Path, loop: FrameLoop) -> Recorder:
        """One that stores in the video the settings that made it."""
        settings = {
            "interop": interop.__version__,
            "scene": self.choice.name,
            "parameters": parameters.as_json(getattr(loop.scene, "parameters", loop.choice.parameters)),
            "size": "{}x{}".format(*loop.canvas.size),
            "fps": loop.fps,
            "camera": self.camera or loop.scene.camera,
            "encoder": self.encoder,
            "encoder_preset": self.video_settings((2, 2), loop.fps).preset_in_use,
            "crf": self.crf,
            "transport": loop.bridge.transport,
            "cl_device": loop.bridge.device.name.strip(),
            "gl_renderer": loop.bridge.gl.info["GL_RENDERER"],
        }
        recorder = Recorder(
            path,
            loop.canvas.size,
            loop.fps,
            crf=self.crf,
            encoder=self.encoder,
            encoder_preset=self.encoder_preset,
            comment=json.dumps(settings),
            overlap=True,
        )
        recorder._stage = loop.bridge._stage
        return recorder
