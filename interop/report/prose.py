"""Text on a page."""

import re

from markupsafe import Markup

_FLAG_OR_LONG_WORD = re.compile(r"((?<![\w-])--[a-z][a-z-]{1,20}|\S{24,})")
_AFTER_PUNCTUATION = re.compile(r"(?<=[_/:,=])(?=\w)")


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}."


def breakable(text: str) -> Markup:
    """For a narrow screen: a flag stays whole, and a long name or path may break after its punctuation."""
    pieces: list[str] = []
    for place, piece in enumerate(_FLAG_OR_LONG_WORD.split(text)):
        is_match = place % 2 == 1
        if is_match and re.fullmatch("--[a-z-]{1,21}", piece):
            pieces.append(Markup("<code>{}</code>").format(piece))
        elif is_match:
            pieces.append(Markup("<wbr>").join(_AFTER_PUNCTUATION.split(piece)))
        else:
            pieces.append(piece)
    return Markup().join(pieces)
