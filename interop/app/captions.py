"""A caption's text."""

import re

from interop.errors import UsageError
from interop.render import font

_FIELD = re.compile(r"\{(time|frame)\}")
_MOST_CHARACTERS, _MOST_LINES = 300, 4


def check(caption: str) -> None:
    if len(caption) > _MOST_CHARACTERS or caption.count("\n") >= _MOST_LINES:
        raise UsageError(
            f"A caption has at most {_MOST_CHARACTERS} characters, on {_MOST_LINES} lines. Shorten it."
        )
    if lacking := font.lacking(caption):
        raise UsageError(
            f"The font cannot draw {lacking[:10]!r} in the caption. It has Latin, Greek and Cyrillic."
        )


def filled(caption: str, time: str, frame: int) -> str:
    return _FIELD.sub(lambda field: time if field[1] == "time" else str(frame), caption)
