"""Reading and writing versioned JSON files."""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import msgspec

from interop import files
from interop.errors import UsageError

Document = TypeVar("Document")
_VERSION = 1
_NUMBERS = re.compile(rb"\[\n[-+.\deE,\s]*\]")  # a line break cannot be inside a JSON string


class _Head(msgspec.Struct):
    format: object = None
    version: object = None


def read(
    path: Path, kind: type[Document], name: str, without: Sequence[tuple[bytes, bytes]] = ()
) -> Document:
    """`name` is the format's: interop-run, say. What stands between each pair of marks in `without` is not read."""
    what = name.replace("-", " ")
    try:
        text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        for start, end in without:
            first, *others = text.split(start)
            text = start.join([first, *(each[max(each.find(end), 0) :] for each in others)])
        head = msgspec.json.decode(text, type=_Head)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise UsageError(f"{path} is not an {what} file, or is cut short or damaged ({error}).") from None
    if head.format != name:
        other = (
            f": it is an {head.format}".replace("-", " ") if str(head.format).startswith("interop-") else ""
        )
        raise UsageError(f"{path} is not an {what} file{other}.")
    if isinstance(head.version, int) and head.version > _VERSION:
        raise UsageError(
            f"{path} has format version {head.version}, and this interop reads up to {_VERSION}. Upgrade interop."
        )
    try:
        return msgspec.json.decode(text, type=kind)
    except (ValueError, msgspec.DecodeError) as error:
        raise UsageError(f"{path} is a damaged {what} file: {error}.") from None


def encoded(document: object) -> bytes:
    """Indented, so that a change to a committed file can be read, but with each list of numbers on one line."""
    text = msgspec.json.format(msgspec.json.encode(document), indent=1)
    return _NUMBERS.sub(lambda numbers: b"".join(numbers[0].split()), text) + b"\n"


def write(path: Path, document: object, durable: bool = True) -> None:
    with files.replacing(path, durable) as temporary:
        temporary.write_bytes(encoded(document))
