"""What a live demo tells its surface, besides the pictures. A browser gets these records as JSON."""

from __future__ import annotations

import collections
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from interop.demo.app.outputs import Console

_MAX_MESSAGES = 3
_MAX_FILES = 50


@dataclass(frozen=True)
class Slider:
    """A slider's scale. A share is a place on it, from 0 to 1. panel.js has the same two conversions."""

    low: float
    high: float
    is_logarithmic: bool = False
    is_whole: bool = False
    digits: int = 3  # significant ones, enough to tell its places apart

    def share_of(self, value: float) -> float:
        if self.is_logarithmic:
            return math.log(max(value, self.low) / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low or 1)

    def value_at(self, share: float) -> float:
        low, high = self.low, self.high
        value = low * (high / low) ** share if self.is_logarithmic else low + (high - low) * share
        return round(value) if self.is_whole else float(f"{value:.{self.digits}g}")

    def text_of(self, value: float) -> str:
        rounded = float(f"{value:.{self.digits}g}")
        return f"{value:,}" if self.is_whole else f"{rounded:,.{max(self.digits, 7)}g}"


@dataclass(frozen=True)
class Control:
    """A slider, a list of choices, or with neither a checkbox."""

    name: str
    label: str
    help: str
    value: Any
    restarts: bool = False  # it starts the scene again, so its slider acts only when it is let go
    slider: Slider | None = None
    choices: Sequence[str] = ()


@dataclass(frozen=True)
class Message:
    number: int  # from 1
    text: str
    is_failure: bool
    stays: bool  # until it is dismissed
    file: str | None  # the name of the saved file that it is about


@dataclass(frozen=True)
class SavedFile:
    path: Path
    stat: os.stat_result  # as it was saved


@dataclass(frozen=True)
class Status:
    """A window shows the title and the error. The rest is for a surface with a panel of its own."""

    title: str = "interop"
    error: str = ""  # in the scene's files. It is shown over the picture
    notice: str = ""  # why there are no new pictures
    has_ended: bool = False
    is_paused: bool = False
    is_recording: bool = False
    controls: Sequence[Control] = ()
    readings: Mapping[str, str] = field(default_factory=dict)
    keys: Mapping[str, str] = field(default_factory=dict)
    messages: Sequence[Message] = ()
    files: Mapping[str, SavedFile] = field(default_factory=dict)  # by name


STARTING = "Starting the scene…"


class Messages:
    """Prints messages, and keeps the latest for viewers who cannot see the terminal."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self.latest = collections.deque[Message](maxlen=_MAX_MESSAGES)
        self.files: Mapping[str, SavedFile] = {}  # replaced whole, so that any thread may read it

    def note(self, text: str, saved: Path | None = None) -> None:
        self._console.note(text)
        self.show(text, saved=saved)

    def say(self, text: str, saved: Path | None = None) -> None:
        self._console.say(text)
        self.show(text, stays=True, saved=saved)

    def warn(self, text: str, saved: Path | None = None) -> None:
        self._console.warn(text)
        self.show(text, is_failure=True, stays=True, saved=saved)

    def show(
        self, text: str, is_failure: bool = False, stays: bool = False, saved: Path | None = None
    ) -> None:
        """Keep a message without printing it."""
        if saved:
            earlier = dict(list(self.files.items())[1 - _MAX_FILES :])
            self.files = earlier | {saved.name: SavedFile(saved.absolute(), saved.stat())}
        number = self.latest[-1].number + 1 if self.latest else 1
        self.latest.append(Message(number, text, is_failure, stays, saved.name if saved else None))
