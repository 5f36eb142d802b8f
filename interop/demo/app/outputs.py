"""What a run gives out: its messages, its video and its still."""

import contextlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import interop
from interop.demo.app.loop import FrameLoop
from interop.demo.scenes import parameters
from interop.system import files
from interop.video import stills
from interop.video.outputs import claim_partial
from interop.video.recorder import Recording
from interop.video.settings import VideoSettings

Say = Callable[[str], None]
Progress = contextlib.AbstractContextManager[
    Callable[[], None]
]  # gives the function to call after each frame


@dataclass(frozen=True)
class Console:
    note: Say  # hidden by --quiet
    say: Say  # never hidden, since the user has asked for it
    warn: Say
    progress: Callable[[int], Progress] = lambda total_frames: contextlib.nullcontext(lambda: None)


def start_video(path: Path, loop: FrameLoop, settings: VideoSettings, warn: Say | None = None) -> Recording:
    """Return a recording for the loop's next frames, which holds in its comment the settings that made it."""
    return Recording(
        path,
        settings,
        _comment(loop, settings),
        owns_context=True,
        first_number=loop.frames_made + 1,
        is_resumed=loop.resumed is not None,
        timer=loop.timer,
        warn=warn,
    )


def _comment(loop: FrameLoop, video: VideoSettings) -> str:
    settings = {
        "interop": interop.__version__,
        "scene": loop.choice.name,
        "parameters": parameters.as_json(loop.parameters),
        "size": "{}x{}".format(*video.size),
        "fps": video.fps,
        "camera": loop.camera.start.move,
        "pace": loop.pace,
        "encoder": video.encoder,
        "encoder_preset": video.preset_in_use,
        "crf": video.crf,
        "transport": ", ".join(loop.transports),
        "cl_device": loop.bridge.device.name.strip(),
        "gl_renderer": loop.bridge.gl.info["GL_RENDERER"],
    }
    return json.dumps(settings)


def save_screenshot(path: Path, loop: FrameLoop, is_interrupted: bool, warn: Say) -> Path:
    """Save the last frame, and return where. An interrupted run does not replace an earlier file."""
    written = path = files.writable(path)
    if is_interrupted and path.exists():
        written = claim_partial(path)
        warn(f"{path.name} is left as it was. The frame that was reached is in {written}.")
    stills.save(loop.canvas, written)
    return written
