"""Feeding frames from host memory to ffmpeg, in a thread."""

import contextlib
import queue
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from interop.errors import MachineError
from interop.system import children
from interop.video import ffmpeg
from interop.video.outputs import Ending, PictureSequence, VideoFile
from interop.video.settings import Layout, VideoSettings

if sys.platform == "linux":
    import fcntl

# x264 takes frames in bursts. Either queue holds about as many bytes.
QUEUE_FRAMES: dict[Layout, int] = {"nv12": 12, "rgb0": 4}
# Through the usual 64 KiB, each frame waits dozens of times for a core that x264 is using.
_PIPE_BYTES = 2**20


class Encoder:
    def __init__(
        self, output: VideoFile | PictureSequence, settings: VideoSettings, layout: Layout, comment: str
    ) -> None:
        self.output = output
        self.frame_count = 0
        self.has_stopped = self._is_pipe_broken = False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        command = [
            *ffmpeg.command(),
            *settings.input_arguments(layout),
            *("-i", "-"),
            *settings.encoding_arguments(layout),
            *("-metadata", f"comment={comment}"),
            *output.ffmpeg_arguments,
        ]
        try:
            # If this process is killed, ffmpeg sees its input close and completes the partial file.
            self._process = children.start(
                command,
                on_parent_death=None,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
            )
        except OSError as error:
            output.remove_partial()
            raise MachineError(f"Cannot run {command[0]}: {error.strerror}.") from None
        if sys.platform == "linux":
            assert self._process.stdin
            with contextlib.suppress(PermissionError):  # the user's pipes have used up their allowance
                fcntl.fcntl(self._process.stdin, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._frames: queue.SimpleQueue[memoryview | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(QUEUE_FRAMES[layout])
        self._feeder = threading.Thread(target=self._feed, name="interop-encoder", daemon=True)
        self._feeder.start()

    def _feed(self) -> None:
        pipe = self._process.stdin
        assert pipe
        while (frame := self._frames.get()) is not None:
            try:
                pipe.write(frame)
            except OSError:
                self._is_pipe_broken = True
            self._room.release()
        with contextlib.suppress(OSError):
            pipe.close()

    def wait_for_room(self) -> None:
        """Wait until only the last QUEUE_FRAMES - 1 frames may still be in use."""
        if not self._room.acquire(timeout=ffmpeg.STALL_SECONDS):
            raise self._error(self._stop(0))
        if self._is_pipe_broken:
            raise self._error(self._stop(ffmpeg.STALL_SECONDS))

    def submit(self, frame: memoryview) -> None:
        self._frames.put(frame)
        self.frame_count += 1

    def finish(self, ending: Ending) -> Path | None:
        """Return where the frames are now, or None if there were none or the encoder has already failed."""
        if self.has_stopped or not self.frame_count:
            self.abandon()
            return None
        ended = self._stop(ffmpeg.STALL_SECONDS)
        if ended.status != 0 or self._is_pipe_broken:
            raise self._error(ended)
        return self.output.finish(ending, self.frame_count)

    def abandon(self) -> None:
        """Leave the frames so far in the partial file, and the name that was asked for untouched."""
        if not self.has_stopped:
            self._stop(ffmpeg.STALL_SECONDS)
            if not self.frame_count:
                self.output.remove_partial()

    def _stop(self, limit_seconds: float) -> children.Ended:
        self.has_stopped = True
        self._frames.put(None)
        try:
            status: int | None = self._process.wait(limit_seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            children.stop(self._process)
            self._feeder.join()  # its frames may be GL's memory, which is about to be freed
        with self._log:
            return children.Ended(status, "", children.text_of(self._log))

    def _error(self, ended: children.Ended) -> MachineError:
        message = f"Encoding {self.output.path.name} failed: {ffmpeg.reason(ended)}."
        partial = self.output.partial
        if partial and partial.exists() and partial.stat().st_size:
            return MachineError(f"{message}\nWhat was encoded is in {partial}.")
        self.output.remove_partial()
        return MachineError(message)
