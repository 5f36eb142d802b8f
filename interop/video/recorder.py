"""Recording any moderngl framebuffer, or arrays."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from types import TracebackType
from typing import Self, SupportsFloat

import moderngl
import numpy as np
from numpy.typing import NDArray

from interop.errors import InteropError, UsageError
from interop.sharing import stages
from interop.sharing.gl import forks
from interop.sharing.gl.calls import is_released
from interop.system import checked, files
from interop.video import ffmpeg
from interop.video.encoder import Encoder
from interop.video.outputs import Ending, PictureSequence, VideoFile
from interop.video.readback import Readback, frame_of_array
from interop.video.settings import DEFAULT_CRF, SUFFIXES, Layout, VideoSettings, format_of


class Recording:
    """One video in the making, from settings that have been checked.

    `first_number` is that of the first numbered picture. `owns_context` promises that the GL context outlives the
    recording, which saves a copy of each frame. `warn` gets a message about where frames went, if that is not `path`.
    """

    def __init__(
        self,
        path: Path,
        settings: VideoSettings,
        comment: str,
        *,
        overlap: bool = True,
        owns_context: bool = False,
        first_number: int = 1,
        is_resumed: bool = False,
        timer: stages.Timer = stages.untimed,
        warn: Callable[[str], None] | None = None,
    ) -> None:
        self._path, self._settings, self._comment = files.writable(path, *SUFFIXES), settings, comment
        self._overlap, self._owns_context = overlap, owns_context
        self._first_number, self._is_resumed = first_number, is_resumed
        self._timer, self._warn = timer, warn
        self._earlier_errors = sys.exception(), getattr(sys, "last_value", None)  # which did not end it
        # The first frame brings the GL context. Arrays need none.
        self._pipeline: tuple[Readback | None, Encoder] | None = None
        self._written: Path | None = None
        self._is_all_black, self._is_closed = True, False
        ffmpeg.require_encoder(settings)
        forks.keep_in_children(self)
        atexit.register(self._close_at_exit)

    def write(self, framebuffer: moderngl.Framebuffer | NDArray[np.uint8]) -> None:
        """Add a frame from the first colour attachment. For a window, call it before swapping buffers.

        A window or a toolkit's framebuffer is scaled to fit. One made by moderngl must have the video's size.
        So must an array, which is height × width × RGB with the top row first, as `Player.picture` returns it.
        """
        forks.require_unforked()
        if self._is_closed:
            raise UsageError("This recorder is closed.")
        if not isinstance(framebuffer, np.ndarray | moderngl.Framebuffer) or is_released(framebuffer):
            raise UsageError("write takes a moderngl Framebuffer that has not been released, or an array.")
        if self._pipeline and isinstance(framebuffer, np.ndarray) != (self._pipeline[0] is None):
            raise UsageError("A recorder takes either framebuffers or arrays, and not both.")
        if isinstance(framebuffer, np.ndarray):
            self._write_array(framebuffer)
        else:
            self._write_framebuffer(framebuffer)

    def _write_array(self, picture: NDArray[np.uint8]) -> None:
        frame = frame_of_array(picture, self._settings.size)
        _, encoder = self._pipeline = self._pipeline or (None, self._start_encoder("rgb0"))
        encoder.wait_for_room()
        encoder.submit(frame)
        self._is_all_black = False  # that warning is about reading the wrong framebuffer

    def _write_framebuffer(self, framebuffer: moderngl.Framebuffer) -> None:
        is_callers_own = framebuffer.color_attachments is not None
        if is_callers_own and tuple(framebuffer.size) != self._settings.size:
            sizes = (*framebuffer.size, *self._settings.size)
            raise UsageError("The framebuffer is {}x{}, and the video {}x{}. They must match.".format(*sizes))
        readback, encoder = self._pipeline = self._pipeline or self._start(framebuffer.ctx)
        if not (readback and readback.is_current):
            raise UsageError("The GL context of the frames so far is not current in this thread.")
        self._encode_pending(readback, encoder)
        with self._timer("readback"):
            readback.start(framebuffer)
        if not self._overlap:
            self._encode_pending(readback, encoder)

    def _start(self, gl: moderngl.Context) -> tuple[Readback, Encoder]:
        settings = self._settings
        readback = Readback(gl, settings.size, settings.is_rgb, zero_copy=self._owns_context)
        return readback, self._start_encoder(readback.layout)

    def _start_encoder(self, layout: Layout) -> Encoder:
        settings = self._settings
        output: PictureSequence | VideoFile
        if settings.format == "png":
            output = PictureSequence(self._path, self._first_number)
        else:
            output = VideoFile(self._path, settings.format, self._is_resumed)
        return Encoder(output, settings, layout, self._comment)

    def _encode_pending(self, readback: Readback, encoder: Encoder) -> None:
        if readback.is_pending:
            with self._timer("encode"):
                encoder.wait_for_room()
            with self._timer("readback"):
                frame = readback.collect()
            self._is_all_black = self._is_all_black and readback.is_black(frame)
            encoder.submit(frame)

    def close(self) -> None:
        """Finish the file. With no frames written, there is none."""
        error = sys.exception()  # in a `finally` or an `except` clause
        is_early = error not in self._earlier_errors and Ending.by(error) is not Ending.COMPLETE
        self.finish(Ending.INTERRUPTED if is_early else Ending.COMPLETE)

    def _close_at_exit(self) -> None:
        error = getattr(sys, "last_value", None)
        self.finish(Ending.COMPLETE if error in self._earlier_errors else Ending.by(error))

    def finish(self, ending: Ending, error: BaseException | None = None) -> Path | None:
        """Close the recording, and return where its frames are. `error` gets any message as a note."""
        if not (self._is_closed or forks.is_forked()):  # in a forked child, the file is the parent's
            self._is_closed = True
            atexit.unregister(self._close_at_exit)
            if self._pipeline:
                self._finish_pipeline(*self._pipeline, ending, error)
        return self._written

    def _finish_pipeline(
        self, readback: Readback | None, encoder: Encoder, ending: Ending, error: BaseException | None
    ) -> None:
        self._pipeline = None
        try:
            # The error that ended it is the one to show.
            with contextlib.suppress(InteropError) if ending is Ending.FAILED else contextlib.nullcontext():
                if readback and readback.is_current and not encoder.has_stopped:
                    self._encode_pending(readback, encoder)
                self._written = encoder.finish(ending)
        finally:
            encoder.abandon()
            if readback:
                readback.close()
        # Only now, since a filter can turn a warning into an exception.
        if self._written and self._written != self._path:
            self._notify(f"The recording ended early, so its frames are in {self._written}.", error)
        if earlier := encoder.output.earlier:
            self._notify(f"Frames that {self._path.name} held before are kept in {earlier}.", error)
        if ending is Ending.FAILED:
            return
        if readback and readback.is_pending:
            warnings.warn("The GL context ended before the recorder: the last frame is lost.", stacklevel=4)
        if encoder.frame_count and self._is_all_black:
            warnings.warn(
                f"Every frame of {self._path.name} is black. "
                "Write the framebuffer that you draw in, after drawing and before swapping buffers.",
                stacklevel=4,
            )

    def _notify(self, text: str, error: BaseException | None) -> None:
        if self._warn:
            self._warn(text)
        elif isinstance(error, Exception):
            error.add_note(text)
        else:
            warnings.warn(text, stacklevel=5)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.finish(Ending.by(error), error)


class Recorder(Recording):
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
        size, file = checked.size(size), checked.path("path", path)
        if not isinstance(fps, SupportsFloat):
            raise checked.wrong_type("fps", "a number", fps)
        settings = VideoSettings(
            size,
            float(fps),
            checked.integer("crf", crf),
            checked.text("encoder", encoder),
            None if encoder_preset is None else checked.text("encoder_preset", encoder_preset),
            format_of(file),
        )
        super().__init__(file, settings, comment, overlap=overlap)
