"""Decoding what was recorded."""

import re
import subprocess

import imageio_ffmpeg
import numpy as np


def describe(path):
    return _ffmpeg("-i", f"file:{path}", "-c", "copy", "-f", "null", "-").stderr.decode()


def frames(path, pixel_format="rgb24"):
    """Every frame, as (frame, row, column, channel), with none added or dropped to fit the frame rate."""
    width, height = map(int, re.search(r", (\d+)x(\d+)", describe(path)).groups())
    done = _ffmpeg(
        "-i", f"file:{path}", "-fps_mode", "passthrough", "-pix_fmt", pixel_format, "-f", "rawvideo", "-"
    )
    values = np.frombuffer(done.stdout, np.uint8).astype(int)
    if pixel_format == "yuv444p":
        return values.reshape(-1, 3, height, width).transpose(0, 2, 3, 1)
    return values.reshape(-1, height, width, 3)


def _ffmpeg(*arguments):
    return subprocess.run([imageio_ffmpeg.get_ffmpeg_exe(), "-nostdin", *arguments], capture_output=True)
