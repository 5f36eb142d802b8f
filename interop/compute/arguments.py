"""A kernel's arguments: giving Python's numbers their types, and naming one that is wrong."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl

from interop.errors import UsageError

PLAIN = (int, float, bool, tuple, list)  # which pyopencl does not take
_SCALARS = {
    **{"char": "i1", "short": "i2", "int": "i4", "long": "i8"},
    **{"uchar": "u1", "ushort": "u2", "uint": "u4", "ulong": "u8"},
    **{"half": "f2", "float": "f4", "double": "f8"},
}
_NUMBERS = re.compile(rf"({'|'.join(_SCALARS)})(\d*)")


@dataclass(frozen=True)
class Argument:
    kernel: str
    number: int  # from 1
    name: str
    type_name: str
    dtype: np.dtype[Any] | None  # None for a pointer, an image, a struct or a typedef
    count: int

    @classmethod
    def all_of(cls, kernel: cl.Kernel) -> list[Argument]:
        found = []
        for index in range(kernel.num_args):
            name, type_name = (
                str(kernel.get_arg_info(index, each))
                for each in (cl.kernel_arg_info.NAME, cl.kernel_arg_info.TYPE_NAME)
            )
            numbers = _NUMBERS.fullmatch(type_name.replace("unsigned ", "u"))
            dtype, count = (np.dtype(_SCALARS[numbers[1]]), int(numbers[2] or 1)) if numbers else (None, 0)
            found.append(cls(kernel.function_name, index + 1, name, type_name, dtype, count))
        return found

    def typed(self, value: Any) -> Any:
        """One of PLAIN, as NumPy holds this type."""
        numbers = value if isinstance(value, tuple | list) else [value]
        if self.dtype is None or len(numbers) != self.count:
            raise self.refusal(value)
        try:
            if self.dtype.kind != "f":
                limits = np.iinfo(self.dtype)
                if any(each != int(each) or not limits.min <= each <= limits.max for each in numbers):
                    raise ValueError
            return np.array([*numbers, 0] if self.count == 3 else numbers, self.dtype)
        except (TypeError, ValueError, OverflowError):
            raise self.refusal(value) from None

    def refusal(self, value: object) -> UsageError:
        given = repr(value)[:40] if type(value) in PLAIN else type(value).__name__
        if self.type_name.endswith("*"):
            wanted = "a buffer, or cl.LocalMemory for local memory"
        elif self.type_name.startswith("image"):
            wanted = "a texture of that kind"
        elif self.dtype is None:
            wanted = "a NumPy value of that type"
        else:
            wanted = "a number that fits it" if self.count == 1 else f"{self.count} numbers that fit it"
        place = f"{self.kernel}: argument {self.number}, `{self.type_name} {self.name}`"
        return UsageError(f"{place}, takes {wanted}, not {given}.")


def require_count(arguments: list[Argument], kernel: str, count: int) -> None:
    if count != len(arguments):
        names = ", ".join(each.name for each in arguments) or "none"
        raise UsageError(f"{kernel} takes {len(arguments)} arguments ({names}), and was given {count}.")
