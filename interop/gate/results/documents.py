"""Reading and writing versioned JSON files."""

import codecs
import os
import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from interop.errors import UsageError
from interop.system import files, hardware

Document = TypeVar("Document")
LARGEST_BYTES = 2**29  # a run of over 50 million frames
_MEMORY_PER_BYTE = 6  # a frame's time takes about 8 bytes as text, and 32 more in a list
_VERSION = 1
_NUMBERS = re.compile(rb"\[\n[-+.\deE,\s]*\]")  # a line break cannot be inside a JSON string


class _Head(msgspec.Struct):
    format: object = None
    version: object = None


def read(path: Path, kind: type[Document], name: str) -> Document:
    """`name` is the format's: interop-run, say."""
    text = _content(path).removeprefix(codecs.BOM_UTF8)
    try:
        document: Any = msgspec.json.decode(text, type=kind)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise _refusal(path, text, name, error) from None
    if document.format != name or document.version > _VERSION:
        raise _refusal(path, text, name, None)
    return document


def _content(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            size_bytes = os.fstat(file.fileno()).st_size
            _require_room(path, size_bytes)
            content = file.read(size_bytes or LARGEST_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if not size_bytes:
        _require_room(path, len(content))
    return content


def _require_room(path: Path, size_bytes: int) -> None:
    if size_bytes > LARGEST_BYTES:
        raise UsageError(f"{path} is larger than {LARGEST_BYTES // 2**20} MiB, the most for a stored file.")
    hardware.require_memory(f"Reading {path}", _MEMORY_PER_BYTE * size_bytes)


def _refusal(path: Path, text: bytes, name: str, problem: Exception | None) -> UsageError:
    what = name.replace("-", " ")
    try:
        head = msgspec.json.decode(text, type=_Head)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        return UsageError(f"{path} is not an {what} file, or is cut short or damaged ({error}).")
    if head.format != name:
        if isinstance(head.format, str) and re.fullmatch(r"interop-[a-z]+", head.format):
            return UsageError(f"{path} is not an {what} file: it is an {head.format.replace('-', ' ')}.")
        return UsageError(f"{path} is not an {what} file.")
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
    content = encoded(document)
    if len(content) > LARGEST_BYTES:
        raise UsageError(
            f"{path} would be larger than {LARGEST_BYTES // 2**20} MiB, the most for a stored file."
        )
    with files.replacing(path, durable) as temporary:
        temporary.write_bytes(content)
