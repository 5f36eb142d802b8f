"""Checking the types of what a program passes to the library."""

import numbers
import os
from pathlib import Path

from interop.errors import UsageError


def wrong_type(name: str, wanted: str, value: object) -> UsageError:
    text = repr(value)
    return UsageError(f"{name} must be {wanted}, not {text if len(text) <= 40 else type(value).__name__}.")


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, "a string", value)
    return value


def path(name: str, value: object) -> Path:
    given = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(given, str) or not given or "\0" in given:
        raise wrong_type(name, "a string or a path that names a file", value)
    return Path(given)


def integer(name: str, value: object) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise wrong_type(name, "a whole number", value)
    return int(value)


def size(value: object) -> tuple[int, int]:
    try:
        width, height = value  # type: ignore[misc]
        return integer("size", width), integer("size", height)  # type: ignore[has-type]
    except (TypeError, ValueError):
        raise wrong_type("size", "a width and a height in whole pixels", value) from None
