"""Reading and writing versioned JSON files."""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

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
    try:
        text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    for start, end in without:
        text = _emptied(text, start, end)
    try:
        document: Any = msgspec.json.decode(text, type=kind)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise _refusal(path, text, name, error) from None
    if document.format != name or document.version > _VERSION:
        raise _refusal(path, text, name, None)
    return document


def _emptied(text: bytes, start: bytes, end: bytes) -> bytes:
    kept, place = [], 0
    while (found := text.find(start, place)) >= 0 and (stop := text.find(end, found + len(start))) >= 0:
        kept.append(text[place : found + len(start)])
        place = stop
    return b"".join([*kept, text[place:]])


def _refusal(path: Path, text: bytes, name: str, problem: Exception | None) -> UsageError:
    what = name.replace("-", " ")
    try:
        head = msgspec.json.decode(text, type=_Head)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        return UsageError(f"{path} is not an {what} file, or is cut short or damaged ({error}).")
    if head.format != name:
        other = f": it is an {head.format}".replace("-", " ") * str(head.format).startswith("interop-")
        return UsageError(f"{path} is not an {what} file{other}.")
    if isinstance(head.version, int) and head.version > _VERSION:
        return UsageError(
            f"{path} has format version {head.version}, and this interop reads up to {_VERSION}. Upgrade interop."
        )
    return UsageError(f"{path} is a damaged {what} file: {problem}.")


def encoded(document: object) -> bytes:
    """Indented, so that a change to a committed file can be read, but with each list of numbers on one line."""
    text = msgspec.json.format(msgspec.json.encode(document), indent=1)
    return _NUMBERS.sub(lambda numbers: b"".join(numbers[0].split()), text) + b"\n"


def write(path: Path, document: object, durable: bool = True) -> None:
    with files.replacing(path, durable) as temporary:
        temporary.write_bytes(encoded(document))
