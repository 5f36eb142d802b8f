"""A kernel's arguments: converting numbers to the types that it declares, and naming one that is wrong."""

from __future__ import annotations

import numbers
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl

from interop.errors import BuildError, UsageError

NUMPY_VALUES = (np.generic, np.ndarray)
VALUES = (float, int, *NUMPY_VALUES, tuple, list, numbers.Number)  # as opposed to memory and samplers
# Each type's code in the module `struct`.
_SCALARS = {
    **{"char": "b", "short": "h", "int": "i", "long": "q"},
    **{"uchar": "B", "ushort": "H", "uint": "I", "ulong": "Q"},
    **{"half": "e", "float": "f", "double": "d"},
}
_NUMBERS = re.compile(rf"({'|'.join(_SCALARS)})(2|3|4|8|16)?")
_TYPES = [f"{scalar}{count}" for scalar in _SCALARS for count in ("", 2, 3, 4, 8, 16)]
_EXTENSIONS = {"half": "cl_khr_fp16", "double": "cl_khr_fp64"}


@dataclass(frozen=True)
class Argument:
    kernel: str
    number: int  # from 1
    name: str
    type_name: str
    code: str | None  # None for a pointer, an image, a sampler or a struct
    count: int

    @classmethod
    def of_kernel(cls, kernel: cl.Kernel, build_with: Callable[[str], cl.Program]) -> list[Argument]:
        """Describe a kernel's arguments. `build_with` builds its program with more source at the end."""
        arguments = []
        for index in range(kernel.num_args):
            name = str(kernel.get_arg_info(index, cl.kernel_arg_info.NAME))
            type_name = str(kernel.get_arg_info(index, cl.kernel_arg_info.TYPE_NAME))
            plain = type_name.replace("unsigned ", "u")
            if not (_NUMBERS.fullmatch(plain) or _is_object(plain)):
                plain = _underlying_type(plain, build_with)
            match = _NUMBERS.fullmatch(plain)
            code, count = (_SCALARS[match[1]], int(match[2] or 1)) if match else (None, 0)
            arguments.append(cls(kernel.function_name, index + 1, name, type_name, code, count))
        return arguments

    def convert(self, value: Any) -> Any:
        """Return one of VALUES as the bytes of this type. A NumPy value for a struct stays as it is."""
        if not self.code:
            if isinstance(value, NUMPY_VALUES) and not _is_object(self.type_name):
                return value
            raise self.error_for(value)
        components = _components(value)
        if self.count == 3:  # which takes the room of 4, as pyopencl's own vectors do
            is_padded = isinstance(value, NUMPY_VALUES) and len(components) == 4
            components = components if is_padded else [*components, 0]
        try:
            if self.code not in "efd":
                components = [_exact_integer(component) for component in components]
            return struct.pack(f"={4 if self.count == 3 else self.count}{self.code}", *components)
        except (struct.error, TypeError, ValueError, OverflowError):
            raise self.error_for(value) from None

    def error_for(self, value: object) -> UsageError:
        is_short = isinstance(value, VALUES) and not isinstance(value, np.ndarray)
        given = repr(value)[:40] if is_short else type(value).__name__
        if self.type_name.endswith("*"):
            wanted = "a buffer, or cl.LocalMemory for local memory"
        elif self.type_name.startswith("image"):
            wanted = "a texture of that kind"
        elif self.type_name == "sampler_t":
            wanted = "a cl.Sampler"
        elif not self.code:
            wanted = "a NumPy value of that type"
        else:
            wanted = "a number that fits it" if self.count == 1 else f"{self.count} numbers that fit it"
        argument = f"{self.kernel}: argument {self.number}, `{self.type_name} {self.name}`"
        return UsageError(f"{argument}, takes {wanted}, not {given}.")


def _is_object(type_name: str) -> bool:
    return type_name.endswith("*") or bool(re.fullmatch(r"image\dd\w*_t|sampler_t", type_name))


def _components(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray):
        value = value.item() if value.size == 1 else value.ravel().tolist()
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, complex):
        return [value.real, value.imag]
    return list(value) if isinstance(value, tuple | list) else [value]


def _exact_integer(number: Any) -> int:
    if number != int(number):
        raise ValueError
    return int(number)


def _underlying_type(typedef: str, build_with: Callable[[str], cl.Program]) -> str:
    """Ask the compiler which type a typedef stands for. It answers in a kernel's required work-group size."""
    terms = []
    for number, candidate in enumerate(_TYPES, start=1):
        term = f"+ {number} * __builtin_types_compatible_p({typedef}, {candidate})"
        extension = _EXTENSIONS.get(candidate.rstrip("0123456789"))
        terms.append(f"#ifdef {extension}\n{term}\n#endif" if extension else term)
    pragmas = [
        f"#ifdef {name}\n#pragma OPENCL EXTENSION {name} : enable\n#endif" for name in _EXTENSIONS.values()
    ]
    head = "kernel __attribute__((reqd_work_group_size(1"
    tail = ", 1, 1))) void interop_typedef(global int *unused) {}"
    try:
        kernel = cl.Kernel(build_with("\n".join([*pragmas, head, *terms, tail])), "interop_typedef")
        size = kernel.get_work_group_info(
            cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE, kernel.context.devices[0]
        )
    except (cl.Error, BuildError):
        return typedef
    return [typedef, *_TYPES][max(size[0] - 1, 0)]
