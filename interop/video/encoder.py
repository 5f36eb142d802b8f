"""From frames in host memory to a finished video.

ffmpeg writes a file such as NAME.partial.mp4, which plays however the run ends. Finishing makes from it a plain MP4
with the index first, or a WebM or a GIF, and only that takes the name asked for. Numbered pictures appear one by one.
If they would replace earlier ones, they wait in the folder NAME.partial until all are made. Earlier frames that
the new ones do not stand in for are moved to NAME.earlier.mp4, or to the folder NAME.earlier.
"""

from __future__ import annotations

import contextlib
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from interop.errors import MachineError
from interop.system import children, files
from interop.video import ffmpeg
from interop.video.ending import Ending, claim_partial
from interop.video.settings import Layout, VideoSettings

if sys.platform == "linux":
    import fcntl

# x264 takes frames in bursts. Either queue holds about as many bytes.
QUEUE_FRAMES: dict[Layout, int] = {"nv12": 12, "rgb0": 4}
_PIPE_BYTES = (
    2**20
)  # through the usual 64 KiB, each frame waits dozens of times for a core that x264 is using
_STALL_SECONDS = 600  # a slow preset at 8K takes minutes to empty its look-ahead
# delay_moov keeps the edit list, without which B-frames make the video start late.
_FRAGMENTED = "-movflags +frag_keyframe+empty_moov+delay_moov -frag_duration 500000 -flush_packets 1 -f mp4"
# By format: the partial file's suffix, and the arguments that write it.
_PARTIAL = {
    "mp4": (".partial.mp4", _FRAGMENTED),
    "webm": (".partial.webm", "-cluster_time_limit 500 -flush_packets 1 -f webm"),
    "gif": (".partial.mkv", "-cluster_time_limit 500 -flush_packets 1 -f matroska"),
}


