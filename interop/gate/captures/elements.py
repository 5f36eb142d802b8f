"""The tolerance of each number that a kernel writes, and the elements that are outside it.

replay.py applies the same tolerances with no NumPy.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from interop.gate.captures import layouts, records
from interop.gate.captures.layouts import Bytes
from interop.gate.captures.records import Field, Layout, Output, WrongElement
from interop.gate.captures.replay import UNWRITTEN_SHARE

Changes = Mapping[int, bytes]  # the memories that a launch has changed, by their numbers

# Shares of a number's own size plus the size of its buffer's large numbers.
TOLERANCES = {"e": 1e-2, "f": 1e-4, "d": 1e-9}
APPROXIMATE_TOLERANCE = 4e-3  # OpenCL allows 11 bits with relaxed math, and GPUs filter images with 8
_LARGE_PERCENTILE = 90
_SENTINEL = 1e30  # a number this large, such as FLT_MAX, stands for "none"
_FIXED_POINT = 2**24, 2**56
_APPROXIMATE = re.compile(
    r"\b(?:native|half)_(?:sin|cos|tan|exp|log|powr|r?sqrt|recip|divide)|-cl-(?:fast-relaxed|unsafe)-math|CLK_FILTER_LINEAR"
)
_FLOATING_POINT = re.compile(r"float|double|half|image|FLT_|DBL_|\bM_|\d\.|\.\d|\b\d+[eE][-+]?\d")
_PART_BYTES = 2**22


@dataclass(frozen=True)
class Difference:
    wrong: WrongElement
    is_wrong: NDArray[np.bool_]  # for each element
    largest_error: float
    is_unwritten: bool  # the first wrong element still holds its input


def is_approximate(source: str) -> bool:
    return bool(_APPROXIMATE.search(source))


def may_round(source: str) -> bool:
    """Return whether a source may use floating point. If it cannot, each of its results is exact."""
    return bool(_FLOATING_POINT.search(source))


def with_tolerances(layout: Layout, before: Bytes, after: Bytes, approximate: bool) -> Layout:
    fields = []
    for field in layout.fields:
        scale = _scale(layout, field, before, after)
        if field.code in "qQ" and _FIXED_POINT[0] < scale < _FIXED_POINT[1]:
            # Programs add floats up in 64-bit fixed point, since integers have atomics.
            field, tolerance = msgspec.structs.replace(field, code="q"), TOLERANCES["f"]
        else:
            tolerance = TOLERANCES.get(field.code, 0)
        if not tolerance:
            has_leeway = field.code in "bBhH" and not _holds_flags(layout, field, before, after)
            fields.append(msgspec.structs.replace(field, absolute=float(has_leeway)))
            continue
        if approximate:
            tolerance = max(tolerance, APPROXIMATE_TOLERANCE)
        # A device may flush denormals to zero. A buffer of nothing else holds integers, as some of OpenCV's do.
        smallest = float(np.finfo(field.code).tiny) if field.code in TOLERANCES else 0
        flushed = 0 if 0 < scale < smallest else smallest
        fields.append(
            msgspec.structs.replace(field, relative=tolerance, absolute=tolerance * scale + flushed)
        )
    return Layout(layout.stride, fields)


def _holds_flags(layout: Layout, field: Field, before: Bytes, after: Bytes) -> bool:
    """Return whether only 0, 1 and -1 were written, among which a step of one is the whole value."""
    old, new = (layouts.numbers(content, layout, field) for content in (before, after))
    written = new[old != new]
    return bool(len(written) and written.min() >= -1 and written.max() <= 1)


def _scale(layout: Layout, field: Field, before: Bytes, after: Bytes) -> float:
    """Return the size of the large numbers among those that were written."""
    if field.code not in "efdqQ":
        return 0
    signed = msgspec.structs.replace(field, code=field.code.lower())
    old, new = (layouts.numbers(content, layout, signed) for content in (before, after))
    with np.errstate(invalid="ignore"):
        is_written = old != new
        written = new[is_written] if is_written.any() else new.ravel()
        sizes = np.abs(written[:: len(written) // 2**16 | 1].astype(float))
    sizes = sizes[(sizes > 0) & (sizes < _SENTINEL)]
    return float(np.percentile(sizes, _LARGE_PERCENTILE)) if len(sizes) else 0


def memory(capture: Path, number: int, changes: Changes) -> Bytes:
    """Return one of a capture's memories as it is after these changes."""
    if number in changes:
        return np.frombuffer(changes[number], np.uint8)
    return np.fromfile(capture / f"memory{number}.bin", np.uint8)


