"""A scene's parameters: declared once as a dataclass, and read from text."""

from __future__ import annotations

import dataclasses
import math
import numbers
import os
import types
import typing
from pathlib import Path
from typing import Any, Literal, TypeVar

from interop.errors import UsageError
from interop.system import checked, files

Value = TypeVar("Value")
_MAX_DIGITS = 99  # of a whole number that is read exactly
_TRUTH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def parameter(
    default: Value,
    help: str = "",
    *,
    minimum: float | None = None,
    maximum: float | None = None,
    live: bool = False,
) -> Value:
    """Return a dataclass field with a description and limits.

    A `live` one changes in `self.parameters` while the scene goes on. A change to any other builds the scene again.
    """
    metadata = {"help": help, "minimum": minimum, "maximum": maximum, "live": live}
    return dataclasses.field(default=default, metadata=metadata)


def live_names(parameters: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(parameters) if field.metadata.get("live")]


def types_of(declared: type) -> dict[str, Any]:
    """Return each parameter's type, without its `| None`."""
    hints = typing.get_type_hints(declared)

    def without_none(hint: Any) -> Any:
        if typing.get_origin(hint) in (types.UnionType, typing.Union):
            return next(option for option in typing.get_args(hint) if option is not type(None))
        return hint

    return {field.name: without_none(hints[field.name]) for field in dataclasses.fields(declared)}


def parse(scene: str, declared: type, name: str, text: str | None) -> Any:
    """Return one parameter's value, or with no text its default."""
    fields = {field.name: field for field in dataclasses.fields(declared)}
    if name not in fields:
        has = f"Its parameters are {', '.join(fields)}" if fields else "It has none"
        raise UsageError(f"{scene} has no parameter {name!r}. {has}.")
    field = fields[name]
    if text is not None:
        limits = field.metadata.get("minimum"), field.metadata.get("maximum")
        return value_of(name, text, types_of(declared)[name], *limits)
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    if field.default is dataclasses.MISSING:
        raise UsageError(f"{scene} needs a value for {name}: add :{name}=VALUE to its name.")
    return field.default


def text_of(name: str, value: object, kind: Any) -> str:
    """Return a program's value as the command would be given it."""
    if kind is Path and not isinstance(value, str):
        return str(checked.path(name, value))
    is_single = isinstance(value, str | os.PathLike | numbers.Number) or getattr(value, "ndim", None) == 0
    if kind and not is_single:
        raise checked.wrong_type(name, "a string" if kind is str else "a single value", value)
    return str(value)


def value_of(
    name: str, text: str, kind: Any, minimum: float | None = None, maximum: float | None = None
) -> Any:
    if kind in (str, Path):
        return files.expanded(text) if kind is Path else text
    if kind is bool or typing.get_origin(kind) is Literal:
        choices = _TRUTH if kind is bool else {str(word).lower(): word for word in typing.get_args(kind)}
        if text.strip().lower() not in choices:
            listed = "true or false" if kind is bool else f"one of {', '.join(choices)}"
            raise UsageError(f"{name} must be {listed}, not {text!r}.")
        return choices[text.strip().lower()]
    if kind not in (int, float):
        raise UsageError(
            f"{name} cannot be set from text. Declare it as an int, float, bool, str, Path or Literal."
        )
    try:
        is_whole = kind is int and text.strip().isdecimal() and len(text) < _MAX_DIGITS
        value: float = int(text) if is_whole else float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value) or (kind is int and value != int(value)):
        raise UsageError(f"{name} must be a {'whole' if kind is int else 'finite'} number, not {text!r}.")
    if minimum is not None and value < minimum:
        raise UsageError(f"{name} must be at least {minimum:,}, not {text}.")
    if maximum is not None and value > maximum:
        raise UsageError(f"{name} must be at most {maximum:,}, not {text}.")
    return kind(value)


def as_dict(parameters: Any) -> dict[str, Any]:
    """Return the values by name. Unlike `dataclasses.asdict`, this copies none."""
    return {field.name: getattr(parameters, field.name) for field in dataclasses.fields(parameters)}


def as_json(parameters: Any) -> dict[str, object]:
    """Return those that are set. Of a file only the name is given, since this goes into videos that people share."""
    return {
        name: value if isinstance(value, int | float | str) else getattr(value, "name", None) or str(value)
        for name, value in as_dict(parameters).items()
        if value is not None
    }
