"""How to read an argument's memory as numbers: by its declared type, or where that says little, by its content."""

from __future__ import annotations

import re
import struct
from collections import defaultdict

import msgspec
import numpy as np
from numpy.typing import NDArray

from interop.gate.captures.records import Field, Image, Layout

Bytes = NDArray[np.uint8]

_NAMES = "char uchar short ushort int uint long ulong half float double"
TYPE_NAMES = dict(zip("bBhHiIqQefd", _NAMES.split(), strict=True))
_CODES = {name: code for code, name in TYPE_NAMES.items()}
# From CL_SNORM_INT8 on. The packed formats are read as whole numbers.
_CHANNEL_CODES = dict(enumerate("bhBHHHIbhiBHIef", start=0x10D0))
_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
_QUALIFIER = re.compile(r"\b(?:const|volatile|struct|signed)\b|\batomic_(?=u?(?:int|long)|float|double)")
_STRUCT = re.compile(r"\b(typedef\s+)?struct\s*(\w*)\s*\{([^{}]*)\}\s*([^;]*);")
_ALIAS = re.compile(r"\btypedef\s+([\w\s]+?)\s+(\w+)\s*;")
_MACRO = re.compile(r"(?:#[ \t]*define[ \t]+|(?<!\S)-D\s*)(\w+)[ \t=]+(\w+)(?=\s*$|\s+-)", re.MULTILINE)
_MEMBER = re.compile(r"(\w+)\s*((?:\[\s*\w+\s*\]\s*)*)")
_MAX_DEPTH, _MAX_FIELDS = 16, 256
_PLAUSIBLE_SHARE = 0.99
_SET_IN_MASK = 255


def scalars(code: str) -> Layout:
    return Layout(struct.calcsize(code), [Field(0, code)])


class Types:
    """The types that a source declares. With no preprocessor, one that has two definitions counts as unknown."""

    def __init__(self, source: str) -> None:
        source = _COMMENT.sub(" ", source)
        self._definitions = defaultdict[str, set[str]](set)
        for is_typedef, tag, members, name in _STRUCT.findall(source):
            for key in (tag, name.strip() if is_typedef else ""):
                self._definitions[key].add("?" if "__attribute__" in name else f"{{{members}")
        for meaning, name in _ALIAS.findall(source):
            if _plain(meaning) != name:
                self._definitions[name].add(_plain(meaning))
        for name, meaning in _MACRO.findall(source):
            self._definitions[name].add(meaning)

    def layout(self, type_name: str) -> Layout | None:
        try:
            return self._resolve(_plain(type_name.rstrip("* ")), 0)[0]
        except ValueError:
            return None

    def _meaning(self, name: str) -> str:
        if not name or len(self._definitions[name]) != 1:
            raise ValueError(name)
        return min(self._definitions[name])

    def _resolve(self, name: str, depth: int) -> tuple[Layout, int]:
        """Return a type's layout and alignment, or raise ValueError."""
        if (vector := re.fullmatch(r"([a-z]+)(2|3|4|8|16|)", name)) and vector[1] in _CODES:
            code, count = _CODES[vector[1]], int(vector[2] or 1)
            size = struct.calcsize(code) * (4 if count == 3 else count)
            return Layout(size, [Field(0, code, count)]), size
        if depth > _MAX_DEPTH:
            raise ValueError(name)
        meaning = self._meaning(name)
        return (
            self._struct(meaning[1:], depth + 1) if meaning[0] == "{" else self._resolve(meaning, depth + 1)
        )

    def _struct(self, members: str, depth: int) -> tuple[Layout, int]:
        fields: list[Field] = []
        size, alignment = 0, 1
        for declaration in filter(str.strip, members.split(";")):
            type_name, names = _plain(declaration).split(maxsplit=1)
            inner, inner_alignment = self._resolve(type_name, depth)
            alignment = max(alignment, inner_alignment)
            for declarator in names.split(","):
                if not (member := _MEMBER.fullmatch(declarator.strip())):
                    raise ValueError(declarator)
                count = 1
                for length in re.findall(r"\w+", member[2]):
                    count *= int(length if length.isdigit() else self._meaning(length))
                size += -size % inner_alignment
                fields += _repeated(inner, count, size, member[1])
                size += count * inner.stride
        if not fields:
            raise ValueError(members)
        return Layout(size + -size % alignment, fields), alignment


