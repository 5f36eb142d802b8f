"""The sink that keeps every frame, as H.264."""

import json
from collections.abc import Callable
from pathlib import Path

import interop
from interop.demo.app.loop import FrameLoop
from interop.demo.scenes import parameters
from interop.video.ending import Ending
from interop.video.recorder import Recorder
from interop.video.settings import VideoSettings


class VideoSink(Recorder):
    """A recorder of the loop's canvas, which stores in the video the settings that made it."""

    def __init__(
        self, path: Path, loop: FrameLoop, video: VideoSettings, warn: Callable[[str], None] | None = None
    ) -> None:
        settings = {
            "interop": interop.__version__,
            "scene": loop.choice.name,
            "parameters": parameters.as_json(loop.parameters),
            "size": "{}x{}".format(*video.size),
            "fps": video.fps,
            "camera": loop.camera.move,
            "pace": loop.pace,
            "encoder": video.encoder,
            "encoder_preset": video.preset_in_use,
            "crf": video.crf,
            "transport": ", ".join(loop.transports),
            "cl_device": loop.bridge.device.name.strip(),
            "gl_renderer": loop.bridge.gl.info["GL_RENDERER"],
        }
        super().__init__(
            path,
            video.size,
            video.fps,
            crf=video.crf,
            encoder=video.encoder,
            encoder_preset=video.preset,
            comment=json.dumps(settings),
            overlap=True,
        )
        self._first_number = loop.frames_made + 1
        self._is_resumed = loop.extras.resumed is not None
        self._context_outlives_it = True
        self._timer, self._warn = loop.app.timer, warn
        self.is_interrupted = False

    @property
    def written(self) -> Path | None:
        return self._written

    def _end(self, ending: Ending, error: BaseException | None = None) -> None:
        is_interrupted = self.is_interrupted and ending is Ending.COMPLETE
        super()._end(Ending.INTERRUPTED if is_interrupted else ending, error)

    def _tell(self, text: str, error: BaseException | None) -> None:
        if self._warn:
            self._warn(text)
        else:
            super()._tell(text, error)
