"""The text on a picture: its font, and the fields and limits of a caption."""

import functools
import importlib.resources
import io
import itertools
import re

from interop.errors import UsageError

_NOT_A_CHARACTER = "\uffff"
_FIELD = re.compile(r"\{(time|frame)(?::([^{}]*))?\}")
_LIKE_A_FIELD = re.compile(r"\{ *(?:[^\W\d]|:)[^{}]*\}?|\{\}")
_MAX_CHARACTERS, _MAX_LINES = 300, 4


@functools.cache
def font_bytes() -> bytes:
    folder = importlib.resources.files("font_source_sans_pro")
    return (folder / "files/SourceSansPro-Semibold.ttf").read_bytes()


@functools.cache
def _can_draw(character: str) -> bool:
    from PIL import ImageFont

    font = ImageFont.truetype(io.BytesIO(font_bytes()), 16, layout_engine=ImageFont.Layout.BASIC)
    return character.isprintable() and bytes(font.getmask(character)) != bytes(font.getmask(_NOT_A_CHARACTER))


def missing_glyphs(text: str) -> str:
    """Return the first few characters of the text that the font cannot draw."""
    return "".join(itertools.filterfalse(_can_draw, dict.fromkeys(text.replace("\n", ""))))[:10]


def check_caption(caption: str) -> None:
    if len(caption) > _MAX_CHARACTERS or caption.count("\n") >= _MAX_LINES:
        raise UsageError(
            f"A caption has at most {_MAX_CHARACTERS} characters, on {_MAX_LINES} lines. Shorten it."
        )
    if missing := missing_glyphs(caption):
        raise UsageError(
            f"The font cannot draw {missing!r} in the caption. It has Latin, Greek and Cyrillic."
        )
    for field in _FIELD.finditer(caption):
        if not _is_format_for(0.0 if field[1] == "time" else 0, field[2] or ""):
            raise UsageError(
                f"{field[0]} in the caption has no format that suits it. Write it like {{time:.1f}} or {{frame:04}}."
            )


def _is_format_for(number: float, spec: str) -> bool:
    if re.search(r"[1-9]\d\d", spec):  # so wide a number would fill the picture
        return False
    try:
        return format(number, spec).isprintable()
    except ValueError:
        return False


def caption_warnings(caption: str) -> list[str]:
    return [
        f"The caption shows {word} as it is. Only {{time}} and {{frame}} are filled in."
        for word in _LIKE_A_FIELD.findall(caption)
        if not _FIELD.fullmatch(word)
    ]


def fill_caption(caption: str, time: object, frame: int) -> str:
    return _FIELD.sub(lambda field: format(time if field[1] == "time" else frame, field[2] or ""), caption)
