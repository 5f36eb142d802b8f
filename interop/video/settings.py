"""How a video is encoded, and ffmpeg's arguments for that."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Literal

from interop.errors import UsageError
from interop.system import files

DEFAULT_CRF = 18
LARGEST_SIDE = 8192
X264_PRESETS = "ultrafast superfast veryfast faster fast medium slow slower veryslow placebo".split()  # noqa: SIM905

# Each encoder's own way of asking for constant quality on x264's scale.
_QUALITY = {
    "libx264": "-crf {crf}",
    "h264_nvenc": "-rc vbr -cq {crf} -b:v 0",
    "h264_qsv": "-global_quality {crf}",
    "h264_amf": "-rc cqp -qp_i {crf} -qp_p {crf}",
    "h264_vaapi": "-qp {crf}",
    "h264_videotoolbox": "-q:v {percent}",
}
ENCODERS = tuple(_QUALITY)

Format = Literal["mp4", "webm", "gif", "png"]
_FORMATS: dict[str, Format] = {".mp4": "mp4", ".webm": "webm", ".gif": "gif", ".png": "png"}
SUFFIXES = tuple(_FORMATS)
_MAX_GIF_FPS = 50  # browsers play a quicker one at 10
_VP9 = "-c:v libvpx-vp9 -b:v 0 -crf {crf} -deadline realtime -cpu-used 6 -row-mt 1"
_VP9_CRF_RATIO = 63 / 51  # of the two scales' ends
# A GIF's palette needs all the frames, so they are first kept without loss.
_LOSSLESS = {
    "gif": "-vf vflip,format=bgr0 -c:v ffv1",
    "png": "-vf vflip,format=rgb24 -c:v png -compression_level 3",
}

Layout = Literal["rgb0", "nv12"]  # of a frame: as GL has it, bottom row first; or already converted
_TO_BT709 = "vflip,scale=out_color_matrix=bt709:out_range=tv:flags=bilinear+accurate_rnd+full_chroma_inp"
# The flags tag the container; only the filter tags the stream as well.
_TAGGING = "setparams=range=tv:colorspace=bt709:color_primaries=bt709:color_trc=bt709"
_TAGS = "-color_range tv -colorspace bt709 -color_primaries bt709 -color_trc bt709"


def format_of(path: Path) -> Format:
    """Return the format that a file's suffix names. An unknown suffix is refused later, with the other checks."""
    format = _FORMATS.get(path.suffix.lower(), "mp4")
    if format == "png" and path.name.count(files.FRAME) != 1:
        raise UsageError(
            f"Numbered pictures need {files.FRAME} once in their name, as in shot_{files.FRAME}.png."
        )
    return format


def frame_bytes(size: tuple[int, int], layout: Layout) -> int:
    return size[0] * size[1] * (3 if layout == "nv12" else 8) // 2


@dataclass(frozen=True)
class VideoSettings:
    size: tuple[int, int]
    fps: float
    crf: int = DEFAULT_CRF
    encoder: str = "libx264"
    preset: str | None = None
    format: Format = "mp4"

    def __post_init__(self) -> None:
        width, height = self.size
        if not (2 <= width <= LARGEST_SIDE and 2 <= height <= LARGEST_SIDE):
            raise UsageError(f"A video is 2 to {LARGEST_SIDE} pixels a side, not {width}x{height}.")
        if (width % 2 or height % 2) and not self.is_rgb:
            even = f"{width + width % 2}x{height + height % 2}"
            raise UsageError(
                f"A video in yuv420p needs an even size, and {width}x{height} is odd. Use {even}."
            )
        if not (math.isfinite(self.fps) and 1 <= self.fps <= 1000):
            raise UsageError(f"A video has 1 to 1000 frames a second, not {self.fps:g}.")
        if self.format == "gif" and self.fps > _MAX_GIF_FPS:
            raise UsageError(f"A GIF has at most {_MAX_GIF_FPS} frames a second, not {self.fps:g}.")
        if self.format != "mp4" and self.encoder != "libx264":
            raise UsageError(f"{self.encoder} writes H.264, which needs an .mp4 file. Leave out the encoder.")
        if not 0 <= self.crf <= 51:
            raise UsageError(f"crf runs from 0 (lossless) to 51 (smallest), not {self.crf}.")
        if self.encoder not in _QUALITY:
            raise UsageError(f"There is no encoder {self.encoder!r}. Choose from {', '.join(ENCODERS)}.")
        if self.encoder != "libx264" and not self.crf:
            raise UsageError(
                f"To {self.encoder}, a crf of 0 means no setting, not lossless. Use 1, or libx264."
            )
        if self.encoder == "libx264" and self.preset not in (None, *X264_PRESETS):
            raise UsageError(f"libx264 has no preset {self.preset!r}. Choose from {', '.join(X264_PRESETS)}.")

    @property
    def is_rgb(self) -> bool:
        return self.format in _LOSSLESS

    @property
    def rate(self) -> Fraction:
        return Fraction(self.fps).limit_denominator(1001)

    @property
    def preset_in_use(self) -> str | None:
        if self.preset or self.encoder != "libx264":
            return self.preset
        # On few cores, encoding takes its time from drawing. superfast halves it, for a file a third larger.
        return "superfast" if (os.cpu_count() or 1) <= 4 else "faster"

    def input_arguments(self, layout: Layout) -> list[str]:
        size = "{}x{}".format(*self.size)
        return f"-f rawvideo -pixel_format {layout} -video_size {size} -framerate {self.rate}".split()

    def encoding_arguments(self, layout: Layout) -> list[str]:
        if self.is_rgb:
            return _LOSSLESS[self.format].split()
        filters, device = _TAGGING, []
        if layout != "nv12":
            # ffmpeg writes planes a third more quickly than NV12, but not every hardware encoder takes them.
            pixel_format = "yuv420p" if self.encoder == "libx264" else "nv12"
            filters = f"{_TO_BT709},format={pixel_format},{filters}"
        if self.format == "webm":
            vp9 = _VP9.format(crf=round(self.crf * _VP9_CRF_RATIO))
            return ["-vf", filters, *vp9.split(), *_TAGS.split()]
        if self.encoder == "h264_vaapi":
            filters += ",hwupload"
            device = ["-init_hw_device", "vaapi=gpu", "-filter_hw_device", "gpu"]
        quality = _QUALITY[self.encoder].format(crf=self.crf, percent=max(1, 100 - 2 * self.crf))
        return [
            *device,
            *("-vf", filters, "-c:v", self.encoder),
            *quality.split(),
            *(("-preset", self.preset_in_use) if self.preset_in_use else ()),
            *_TAGS.split(),
        ]
