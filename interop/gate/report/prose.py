"""Text on a page."""

import re

from markupsafe import Markup

_COMMAND = r"`interop [\w .-]+`"  # other backticks are a user's own
_FLAG = r"(?<![\w-])--[a-z][a-z-]{1,20}"
_SPECIAL = re.compile(rf"({_COMMAND}|{_FLAG}|\S{{24,}})")
_AFTER_PUNCTUATION = re.compile(r"(?<=[_/:,=])(?=\w)")


def sentence(clause: str) -> str:
    return f"{clause[:1].upper()}{clause[1:].rstrip('.')}."


def breakable(text: str) -> Markup:
    """Set commands and flags as code, and let a long name or path break after its punctuation."""
    pieces: list[str] = []
    for place, piece in enumerate(_SPECIAL.split(text)):
        is_match = place % 2 == 1
        if is_match and re.fullmatch(f"{_COMMAND}|{_FLAG}", piece):
            words = [Markup("<code>{}</code>").format(word) for word in piece.strip("`").split()]
            pieces.append(Markup(" ").join(words))
        elif is_match:
            pieces.append(Markup("<wbr>").join(_AFTER_PUNCTUATION.split(piece)))
        else:
            pieces.append(piece)
    return Markup().join(pieces)
