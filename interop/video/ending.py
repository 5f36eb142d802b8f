"""How a recording ended, which decides the name that it gets."""

import enum
import signal
import traceback
from pathlib import Path

from interop.system import files


class Ending(enum.Enum):
    COMPLETE = enum.auto()  # it takes the name that was asked for, and replaces an earlier file
    INTERRUPTED = enum.auto()  # it takes that name only if it is free
    FAILED = enum.auto()  # it never takes that name

    @classmethod
    def by(cls, error: BaseException | None) -> "Ending":
        if isinstance(error, Exception) or (isinstance(error, SystemExit) and error.code):
            return cls.FAILED
        # Many programs end well with sys.exit().
        if error is None or (isinstance(error, SystemExit) and not _came_from_a_signal(error)):
            return cls.COMPLETE
        return cls.INTERRUPTED

    def may_take(self, path: Path) -> bool:
        return self is Ending.COMPLETE or (self is Ending.INTERRUPTED and not path.exists())


def claim_partial(path: Path) -> Path:
    """Create NAME.partial.SUFFIX, with a number in it if that is taken."""
    return files.claim(path.with_suffix(f".partial{path.suffix.lower()}"))


def _came_from_a_signal(error: BaseException) -> bool:
    handlers = [getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()]
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))
