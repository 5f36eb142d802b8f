"""Where a recording's frames go, so that no earlier recording is lost however this one ends."""

from __future__ import annotations

import enum
import shutil
import signal
import tempfile
import traceback
from pathlib import Path

from interop.errors import MachineError
from interop.system import files
from interop.video import ffmpeg
from interop.video.settings import Format

# delay_moov keeps the edit list, without which B-frames make the video start late.
_FRAGMENTED = "-movflags +frag_keyframe+empty_moov+delay_moov -frag_duration 500000 -flush_packets 1 -f mp4"
# By format: the partial file's suffix, and the arguments that write it.
_PARTIAL = {
    "mp4": (".partial.mp4", _FRAGMENTED),
    "webm": (".partial.webm", "-cluster_time_limit 500 -flush_packets 1 -f webm"),
    "gif": (".partial.mkv", "-cluster_time_limit 500 -flush_packets 1 -f matroska"),
}
_DITHERING = "paletteuse=dither=bayer:bayer_scale=4"  # a fixed pattern neither shimmers nor costs bytes


class Ending(enum.Enum):
    """How a recording ended, which decides the name that it gets."""

    COMPLETE = enum.auto()  # it takes the name that was asked for, and replaces an earlier file
    INTERRUPTED = enum.auto()  # it takes that name only if it is free
    FAILED = enum.auto()  # it never takes that name

    @classmethod
    def by(cls, error: BaseException | None) -> Ending:
        if isinstance(error, Exception) or (isinstance(error, SystemExit) and error.code):
            return cls.FAILED
        # Many programs end normally with sys.exit().
        if error is None or (isinstance(error, SystemExit) and not _came_from_signal_handler(error)):
            return cls.COMPLETE
        return cls.INTERRUPTED

    def may_take(self, path: Path) -> bool:
        return self is Ending.COMPLETE or (self is Ending.INTERRUPTED and not path.exists())


def _came_from_signal_handler(error: BaseException) -> bool:
    handlers = [getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()]
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


def claim_partial(path: Path) -> Path:
    """Create NAME.partial.SUFFIX, with a number in it if that is taken."""
    return files.claim(path.with_suffix(f".partial{path.suffix.lower()}"))


class VideoFile:
    """ffmpeg writes NAME.partial.mp4, which plays however the run ends. `finish` makes the final file from it.

    A resumed run's first part may have the same name, and so is moved to NAME.earlier.mp4.
    """

    def __init__(self, path: Path, format: Format, is_resumed: bool) -> None:
        self.path, self._format, self._is_resumed = path, format, is_resumed
        suffix, container = _PARTIAL[format]
        self.partial = files.claim(path.with_suffix(suffix))
        self.earlier: Path | None = None  # where an earlier recording was moved to
        self.ffmpeg_arguments = [*container.split(), f"file:{self.partial}"]

    def finish(self, ending: Ending, frame_count: int) -> Path:
        """Return where the video is now."""
        if ending.may_take(self.path):
            target = self.path
        else:
            target = claim_partial(self.path) if self._format == "gif" else self.partial
        # Ctrl-C can come while ffmpeg is being started, too early to stop it. With its folder gone, it
        # cannot go on to write a hidden copy.
        with (
            files.replacing(target) as finished,
            tempfile.TemporaryDirectory(prefix=".", dir=target.parent, ignore_cleanup_errors=True) as folder,
        ):
            self._convert(Path(folder)).replace(finished)
            # An empty file only holds the name.
            if self._is_resumed and target == self.path and target.exists() and target.stat().st_size:
                self.earlier = files.claim(target.with_suffix(f".earlier{target.suffix}"))
                target.replace(self.earlier)
        if target != self.partial:
            self.remove_partial()
        return target

    def _convert(self, folder: Path) -> Path:
        """Make a GIF, a WebM, or an unfragmented MP4 with its index first, and return its path."""
        result, palette = folder / f"video.{self._format}", f"file:{folder / 'palette'}"
        if self._format == "gif":
            passes = [
                ["-vf", "palettegen=reserve_transparent=0", "-f", "image2pipe", "-c:v", "png", palette],
                ["-f", "png_pipe", "-i", palette, "-lavfi", _DITHERING, f"file:{result}"],
            ]
        else:
            index_first = ["-movflags", "+faststart"] if self._format == "mp4" else []
            passes = [["-c", "copy", *index_first, f"file:{result}"]]
        for arguments in passes:
            if failure := ffmpeg.run(["-i", f"file:{self.partial}", *arguments], ffmpeg.STALL_SECONDS):
                raise MachineError(
                    f"Cannot finish {self.path}: {failure.reason}.\nThe whole video is in {self.partial}."
                )
        return result

    def remove_partial(self) -> None:
        self.partial.unlink(missing_ok=True)


class PictureSequence:
    """Numbered pictures, which appear one by one.

    If they would replace earlier ones, they wait in the folder NAME.partial until all are made. Earlier ones
    with higher numbers are then moved to the folder NAME.earlier.
    """

    def __init__(self, path: Path, first_number: int) -> None:
        self.path, self._first_number = path, first_number
        self.partial = self._claim_folder("partial") if self._pictures_from(first_number) else None
        self.earlier: Path | None = None
        pattern = (self.partial or path.parent) / path.name.replace(files.FRAME, "\0")
        target = str(pattern).replace("%", "%%").replace("\0", "%05d")
        container = f"-start_number {first_number} -atomic_writing 1 -f image2"
        self.ffmpeg_arguments = [*container.split(), f"file:{target}"]

    def _pictures_from(self, number: int) -> list[Path]:
        folder = self.path.parent
        return [file for file in folder.iterdir() if (files.number_of(file.name, self.path) or 0) >= number]

    def _claim_folder(self, suffix: str) -> Path:
        name = self.path.stem.replace(files.FRAME, "").strip("_-. ") or "frames"
        return files.claim(self.path.with_name(f"{name}.{suffix}"), folder=True)

    def finish(self, ending: Ending, frame_count: int) -> Path:
        """Return the pattern of the pictures' paths."""
        if not self.partial:
            return self.path
        if ending is not Ending.COMPLETE:
            return self.partial / self.path.name
        try:
            if surplus := self._pictures_from(self._first_number + frame_count):
                self.earlier = self._claim_folder("earlier")
                for picture in surplus:
                    picture.replace(self.earlier / picture.name)
            for picture in list(self.partial.iterdir()):
                picture.replace(self.path.with_name(picture.name))
        except OSError as error:
            raise MachineError(
                f"Cannot finish {self.path}: {error.strerror}.\nThe other pictures are in {self.partial}."
            ) from None
        self.remove_partial()
        return self.path

    def remove_partial(self) -> None:
        if self.partial:
            shutil.rmtree(self.partial, ignore_errors=True)