def _plain(declaration: str) -> str:
    declaration = re.sub(r"\b(short|long)\s+int\b", r"\1", _QUALIFIER.sub("", declaration))
    declaration = re.sub(r"\bunsigned\s+(?=char|short|int\b|long)", "u", declaration)
    return " ".join(re.sub(r"\bunsigned\b", "uint", declaration).split())


def _repeated(inner: Layout, count: int, offset: int, name: str) -> list[Field]:
    first = inner.fields[0]
    if first.count * struct.calcsize(first.code) == inner.stride:
        return [Field(offset, first.code, first.count * count, f".{name}{first.name}")]
    if count * len(inner.fields) > _MAX_FIELDS:
        raise ValueError(name)
    return [
        msgspec.structs.replace(
            field, offset=offset + index * inner.stride + field.offset, name=f".{name}{field.name}"
        )
        for index in range(count)
        for field in inner.fields
    ]


def numbers(content: Bytes, layout: Layout, field: Field) -> NDArray[np.generic]:
    """Return a view of a field, with a row for each whole element."""
    kind = np.dtype(field.code)
    shape = len(content) // layout.stride, field.count
    if not shape[0]:
        return np.empty(shape, kind)
    return np.ndarray(shape, kind, content, field.offset, (layout.stride, kind.itemsize))


def of_argument(declared: Layout | None, image: Image | None, before: Bytes, after: Bytes) -> list[Layout]:
    """Return the ways to read an argument, the likeliest first.

    Bytes may stand for anything: OpenCV passes every matrix as `uchar *`.
    """
    if image:
        return [scalars(_CHANNEL_CODES.get(image.channel, "I"))]
    if declared and (declared.fields[0].code not in "bB" or declared.fields[0].name):
        return [declared]
    # A mask's two values would be one step apart in some of the ways below, such as 0 and 255 with a sign.
    written = after[before != after]
    if len(written) and written.max() <= 1:
        return [declared or scalars("B")]
    if len(written) and ((written == 0) | (written == _SET_IN_MASK)).all():
        return [declared or scalars("B"), scalars("H")]
    found = [scalars(code) for code in "df" if _holds(code, before, after)]
    # Every float looks like half of a double. Doubles look like floats only if they are round.
    if len(found) == 2 and after[: len(after) // 8 * 8].view(np.uint32)[::2].any():
        del found[0]
    return [*found, declared or scalars("B"), scalars("b"), scalars("H"), scalars("h")]


def of_input(declared: Layout | None, image: Image | None, content: Bytes) -> Layout:
    """Return the one way to read an input. Smooth pixels pass for floats, but then they do so at any offset."""
    likeliest = of_argument(declared, image, content, content)[0]
    shifted = [content[offset:] for offset in (1, 2, 3)]
    is_guess = not image and likeliest is not declared
    return scalars("B") if is_guess and all(_holds("f", part, part) for part in shifted) else likeliest


def _holds(code: str, before: Bytes, after: Bytes) -> bool:
    """Return whether what was written, or all if nothing was, is of a size that such numbers usually have."""
    whole = scalars({"f": "I", "d": "Q"}[code])
    old, new = (numbers(content, whole, whole.fields[0]) for content in (before, after))
    is_written = old != new
    bits = new[is_written] if is_written.any() else new.ravel()
    with np.errstate(invalid="ignore"):
        sizes = np.abs(bits[:: len(bits) // 2**16 | 1].view(code))
        usual_nan = np.array(np.nan, code).view(bits.dtype)
        sizes = sizes[(sizes != 0) & ~np.isinf(sizes) & (sizes.view(bits.dtype) != usual_nan)]
        return bool(len(sizes) and np.mean((sizes > 1e-20) & (sizes < 1e20)) >= _PLAUSIBLE_SHARE)
