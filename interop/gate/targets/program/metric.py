"""Finding the number that a program printed.

The user's regular expression only points at the number, which is then read whole. So `([\\d.]+)` never takes 1 from
`1,234` or `1.5` from `1.5e6`.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal

from interop.errors import UsageError

_TERMINAL_CODE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[()][0-9A-Z])")
_SEPARATORS = "'\u2019_\u00a0\u202f"  # of thousands, beside the comma
_NUMBER = r"((?<![\w.-])[-\u2212])?((\d{{1,3}}([{}]\d{{3}})+(?!\d)|\d+)(\.\d+)?|(?<![.\w])\.\d+)([eE][-+]?\d{{1,3}})?"
_WITH_COMMAS, _WITHOUT_COMMAS = (
    re.compile(_NUMBER.format(marks)) for marks in (_SEPARATORS + ",", _SEPARATORS)
)
# These count only if a group holds all of them, since they could as well be two numbers.
_WITH_DECIMAL_COMMA = re.compile(r"(\d{1,3}([. \u00a0\u202f]\d{3})+|\d+),\d+")
_WITH_SPACES_OR_DOTS = re.compile(r"\d{1,3}(( \d{3})+(\.\d+)?|(\.\d{3}){2,})")
_UNIT = re.compile(r"[^\S\n]?([^\W\d_]+(?:/[^\W\d_]+)?)")
_QUANTITY = re.compile(rf"(?<![\w.,])(?P<number>{_WITH_COMMAS.pattern})(?P<space> ?)(?P<unit>[^\W\d_]+)")
_TIME = re.compile(r"(?P<prefix>[nu\u00b5\u03bcm]?)(s|secs?|seconds?)(?P<rest>/.*)?")
_TIME_WORD = re.compile(r"(milli|micro|nano)sec(ond)?s?|min(ute)?s?|hours?")
_TIME_LABEL = re.compile(
    r"(time|elapsed|latency|duration|took|(?<![a-z/])(?<!per[ _])([nu\u00b5\u03bcm]s|secs?|seconds)|[(\[]s)\W*$",
    re.IGNORECASE,
)
_PREFIXED = re.compile(r"(?P<prefix>([kKMGTP]i?)?)(?P<rest>.*)")
_FRACTIONS = {"": 1, "m": 1e-3, "u": 1e-6, "\u00b5": 1e-6, "\u03bc": 1e-6, "n": 1e-9}
_MULTIPLES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_MULTIPLES |= {"ki": 2**10, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50}
_CONVERTED_CHARACTERS = 2**18  # at the end of the output
_NEAR_CHARACTERS = 64


@dataclass(frozen=True)
class Reading:
    number: Decimal
    scale: float  # of its unit's prefix
    unit: str  # the word after it, without that prefix. It is the program's text, so it is never stored
    matches: int
    is_time: bool  # by its unit, or else by the word before it


class UnclearError(Exception):
    """A match holds no number, or several."""

    def __init__(self, numbers: int) -> None:
        super().__init__()
        self.numbers = numbers


def require_valid(pattern: str, where: str) -> None:
    try:
        compiled = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"{where} is not a regular expression: {error}.") from None
    if compiled.search(""):
        raise UsageError(
            f"{where} matches empty text. Give the words around the number, as in 'Score: (\\d+)'."
        )


def read(pattern: str, output: str) -> Reading | None:
    """Return the number in the pattern's last match, as a terminal would show the output. Raises UnclearError."""
    text = _TERMINAL_CODE.sub("", output).replace("\r\n", "\n").replace("\r", "\n")
    compiled = re.compile(pattern, re.MULTILINE)
    if reading := _last(compiled, text):
        return reading
    # A program that chooses its unit by the number's size may have left the one that the pattern names.
    end = text[-_CONVERTED_CHARACTERS:]
    converted = (_last(compiled, _in_prefix(end, prefix)) for prefix in _MULTIPLES | _FRACTIONS)
    return next(filter(None, converted), None)


def _last(pattern: re.Pattern[str], text: str) -> Reading | None:
    count, match = 0, None
    for count, match in enumerate(pattern.finditer(text), start=1):  # noqa: B007
        pass
    if not match:
        return None
    groups = [group for group in range(1, pattern.groups + 1) if re.search(r"\d", match[group] or "")]
    if pattern.groups and not groups:
        raise UnclearError(0)
    start, end = match.span(groups[0] if groups else 0)
    # A pattern that matches a comma outside its group reads a list, such as a row of CSV.
    is_list = "," in match[0] and "," in pattern.pattern and "," not in text[start:end]
    number, end = _number_at(text, start, end, _WITHOUT_COMMAS if is_list else _WITH_COMMAS)
    unit = _UNIT.match(text, end)
    scale, word = _split(unit[1] if unit else "")
    label = text[max(start - _NEAR_CHARACTERS, 0) : start].rpartition("\n")[2]
    is_time = _TIME.fullmatch(word) or _TIME_WORD.fullmatch(word) or (not word and _TIME_LABEL.search(label))
    return Reading(number, scale, word, count, bool(is_time))


def _number_at(text: str, start: int, end: int, syntax: re.Pattern[str]) -> tuple[Decimal, int]:
    """Return the one number that overlaps this span, and where it ends."""
    held = text[start:end].strip()
    if _WITH_DECIMAL_COMMA.fullmatch(held) and not syntax.fullmatch(held):
        return Decimal(re.sub(r"[^\d,]", "", held).replace(",", ".")), end
    if _WITH_SPACES_OR_DOTS.fullmatch(held):
        return Decimal(held.replace(" " if " " in held else ".", "")), end
    near = syntax.finditer(text, max(start - _NEAR_CHARACTERS, 0), end + _NEAR_CHARACTERS)
    found = [number for number in near if number.start() < end and start < number.end()]
    if len(found) != 1:
        raise UnclearError(len(found))
    return _decimal(found[0][0]), found[0].end()


def _decimal(number: str) -> Decimal:
    return Decimal(re.sub(f"[,{_SEPARATORS}]", "", number).replace("\u2212", "-"))


def _split(unit: str) -> tuple[float, str]:
    """Return a unit's scale, and the rest of it. A word that only seems to have a prefix scales both sides alike."""
    if time := _TIME.fullmatch(unit):
        return _FRACTIONS[time["prefix"]], f"s{time['rest'] or ''}"
    prefixed = _PREFIXED.match(unit)
    assert prefixed
    return _MULTIPLES[prefixed["prefix"]], prefixed["rest"]


def _in_prefix(text: str, prefix: str) -> str:
    """Return the text with each quantity converted to the unit that has this prefix."""

    def converted(quantity: re.Match[str]) -> str:
        scale, unit = _split(quantity["unit"])
        if not (new_scale := (_FRACTIONS if unit == "s" else _MULTIPLES).get(prefix)):
            return quantity[0]
        number = _decimal(quantity["number"]) * (Decimal(str(scale)) / Decimal(str(new_scale))).normalize()
        return f"{number:f}{quantity['space']}{prefix}{unit}"

    return _QUANTITY.sub(converted, text)
