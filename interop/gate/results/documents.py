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
_MAX_BYTES = 2**29  # a run of over 50 million frames
_TOO_LARGE = f"larger than {_MAX_BYTES // 2**20} MiB, the limit for a stored file"
_MEMORY_PER_BYTE = 6  # a frame's time takes about 8 bytes as text, and 32 more in a list
_VERSION = 1
_NUMBERS = re.compile(rb"\[\n[-+.\deE,\s]*\]")  # a line break cannot be inside a JSON string


class _Header(msgspec.Struct):
    format: object = None
    version: object = None


def read(path: Path, kind: type[Document], name: str) -> Document:
    """Read a file of the format `name`, such as interop-run, or raise a UsageError that says why not."""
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
            content = file.read(size_bytes or _MAX_BYTES + 1)  # a pipe has no size
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if not size_bytes:
        _require_room(path, len(content))
    return content


def _require_room(path: Path, size_bytes: int) -> None:
    if size_bytes > _MAX_BYTES:
        raise UsageError(f"{path} is {_TOO_LARGE}.")
    hardware.require_memory(f"Reading {path}", _MEMORY_PER_BYTE * size_bytes)


def _refusal(path: Path, text: bytes, name: str, problem: Exception | None) -> UsageError:
    what = name.replace("-", " ")
    try:
        header = msgspec.json.decode(text, type=_Header)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        return UsageError(f"{path} is not an {what} file, or is cut short or damaged ({error}).")
    if header.format != name:
        if isinstance(header.format, str) and re.fullmatch(r"interop-[a-z]+", header.format):
            return UsageError(f"{path} is not an {what} file: it is an {header.format.replace('-', ' ')}.")
        return UsageError(f"{path} is not an {what} file.")
    if isinstance(header.version, int) and header.version > _VERSION:
        return UsageError(
            f"{path} has format version {header.version}, and this interop reads up to {_VERSION}. Upgrade interop."
        )
    return UsageError(f"{path} is a damaged {what} file: {problem}.")


def encoded(document: object) -> bytes:
    """Return JSON that is indented for readable diffs, but has each list of numbers on one line."""
    text = msgspec.json.format(msgspec.json.encode(document), indent=1)
    return _NUMBERS.sub(lambda numbers: b"".join(numbers[0].split()), text) + b"\n"


def write(path: Path, document: object, durable: bool = True) -> None:
    content = encoded(document)
    if len(content) > _MAX_BYTES:
        raise UsageError(f"{path} would be {_TOO_LARGE}.")
    with files.replacing(path, durable) as temporary:
        temporary.write_bytes(content)
