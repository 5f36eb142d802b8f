"""Runs with some fields left out, which the decoder then passes over without making their values."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Struct

from interop.gate.results.run import Environment, Measurement, Picture, Run, Sample


def _like(record: type[Struct], without: tuple[str, ...] = (), **types: Any) -> Any:
    """Made from the record's own fields, so that one which is added there is read here too."""
    fields = [
        (
            each.name,
            types.get(each.name, each.type),
            msgspec.field(default=each.default, default_factory=each.default_factory),  # type: ignore[call-overload]
        )
        for each in msgspec.structs.fields(record)
        if each.name not in without
    ]
    return msgspec.defstruct(record.__name__, fields, kw_only=True, gc=False)


def _list_of(record: Any) -> Any:
    return list[record]


_SAMPLE = _like(Sample, ("frame_ms", "slowest_ms", "stage_ms"))
WITHOUT_BULK: type[Struct] = _like(
    Run,
    environment=_like(Environment, ("cl_extensions", "gl_extensions")),
    scenes=_list_of(
        _like(
            Measurement,
            ("picture_png", "sweep", "parts", "environment"),
            samples=_list_of(_SAMPLE),
            pictures=_list_of(_like(Picture, ("webp",))),
        )
    ),
)
WITHOUT_PICTURES: type[Struct] = _like(Run, scenes=_list_of(_like(Measurement, ("picture_png", "pictures"))))
