"""Decoding a file whose text encoding is not known."""

from pathlib import Path

from interop.errors import UsageError
from interop.system import hardware

# Unicode, and the code pages in which Windows saves text. A table has too few words to tell rarer ones apart.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1256", "cp932", "gb18030", "cp949", "big5"),
)


class NotTextError(UsageError):
    pass


def decode(path: Path, data: bytes) -> str:
    """Return the text of the file at `path`, with its line ends as they are."""
    import chardet

    hardware.require_memory(f"Reading {path}", 3 * len(data))
    guess = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, compat_names=False)
    try:
        return data.decode(guess["encoding"] or "utf-8")
    except UnicodeDecodeError:
        raise NotTextError(f"{path} is binary, or text in an unknown encoding. Save it as UTF-8.") from None
