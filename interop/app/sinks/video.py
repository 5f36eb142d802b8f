"""The sink that keeps every frame, as H.264."""

import json
from pathlib import Path

import interop
from interop.app.loop import FrameLoop
from interop.scenes import parameters
from interop.video.recorder import Recorder
from interop.video.settings import VideoSettings


class VideoSink(Recorder):
    """A recorder of the loop's canvas, which stores in the video the settings that made it."""

    def __init__(self, path: Path, loop: FrameLoop, video: VideoSettings) -> None:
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
        self._context_outlives_it = True
        self._timer = loop.app.timer
