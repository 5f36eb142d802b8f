"""Running ffmpeg. imageio-ffmpeg supplies the binary; its writer hides failures and rescales, so is not used."""

import dataclasses
import functools
import re

import imageio_ffmpeg

from interop.errors import MachineError
from interop.system import children
from interop.video.settings import VideoSettings

_TRIAL_SECONDS = 30
_MOST_LINES, _MOST_CHARACTERS_A_LINE = 6, 300
# What ffmpeg says of any failure, as each of its threads learns of it.
_CONSEQUENCE = re.compile(
    "Error while opening encoder|Error sending frames|Task finished|Terminating thread"
    "|Could not open encoder before EOF|Nothing was written|Assertion in generated code"
)
NO_ANSWER = "ffmpeg had not finished when its time ran out"
OTHER_FFMPEG = "name an ffmpeg that suits your driver, such as the system's, in IMAGEIO_FFMPEG_EXE"


@functools.cache
def command() -> tuple[str, ...]:
    try:
        return (imageio_ffmpeg.get_ffmpeg_exe(), "-hide_banner", "-nostdin", "-loglevel", "error", "-y")
    except RuntimeError:
        raise MachineError("ffmpeg was not found. Install it, or name it in IMAGEIO_FFMPEG_EXE.") from None


def reason(ended: children.Ended) -> str:
    """All that ffmpeg says of the cause. NVENC's second line, for one, names the driver that it needs."""
    lines = [re.sub(r"\[[^]]* @ \w+\] ", "", line).strip() for line in ended.log.splitlines() if line.strip()]
    if not lines:
        return f"ffmpeg {ended.how}"
    causes = [line for line in lines if not _CONSEQUENCE.search(line)] or lines
    distinct = list(dict.fromkeys(line[:_MOST_CHARACTERS_A_LINE].rstrip(".") for line in causes))
    text = "; ".join(distinct[:_MOST_LINES])
    if "vaMapBuffer2" in text:
        return f"this ffmpeg needs libva 2.21 or newer ({text})"
    return text


def run(arguments: list[str], limit_seconds: float) -> str:
    """Why it failed; empty if it did not."""
    try:
        ended = children.run([*command(), *arguments], limit_seconds)
    except OSError as error:
        return f"{command()[0]}: {error.strerror}"
    if ended.status is None and not ended.log.strip():
        return NO_ANSWER
    return "" if ended.status == 0 else reason(ended)


def encoder_failure(settings: VideoSettings, limit_seconds: float = _TRIAL_SECONDS) -> str:
    """Encodes a few frames: ffmpeg lists hardware encoders whether or not the hardware is there."""
    source = "-f lavfi -i color=size={}x{},format=rgb0 -frames:v 3".format(*settings.size).split()
    failure = run([*source, *settings.encoding_arguments("rgb0"), "-f", "null", "-"], limit_seconds)
    if failure.startswith(("Unknown encoder", "Unrecognized option")):
        return "this ffmpeg was built without it"
    return failure


def require_encoder(settings: VideoSettings) -> None:
    command()  # finding ffmpeg starts it once, which must not happen while Ctrl-C is being deferred
    if settings.encoder != "libx264":
        _require_working(dataclasses.replace(settings, fps=30))


@functools.cache  # which remembers a success, and no exception
def _require_working(settings: VideoSettings) -> None:
    failure = encoder_failure(settings)
    if failure == NO_ANSWER:
        raise MachineError(
            f"Whether {settings.encoder} works was not determined: {failure}.\nTry again, or use libx264."
        )
    if failure:
        raise MachineError(
            f"The encoder {settings.encoder} does not work here: {failure}.\nUse libx264, or {OTHER_FFMPEG}."
        )
