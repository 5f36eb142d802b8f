"""Running ffmpeg. imageio-ffmpeg supplies the binary; its writer hides failures and rescales, so is not used."""

import dataclasses
import functools
import re

import imageio_ffmpeg

from interop import children
from interop.errors import MachineError
from interop.video.settings import VideoSettings

_TRIAL_SECONDS = 30


@functools.cache
def command() -> tuple[str, ...]:
    try:
        return (imageio_ffmpeg.get_ffmpeg_exe(), "-hide_banner", "-nostdin", "-loglevel", "error", "-y")
    except RuntimeError:
        raise MachineError("ffmpeg was not found. Install it, or name it in IMAGEIO_FFMPEG_EXE.") from None


def reason(ended: children.Ended) -> str:
    """ffmpeg gives the cause first, and its consequences after."""
    lines = [re.sub(r"\[[^]]* @ \w+\] ", "", line).strip() for line in ended.log.splitlines() if line.strip()]
    return lines[0][:300].rstrip(".") if lines else f"ffmpeg {ended.how}"


def run(arguments: list[str], limit_seconds: float) -> str:
    """Why it failed; empty if it did not."""
    try:
        ended = children.run([*command(), *arguments], limit_seconds)
    except OSError as error:
        return f"{command()[0]}: {error.strerror}"
    return "" if ended.status == 0 else reason(ended)


@functools.cache
def encoder_failure(settings: VideoSettings, limit_seconds: float = _TRIAL_SECONDS) -> str:
    """Encodes a few frames: ffmpeg lists hardware encoders whether or not the hardware is there."""
    source = "-f lavfi -i color=size={}x{},format=rgb0 -frames:v 3".format(*settings.size).split()
    failure = run([*source, *settings.encoding_arguments("rgb0"), "-f", "null", "-"], limit_seconds)
    return (
        "this ffmpeg was built without it"
        if failure.startswith(("Unknown encoder", "Unrecognized option"))
        else failure
    )


def require_encoder(settings: VideoSettings) -> None:
    command()  # finding ffmpeg starts it once, which must not happen while Ctrl-C is being deferred
    if settings.encoder != "libx264" and (failure := encoder_failure(dataclasses.replace(settings, fps=30))):
        raise MachineError(f"The encoder {settings.encoder} does not work here: {failure}.\nUse libx264.")
