"""Running ffmpeg. imageio-ffmpeg supplies the binary; its writer hides failures and rescales, so is not used."""

import dataclasses
import functools
import re

import imageio_ffmpeg

from interop.errors import MachineError
from interop.system import children
from interop.video.settings import VideoSettings

STALL_SECONDS = 600  # a slow preset at 8K takes minutes to empty its look-ahead
_TRIAL_SECONDS = 30
_MAX_LINES, _MAX_LINE_CHARACTERS = 6, 300
# What ffmpeg says of any failure, as each of its threads learns of it.
_CONSEQUENCE = re.compile(
    "Error while opening encoder|Error sending frames|Task finished|Terminating thread"
    "|Could not open encoder before EOF|Nothing was written|Assertion in generated code"
)
OTHER_FFMPEG = "name an ffmpeg that suits your driver, such as the system's, in IMAGEIO_FFMPEG_EXE"


@dataclasses.dataclass(frozen=True)
class Failure:
    reason: str
    determined: bool = True  # False if ffmpeg only ran out of time, as it may on a busy machine


@functools.cache
def command() -> tuple[str, ...]:
    try:
        return (imageio_ffmpeg.get_ffmpeg_exe(), "-hide_banner", "-nostdin", "-loglevel", "error", "-y")
    except RuntimeError:
        raise MachineError("ffmpeg was not found. Install it, or name it in IMAGEIO_FFMPEG_EXE.") from None


def reason(ended: children.Ended) -> str:
    """Return all that ffmpeg says of the cause. NVENC's second line, for one, names the driver that it needs."""
    lines = [re.sub(r"\[[^]]* @ \w+\] ", "", line).strip() for line in ended.log.splitlines() if line.strip()]
    if not lines:
        return f"ffmpeg {ended.how}"
    causes = [line for line in lines if not _CONSEQUENCE.search(line)] or lines
    distinct = list(dict.fromkeys(line[:_MAX_LINE_CHARACTERS].rstrip(".") for line in causes))
    text = "; ".join(distinct[:_MAX_LINES])
    if text.startswith(("Unknown encoder", "Unrecognized option")):
        return "this ffmpeg was built without the encoder"
    if "vaMapBuffer2" in text:
        return f"this ffmpeg needs libva 2.21 or newer ({text})"
    return text


def run(arguments: list[str], limit_seconds: float) -> Failure | None:
    try:
        ended = children.run([*command(), *arguments], limit_seconds)
    except OSError as error:
        return Failure(f"{command()[0]}: {error.strerror}")
    if ended.status is None and not ended.log.strip():
        return Failure("ffmpeg had not finished when its time ran out", determined=False)
    return None if ended.status == 0 else Failure(reason(ended))


def try_encoder(settings: VideoSettings, limit_seconds: float = _TRIAL_SECONDS) -> Failure | None:
    """Encode a few frames, since ffmpeg lists hardware encoders whether or not the hardware is there."""
    source = "-f lavfi -i color=size={}x{},format=rgb0 -frames:v 3".format(*settings.size).split()
    return run([*source, *settings.encoding_arguments("rgb0"), "-f", "null", "-"], limit_seconds)


def require_encoder(settings: VideoSettings) -> None:
    command()  # finding ffmpeg starts it once, which must not happen while Ctrl-C is being deferred
    if settings.encoder != "libx264":
        _require_working(dataclasses.replace(settings, fps=30))


@functools.cache  # which remembers a success, and no exception
def _require_working(settings: VideoSettings) -> None:
    if not (failure := try_encoder(settings)):
        return
    encoder, reason = settings.encoder, failure.reason
    if not failure.determined:
        raise MachineError(
            f"Whether {encoder} works was not determined: {reason}.\nTry again, or use libx264."
        )
    raise MachineError(
        f"The encoder {encoder} does not work here: {reason}.\nUse libx264, or {OTHER_FFMPEG}."
    )
