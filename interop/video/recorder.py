"""Recording any moderngl framebuffer."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import warnings
from pathlib import Path
from types import TracebackType
from typing import Self, SupportsFloat

import moderngl

from interop.errors import InteropError, UsageError
from interop.sharing import stages
from interop.sharing.gl import forks
from interop.sharing.gl.calls import is_released
from interop.system import checked, files
from interop.video import ffmpeg
from interop.video.encoder import Encoder
from interop.video.ending import Ending
from interop.video.readback import Readback
from interop.video.settings import DEFAULT_CRF, SUFFIXES, VideoSettings, format_of


class Recorder:
    """Writes H.264 in MP4: yuv420p, BT.709, ready for the web. A name that ends in .webm, .gif or {frame}.png
    gives that format instead.

    The file at `path` appears, or is replaced, when the recorder closes. After Ctrl-C, an earlier file stays, and the
    frames go to NAME.partial.mp4. They always go there if an error ends the `with` block.

    Encoding always runs beside the caller. With `overlap`, so does reading a frame back from GL; the
    recorder must then be closed while the GL context lives, which some window toolkits do not allow.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        size: tuple[int, int],
        fps: float = 30,
        *,
        crf: int = DEFAULT_CRF,
        encoder: str = "libx264",
        encoder_preset: str | None = None,
        comment: str = "",
        overlap: bool = False,
    ) -> None:
        self._size, file = checked.size(size), checked.path("path", path)
        if not isinstance(fps, SupportsFloat):
            raise checked.wrong_type("fps", "a number", fps)
        self._settings = VideoSettings(
            self._size,
            float(fps),
            checked.integer("crf", crf),
            checked.text("encoder", encoder),
            None if encoder_preset is None else checked.text("encoder_preset", encoder_preset),
            format_of(file),
        )
        self._path, self._comment = files.writable(file, *SUFFIXES), comment
        self._written: Path | None = None
        self._earlier_errors = sys.exception(), getattr(sys, "last_value", None)  # which did not end it
        self._first_number = 1  # of numbered pictures
        self._is_resumed = False
        ffmpeg.require_encoder(self._settings)
        self._pipeline: tuple[Readback, Encoder] | None = None  # the first frame brings the context
        self._all_black = True
        self._overlap, self._closed = overlap, False
        self._context_outlives_it = False  # a caller's may not
        self._timer: stages.Timer = stages.untimed
        forks.keep_in_copies(self)
        atexit.register(self._close_at_exit)

    def write(self, framebuffer: moderngl.Framebuffer) -> None:
        """Add a frame from the first colour attachment. For a window, call it before swapping buffers.

        A window or a toolkit's framebuffer is scaled to fit. One made by moderngl must have the video's size.
        """
        forks.require_original()
        if self._closed:
            raise UsageError("This recorder is closed.")
        if not isinstance(framebuffer, moderngl.Framebuffer) or is_released(framebuffer):
            raise UsageError("write takes a moderngl Framebuffer that has not been released.")
        is_callers_own = framebuffer.color_attachments is not None
        if is_callers_own and tuple(framebuffer.size) != self._size:
            sizes = (*framebuffer.size, *self._size)
            raise UsageError("The framebuffer is {}x{}, and the video {}x{}. They must match.".format(*sizes))
        if not self._pipeline:
            readback = Readback(framebuffer.ctx, self._size, self._settings.is_rgb, self._context_outlives_it)
            encoder = Encoder(
                self._path,
                self._settings,
                readback.layout,
                self._comment,
                self._first_number,
                self._is_resumed,
            )
            self._pipeline = readback, encoder
        readback, encoder = self._pipeline
        if not readback.reachable:
            raise UsageError("The GL context of the frames so far is not current in this thread.")
        self._pass_on(readback, encoder)
        with self._timer("readback"):
            readback.start(framebuffer)
        if not self._overlap:
            self._pass_on(readback, encoder)

    def _pass_on(self, readback: Readback, encoder: Encoder) -> None:
        if readback.pending:
            with self._timer("encode"):
                encoder.wait_for_room()
            with self._timer("readback"):
                frame = readback.collect()
            self._all_black = self._all_black and readback.is_black(frame)
            encoder.submit(frame)

    def close(self) -> None:
        """Finish the file. With no frames written, there is none."""
        error = sys.exception()  # in a `finally` or an `except` clause
        is_early = error not in self._earlier_errors and Ending.by(error) is not Ending.COMPLETE
        self._end(Ending.INTERRUPTED if is_early else Ending.COMPLETE)

    def _close_at_exit(self) -> None:
        error = getattr(sys, "last_value", None)
        self._end(Ending.COMPLETE if error in self._earlier_errors else Ending.by(error))

    def _end(self, ending: Ending, error: BaseException | None = None) -> None:
        if self._closed or forks.is_copy():  # the file is the parent's to finish
            return
        self._closed = True
        atexit.unregister(self._close_at_exit)
        if not self._pipeline:
            return
        readback, encoder = self._pipeline
        self._pipeline = None
        try:
            # The error that ended it is the one to show.
            with contextlib.suppress(InteropError) if ending is Ending.FAILED else contextlib.nullcontext():
                if readback.reachable and not encoder.has_ended:
                    self._pass_on(readback, encoder)
                self._written = encoder.finish(ending)
        finally:
            encoder.abandon()
            readback.close()
        # Only now, since a filter can turn a warning into an exception.
        if self._written and self._written != self._path:
            self._tell(f"The recording ended early, so its frames are in {self._written}.", error)
        if encoder.set_aside:
            self._tell(f"Frames that {self._path.name} held before are kept in {encoder.set_aside}.", error)
        if ending is Ending.FAILED:
            return
        if readback.pending:
            warnings.warn("The GL context ended before the recorder: the last frame is lost.", stacklevel=3)
        if encoder.frames and self._all_black:
            warnings.warn(
                f"Every frame of {self._path.name} is black. "
                "Write the framebuffer that you draw in, after drawing and before swapping buffers.",
                stacklevel=3,
            )

    def _tell(self, text: str, error: BaseException | None) -> None:
        if isinstance(error, Exception):
            error.add_note(text)
        else:
            warnings.warn(text, stacklevel=4)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._end(Ending.by(error), error)
