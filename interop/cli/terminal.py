"""Results go to standard output; notes, warnings and progress to standard error."""

from __future__ import annotations

import contextlib
import json
import math
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping

INTERRUPTED = 130  # the exit code, as a shell gives it for Ctrl-C
_LOG_EVERY_SECONDS = 5
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _without_controls(text: str) -> str:
    # Labels, file names and drivers' logs pass through here, and a terminal must not obey them.
    return _CONTROL.sub(" ", text.replace("\r\n", "\n"))


def say(text: str) -> None:
    # A closed terminal or pipe must not stop a video from being finished.
    with contextlib.suppress(OSError):
        print(_without_controls(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"warning: {text}")


def show(text: str) -> None:
    # A reader that has had enough, such as `head`, changes neither the work nor the exit code.
    with contextlib.suppress(BrokenPipeError):
        print(_without_controls(text), flush=True)


def reserved_for_json(json: bool) -> contextlib.AbstractContextManager[object]:
    """Send what a user's scene prints to standard error, if standard output is to hold JSON."""
    return contextlib.redirect_stdout(sys.stderr if json else sys.stdout)


def print_json(facts: Mapping[str, object]) -> None:
    def plain(value: object) -> object:
        if isinstance(value, Mapping):
            return {key: plain(item) for key, item in value.items()}
        if hasattr(value, "tolist"):  # NumPy's numbers and arrays
            value = value.tolist()
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    show(json.dumps(plain(facts), indent=2, default=str))


class Terminal:
    """The messages of a command that takes --quiet, which silences only its notes and its progress."""

    tell, warn = staticmethod(say), staticmethod(warn)

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet

    def note(self, text: str) -> None:
        if not self._quiet:
            say(text)

    def error(self, text: str) -> None:
        say(f"error: {text}")

    @contextlib.contextmanager
    def progress(self, total: int) -> Iterator[Callable[[], None]]:
        """Yield the function to call after each frame. A terminal gets a bar, and a log file occasional lines."""
        if self._quiet or not sys.stderr.isatty():
            yield self._progress_lines(total)
            return
        from rich import progress
        from rich.console import Console

        columns = (
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            "frames,",
            progress.TimeRemainingColumn(),
            "left",
        )
        bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4)
        task = bar.add_task("", total=total)
        bar.start()
        try:
            yield lambda: bar.advance(task)
        finally:
            with contextlib.suppress(OSError):
                bar.stop()

    def _progress_lines(self, total: int) -> Callable[[], None]:
        done = 0
        started = noted_at = time.monotonic()

        def advance() -> None:
            nonlocal done, noted_at
            done += 1
            if (now := time.monotonic()) - noted_at >= _LOG_EVERY_SECONDS:
                noted_at = now
                self.note(f"{done}/{total} frames, {(now - started) * (total - done) / done:.0f} s left")

        return advance
