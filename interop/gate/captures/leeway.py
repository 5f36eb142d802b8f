"""How much of a kernel's result OpenCL leaves to the driver, as other runs under the earlier one show."""

from __future__ import annotations

import contextlib
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct

from interop.gate.captures import elements, layouts, records, variants
from interop.gate.captures.elements import Changes, Difference
from interop.gate.captures.records import Parameter, Reason, Unchecked
from interop.gate.captures.replayer import Replayer, ReplayError

NOT_REPEATED = Unchecked(Reason.NOT_REPEATABLE, "it does not repeat its own result under one driver")
_BY_ORDER = Unchecked(Reason.NOT_REPEATABLE, "its result depends on the order of its work-items")
_BY_ROUNDING = Unchecked(Reason.SENSITIVE, "rounding alone changes its result by as much")
_UNCONFIRMED = Unchecked(
    Reason.UNCONFIRMED, "its result differs, and the earlier driver is not here to confirm that"
)

_COUNT_FACTOR, _ERROR_FACTOR, _MIN_OVERLAP = 4, 10, 0.1
# Where a few elements cross a threshold, it is chance which ones do, and how far they then jump.
_FEW_ELEMENTS, _ERROR_FACTOR_FOR_FEW = 32, 300
_NEARLY_ALL, _LEAST_SHARE_OF_HASH = 0.9, 0.05
_SPIR_V_HEADER_WORDS, _SPIR_V_ATOMICS = 5, range(227, 243)  # from OpAtomicLoad to OpAtomicXor


class _Moved(Struct, frozen=True):
    """The elements of one argument that rounding puts outside the tolerance."""

    count: int
    largest_error: float
    places: bytes  # a bit for each element
    least_count: int = 0

    @classmethod
    def of(cls, seen: Sequence[Difference], written: Difference | None) -> _Moved:
        """`written` has all that the launch writes. It is given if only nudged inputs have moved the result."""
        places = np.packbits(np.logical_or.reduce([difference.is_wrong for difference in seen]))
        count = max(difference.wrong.count for difference in seen)
        # A hash of floats moves everywhere with its inputs' last bits. Other arithmetic would move much of it too.
        is_hash = written and count >= _NEARLY_ALL * written.wrong.count
        least_count = int(_LEAST_SHARE_OF_HASH * count) if is_hash else 0
        return cls(count, max(difference.largest_error for difference in seen), places.tobytes(), least_count)

    def explains(self, difference: Difference) -> bool:
        places = np.unpackbits(np.frombuffer(self.places, np.uint8), count=difference.wrong.total)
        factor = _ERROR_FACTOR_FOR_FEW if self.count < _FEW_ELEMENTS else _ERROR_FACTOR
        return bool(
            self.least_count <= difference.wrong.count <= _COUNT_FACTOR * self.count
            and difference.largest_error <= factor * self.largest_error
            and (difference.wrong.count < _FEW_ELEMENTS or places[difference.is_wrong].mean() >= _MIN_OVERLAP)
        )


class Leeway(Struct, frozen=True):
    chance: Unchecked | None = None  # why any result at all may be right
    rounding: dict[str, _Moved] = {}  # by argument
    stays_finite: bool = False  # in another order, so that chance excuses no new NaN

    def excuse(self, differences: Mapping[str, Difference]) -> Unchecked | Difference:
        """Return why these differences are no fault, or the first that is."""
        for name, difference in differences.items():
            if self.stays_finite and math.isinf(difference.largest_error):
                return difference
            if not (self.chance or (name in self.rounding and self.rounding[name].explains(difference))):
                return difference
        return self.chance or _BY_ROUNDING


def of(capture: Path, earlier: Replayer | None) -> Leeway:
    """Return a recorded capture's leeway, which is measured once and kept with it."""
    file = capture / records.LEEWAY
    if earlier and not file.exists():
        with earlier.another() as fresh:
            records.write(file, _measure(fresh, capture))
    return records.read(file, Leeway) if file.exists() else Leeway(_UNCONFIRMED)


def repeats(replayer: Replayer, capture: Path, result: Changes) -> bool:
    """Return whether the launch gives that result again, with junk in the local memory."""
    with contextlib.suppress(ReplayError), variants.dirtying_local_memory(capture) as dirtying:
        replayer.run(dirtying)
    try:
        return not elements.differences(capture, result, replayer.run(capture))
    except ReplayError:
        return False


def _has_atomics(spir_v: Path) -> bool:
    words, place = np.fromfile(spir_v, np.uint32).tolist(), _SPIR_V_HEADER_WORDS
    while place < len(words):
        length, opcode = divmod(words[place], 2**16)
        if opcode in _SPIR_V_ATOMICS:
            return True
        place += length or 1
    return False


def _measure(earlier: Replayer, capture: Path) -> Leeway:
    expected = elements.expected_changes(capture)
    if not repeats(earlier, capture, expected):
        return Leeway(NOT_REPEATED)
    if any(map(_has_atomics, capture.glob("source*.spv"))):  # only source can be run in another order
        return Leeway(_BY_ORDER)
    try:
        with variants.in_reverse_order(capture) as variant:
            if moved := elements.differences(capture, expected, earlier.run(variant)):
                stays_finite = all(math.isfinite(found.largest_error) for found in moved.values())
                return Leeway(_BY_ORDER, stays_finite=stays_finite)
    except ReplayError as error:
        if not error.is_build:  # a work-group may wait for the one before it
            return Leeway(_BY_ORDER)
    types = layouts.Types(records.source_text(capture))
    parameters = records.read(capture / records.PARAMETERS, list[Parameter])
    declared = [types.layout(parameter.type) for parameter in parameters]
    seen, by_arithmetic = defaultdict[str, list[Difference]](list), set[str]()
    for sign in (0, 1, -1):
        altered = (
            variants.with_nudged_inputs(capture, declared, sign)
            if sign
            else variants.with_other_rounding(capture)
        )
        with contextlib.suppress(ReplayError), altered as variant:
            for name, difference in elements.differences(capture, expected, earlier.run(variant)).items():
                seen[name].append(difference)
                if not sign:
                    by_arithmetic.add(name)
    written = elements.differences(capture, expected, {})
    rounding = {
        name: _Moved.of(found, None if name in by_arithmetic else written.get(name))
        for name, found in seen.items()
    }
    return Leeway(rounding=rounding)