class Encoder:
    def __init__(
        self,
        path: Path,
        settings: VideoSettings,
        layout: Layout,
        comment: str,
        first_number: int = 1,
        is_resumed: bool = False,
    ) -> None:
        program = ffmpeg.command()
        self._path, self._format = path, settings.format
        self._first_number, self._is_resumed = first_number, is_resumed
        self._partial: Path | None = None
        self.set_aside: Path | None = None  # where an earlier recording's frames were moved to
        if settings.format == "png":
            if self._pictures_from(first_number):
                self._partial = self._claim_folder("partial")
            pattern = (self._partial or path.parent) / path.name.replace(files.FRAME, "\0")
            target = str(pattern).replace("%", "%%").replace("\0", "%05d")
            container = f"-start_number {first_number} -atomic_writing 1 -f image2"
        else:
            suffix, container = _PARTIAL[settings.format]
            self._partial = files.claim(path.with_suffix(suffix))
            target = str(self._partial)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        arguments = [
            *settings.input_arguments(layout),
            *("-i", "-"),
            *settings.encoding_arguments(layout),
            *("-metadata", f"comment={comment}"),
            *container.split(),
            f"file:{target}",
        ]
        try:
            # If this process is killed, ffmpeg sees its input close and completes the partial file.
            self._process = children.start(
                [*program, *arguments],
                on_parent_death=None,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
            )
        except OSError as error:
            self._remove_partial()
            raise MachineError(f"Cannot run {program[0]}: {error.strerror}.") from None
        if sys.platform == "linux":
            assert self._process.stdin
            with contextlib.suppress(PermissionError):  # the user's pipes have used up their allowance
                fcntl.fcntl(self._process.stdin, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self.frames = 0
        self._broken = self.has_ended = False
        self._filled: queue.SimpleQueue[memoryview | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(QUEUE_FRAMES[layout])
        self._feeder = threading.Thread(target=self._feed, name="interop-encoder", daemon=True)
        self._feeder.start()

    def _pictures_from(self, number: int) -> list[Path]:
        folder = self._path.parent
        return [file for file in folder.iterdir() if (files.number_of(file.name, self._path) or 0) >= number]

    def _claim_folder(self, suffix: str) -> Path:
        name = self._path.stem.replace(files.FRAME, "").strip("_-. ") or "frames"
        return files.claim(self._path.with_name(f"{name}.{suffix}"), folder=True)

    def _feed(self) -> None:
        pipe = self._process.stdin
        assert pipe
        while (frame := self._filled.get()) is not None:
            try:
                pipe.write(frame)
            except OSError:
                self._broken = True
            self._room.release()
        with contextlib.suppress(OSError):
            pipe.close()

    def wait_for_room(self) -> None:
        """Afterwards, only the last QUEUE_FRAMES - 1 frames may still be in use."""
        if not self._room.acquire(timeout=_STALL_SECONDS):
            raise self._failure(self._end(0))
        if self._broken:
            raise self._failure(self._end(_STALL_SECONDS))

    def submit(self, frame: memoryview) -> None:
        self._filled.put(frame)
        self.frames += 1

    def finish(self, ending: Ending) -> Path | None:
        """Return where the frames are now. There is no such place if there were none, or the encoder has failed."""
        if self.has_ended:
            return None
        ended = self._end(_STALL_SECONDS)
        if not self.frames:
            self._remove_partial()
            return None
        if ended.status != 0 or self._broken:
            raise self._failure(ended)
        if not self._partial:
            return self._path
        if self._format == "png":
            return self._finish_pictures(self._partial, ending)
        return self._finish_video(self._partial, ending)

    def _finish_pictures(self, folder: Path, ending: Ending) -> Path:
        if ending is not Ending.COMPLETE:
            return folder / self._path.name
        try:
            if surplus := self._pictures_from(self._first_number + self.frames):
                self.set_aside = self._claim_folder("earlier")
                for picture in surplus:
                    picture.replace(self.set_aside / picture.name)
            for picture in list(folder.iterdir()):
                picture.replace(self._path.with_name(picture.name))
        except OSError as error:
            raise MachineError(
                f"Cannot finish {self._path}: {error.strerror}.\nThe other pictures are in {folder}."
            ) from None
        self._remove_partial()
        return self._path

    def _finish_video(self, partial: Path, ending: Ending) -> Path:
        if ending.may_take(self._path):
            target = self._path
        elif self._format == "gif":
            target = claim_partial(self._path)
        else:
            target = partial
        # Ctrl-C can come while ffmpeg is being started, too early to stop it. With its folder gone, it
        # cannot go on to write a hidden copy.
        with (
            files.replacing(target) as finished,
            tempfile.TemporaryDirectory(
                prefix=".", dir=finished.parent, ignore_cleanup_errors=True
            ) as folder,
        ):
            plain = Path(folder, f"plain.{self._format}")
            for arguments in self._finishing(plain):
                if failure := ffmpeg.run(["-i", f"file:{partial}", *arguments], _STALL_SECONDS):
                    raise MachineError(
                        f"Cannot finish {self._path}: {failure}.\nThe whole video is in {partial}."
                    )
            plain.replace(finished)
            # That file may be this run's first part, unless it is empty and only holds the name.
            if self._is_resumed and target == self._path and target.exists() and target.stat().st_size:
                self.set_aside = files.claim(target.with_suffix(f".earlier{target.suffix}"))
                target.replace(self.set_aside)
        if target != partial:
            self._remove_partial()
        return target

    def _finishing(self, plain: Path) -> list[list[str]]:
        """ffmpeg's passes over the partial file."""
        if self._format == "gif":
            palette = f"file:{plain.with_name('palette')}"
            dithering = (
                "paletteuse=dither=bayer:bayer_scale=4"  # a fixed pattern neither shimmers nor costs bytes
            )
            return [
                ["-vf", "palettegen=reserve_transparent=0", "-f", "image2pipe", "-c:v", "png", palette],
                ["-f", "png_pipe", "-i", palette, "-lavfi", dithering, f"file:{plain}"],
            ]
        index_first = ["-movflags", "+faststart"] if self._format == "mp4" else []
        return [["-c", "copy", *index_first, f"file:{plain}"]]

    def _remove_partial(self) -> None:
        if self._partial and self._format == "png":
            shutil.rmtree(self._partial, ignore_errors=True)
        elif self._partial:
            self._partial.unlink(missing_ok=True)

    def abandon(self) -> None:
        """Leave what there is in the partial file, and the name asked for as it was."""
        if not self.has_ended:
            self._end(_STALL_SECONDS)
            if not self.frames:
                self._remove_partial()

    def _end(self, limit_seconds: float) -> children.Ended:
        self.has_ended = True
        self._filled.put(None)
        try:
            status: int | None = self._process.wait(limit_seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            children.stop(self._process)
            self._feeder.join()  # its frames may be GL's memory, which is about to be freed
        with self._log:
            return children.Ended(status, "", children.text_of(self._log))

    def _failure(self, ended: children.Ended) -> MachineError:
        message = f"Encoding {self._path.name} failed: {ffmpeg.reason(ended)}."
        if self._partial and self._partial.exists() and self._partial.stat().st_size:
            return MachineError(f"{message}\nWhat was encoded is in {self._partial}.")
        self._remove_partial()
        return MachineError(message)