def expected_changes(capture: Path) -> Changes:
    return {
        int(file.stem.removeprefix("expected")): file.read_bytes() for file in capture.glob("expected*.bin")
    }


def differences(capture: Path, expected: Changes, found: Changes) -> dict[str, Difference]:
    """Compare what two runs of a recorded capture wrote, and return the arguments that differ."""
    by_name = {}
    for output in records.read(capture / records.EXPECTED, list[Output]):
        if expected.get(output.memory) == found.get(output.memory):
            continue
        span = slice(output.offset, output.offset + output.size)
        given, old, new = (memory(capture, output.memory, changes)[span] for changes in ({}, expected, found))
        if difference := compare(output, given, old, new):
            by_name[output.name] = difference
    return by_name


def hold_same_words(one: Changes, other: Changes) -> bool:
    """Return whether each memory holds the same 32-bit words in both, in any order."""

    def words(content: bytes) -> NDArray[np.uint32]:
        return np.sort(np.frombuffer(content + bytes(-len(content) % 4), np.uint32))

    return one.keys() == other.keys() and all(
        np.array_equal(words(one[number]), words(other[number])) for number in one
    )


def compare(output: Output, given: Bytes, expected: Bytes, found: Bytes) -> Difference | None:
    """Compare what two launches left in an argument, which held `given` before."""
    if np.array_equal(expected, found):
        return None
    share = UNWRITTEN_SHARE if np.array_equal(given, found) else 1
    is_wrong = expected != found
    for layout in output.layouts:
        step = max(_PART_BYTES // layout.stride, 1) * layout.stride
        for start in range(0, len(expected), step):
            if is_wrong[part := slice(start, start + step)].any():
                is_wrong[part] &= _wrong_bytes(layout, expected[part], found[part], share)
    layout = output.layouts[0]
    total = len(expected) // layout.stride
    by_element = is_wrong[: total * layout.stride].reshape(total, layout.stride)
    is_element_wrong = np.asarray(by_element.any(axis=1))
    indices = np.flatnonzero(is_element_wrong)
    if not len(indices):
        return None
    index = int(indices[0])
    position = int(by_element[index].argmax())
    field = max(
        (field for field in layout.fields if field.offset <= position), key=lambda field: field.offset
    )
    lane = (position - field.offset) // np.dtype(field.code).itemsize
    was_given, old, new = (
        layouts.numbers(content, layout, field)[index, lane] for content in (given, expected, found)
    )
    type_name = layouts.TYPE_NAMES[field.code] + (
        str(field.count) if field.count > 1 and not field.name else ""
    )
    wrong = WrongElement(output.name + field.name, type_name, index, str(old), str(new), len(indices), total)
    errors = [_errors(layout, field, expected, found, indices).max() for field in layout.fields]
    return Difference(wrong, is_element_wrong, float(max(errors)), was_given.tobytes() == new.tobytes())


def _errors(
    layout: Layout, field: Field, expected: Bytes, found: Bytes, rows: slice | NDArray[np.intp]
) -> NDArray[np.float64]:
    """Return how far off each number is. Any number may take the place of a NaN."""
    old, new = (layouts.numbers(content, layout, field)[rows] for content in (expected, found))
    with np.errstate(all="ignore"):
        errors = np.abs(new.astype(float) - old.astype(float))
        if field.code in "qQ":  # which have more bits than a double
            errors = np.maximum(errors, 1)
        return np.where((old == new) | np.isnan(old), 0, np.where(np.isnan(errors), np.inf, errors))


def _wrong_bytes(layout: Layout, expected: Bytes, found: Bytes, share: float) -> NDArray[np.bool_]:
    count = len(expected) // layout.stride
    is_wrong = np.ones(len(expected), bool)
    by_element = is_wrong[: count * layout.stride].reshape(count, layout.stride)
    by_element[:] = False
    for field in layout.fields:
        errors = _errors(layout, field, expected, found, slice(None))
        with np.errstate(all="ignore"):
            sizes = np.abs(layouts.numbers(expected, layout, field).astype(float))
            is_outside = np.isinf(errors) | (errors > share * (field.absolute + field.relative * sizes))
        size = np.dtype(field.code).itemsize
        by_element[:, field.offset : field.offset + size * field.count] = is_outside.repeat(size, axis=1)
    return is_wrong
