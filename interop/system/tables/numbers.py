"""Numbers as people write them, with either decimal mark."""

import contextlib
import math
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_BLOCK_CELLS = 1000
_MINUS_SIGNS = str.maketrans("−\N{EN DASH}", "--")
_GROUPING = r"'\N{RIGHT SINGLE QUOTATION MARK}\s"
_NUMBER = re.compile(
    rf"[-+]?((\d[\d.,]*)?\d\.?|[.,]\d+|nan|inf)([ed][-+]?\d+)?|[-+]?[1-9]\d{{0,2}}([{_GROUPING}]\d{{3}})+([.,]\d*)?",
    re.IGNORECASE,
)
_TIMES_TEN = re.compile(r" ?[x×*·] ?10(\^|\*\*)(?=[-+]?\d+$)")
SURELY_DECIMAL = re.compile(r"[-+−]?(0[.,]\d+|\d+[.,]\d{4,}|\d+,\d\d?)")  # and neither a date nor a version


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(_normalise(text)))


def has_decimal_comma(text: str) -> bool:
    """Return whether the text has a comma that cannot be grouping thousands."""
    could_be_grouped = re.fullmatch(r"[-+−]?[1-9]\d{0,2}(,\d{3})+", text)
    return text.rfind(",") > text.rfind(".") and not could_be_grouped and is_number(text)


def has_decimal_point(text: str) -> bool:
    """Return whether the text has a point that cannot be grouping thousands."""
    return text.count(".") == 1 and not re.fullmatch(r"[-+−]?[1-9]\d{0,2}\.\d{3}", text)


def to_floats(cells: Sequence[str], decimal_comma: bool) -> Floats:
    """Return the cells' values, with NaN for a cell that holds no number."""
    grouping, decimal_mark = (".", ",") if decimal_comma else (",", ".")
    values = np.full(len(cells), math.nan)
    # Python's float() is many times quicker than _to_float(), and most blocks need nothing else.
    for start in range(0, len(cells), _BLOCK_CELLS):
        block = cells[start : start + _BLOCK_CELLS]
        joined = "".join(block)
        if grouping not in joined and "_" not in joined:
            if decimal_comma:
                block = [cell.replace(",", ".") for cell in block]
            with contextlib.suppress(ValueError):
                values[start : start + _BLOCK_CELLS] = np.fromiter(map(float, block), float, len(block))
    rows = np.flatnonzero(np.isnan(values)).tolist()
    by_text = {text: _to_float(text, grouping, decimal_mark) for text in {cells[row] for row in rows}}
    values[rows] = [by_text[cells[row]] for row in rows]
    return values


def _to_float(text: str, grouping: str, decimal_mark: str) -> float:
    text = _normalise(text)
    if re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}([{grouping}{_GROUPING}]\d{{3}})+([{decimal_mark}]\d*)?", text):
        text = re.sub(rf"[{grouping}{_GROUPING}]", "", text)
    if grouping in text or "_" in text:  # Python would read 1_000
        return math.nan
    try:
        return float(text.replace(decimal_mark, ".").lower().replace("d", "e"))  # Fortran writes 1.0D+00
    except ValueError:
        return math.nan


def _normalise(text: str) -> str:
    text = text.strip().removeprefix("**").removesuffix("**")  # Markdown's bold
    return _TIMES_TEN.sub("e", text.translate(_MINUS_SIGNS))
