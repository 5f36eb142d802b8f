"""A caption's text."""

import re

from interop.demo.render import font
from interop.errors import UsageError

_FIELD = re.compile(r"\{(time|frame)\}")
_LIKE_A_FIELD = re.compile(r"\{ *[A-Za-z]{3,}[^{}]*\}")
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


def warnings(caption: str | None) -> list[str]:
    unknown = [text for text in _LIKE_A_FIELD.findall(caption or "") if not _FIELD.fullmatch(text)]
    return [
        f"The caption shows {text} as it is. Only {{time}} and {{frame}} are filled in." for text in unknown
    ]


def filled(caption: str, time: str, frame: int) -> str:
    return _FIELD.sub(lambda field: time if field[1] == "time" else str(frame), caption)
