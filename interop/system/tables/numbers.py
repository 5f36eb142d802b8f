"""Numbers as they are written, with one decimal mark for a whole file."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

_BLOCK = 1000  # cells that are converted at once
_MINUS_SIGNS = str.maketrans("−\N{EN DASH}", "--")
_GROUPING = r"'\N{RIGHT SINGLE QUOTATION MARK}\s"
_NUMBER = re.compile(r"[-+]?((\d[\d.,]*)?\d\.?|[.,]\d+|nan|inf)([ed][-+]?\d+)?", re.IGNORECASE)
_SPACED = re.compile(rf"[-+]?[1-9]\d{{0,2}}([{_GROUPING}]\d{{3}})+([.,]\d*)?")
_TIMES_TEN = re.compile(r" ?[x×*·] ?10(\^|\*\*)(?=[-+]?\d+$)")
_SURELY_DECIMAL = re.compile(r"[-+−]?(0[.,]\d+|\d+[.,]\d{4,}|\d+,\d\d?)")  # and no date or version
_COULD_BE_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED_BY_COMMAS = re.compile(r"[-+−]?[1-9]\d{0,2}(,\d{3})+")


def is_number(text: str) -> bool:
    """With either decimal mark."""
    plain = _plain(text)
    return bool(_NUMBER.fullmatch(plain) or _SPACED.fullmatch(plain))


def is_surely_decimal(text: str) -> bool:
    return bool(_SURELY_DECIMAL.fullmatch(text))


def shows_decimal_comma(texts: Iterable[str]) -> bool:
    """Whether any has a comma that cannot be grouping thousands."""
    return any(
        text.rfind(",") > text.rfind(".") and not _GROUPED_BY_COMMAS.fullmatch(text) and is_number(text)
        for text in texts
    )


def shows_decimal_point(texts: Iterable[str]) -> bool:
    """Whether any has a point that cannot be grouping thousands."""
    return any(text.count(".") == 1 and not _COULD_BE_THOUSANDS.fullmatch(text) for text in texts)


def plain_values(cells: Sequence[str], decimal_comma: bool) -> NDArray[np.float64]:
    """The quick way, which leaves NaN around any cell that needs `value_of`."""
    values = np.full(len(cells), math.nan)
    group = "." if decimal_comma else ","
    for start in range(0, len(cells), _BLOCK):
        block = cells[start : start + _BLOCK]
        joined = "".join(block)
        if group in joined or "_" in joined:  # Python would read 1_000
            continue
        if decimal_comma:
            block = [cell.replace(",", ".") for cell in block]
        with contextlib.suppress(ValueError):
            values[start : start + _BLOCK] = np.fromiter(map(float, block), float, len(block))
    return values


def value_of(text: str, decimal_comma: bool) -> float:
    """NaN if it is no number."""
    group, mark = (".", ",") if decimal_comma else (",", ".")
    plain = _plain(text)
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{group}{_GROUPING}]\d{{3}})+([{mark}]\d*)?", plain):
        plain = re.sub(rf"[{group}{_GROUPING}]", "", plain)
    if group in plain or "_" in plain:
        return math.nan
    try:
        return float(plain.replace(mark, ".").lower().replace("d", "e"))  # Fortran writes 1.0D+00
    except ValueError:
        return math.nan


def _plain(text: str) -> str:
    plain = text.strip().removeprefix("**").removesuffix("**").translate(_MINUS_SIGNS)  # Markdown's bold
    return _TIMES_TEN.sub("e", plain) if "^" in plain or "**" in plain else plain
