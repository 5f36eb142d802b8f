"""The font of captions, labels and the overlay."""

import functools
import importlib.resources
import io

_PACKAGE, _FILE = "font_source_sans_pro", "files/SourceSansPro-Semibold.ttf"
_NO_CHARACTER = "\uffff"


@functools.cache
def data() -> bytes:
    return (importlib.resources.files(_PACKAGE) / _FILE).read_bytes()


def lacking(text: str) -> str:
    """The characters of the text that it cannot draw."""
    from PIL import ImageFont

    font = ImageFont.truetype(io.BytesIO(data()), 16, layout_engine=ImageFont.Layout.BASIC)
    missing = bytes(font.getmask(_NO_CHARACTER))
    characters = dict.fromkeys(text.replace("\n", ""))
    return "".join(
        each for each in characters if not each.isprintable() or bytes(font.getmask(each)) == missing
    )
