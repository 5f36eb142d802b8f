"""Altered copies of a capture, which show how much of its result is left to chance or to the driver."""

from __future__ import annotations

import contextlib
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import msgspec
import numpy as np

from interop.gate.captures import layouts, records
from interop.gate.captures.records import Argument, Launch, Layout, Unit

Variant = contextlib.AbstractContextManager[Path]

_NUDGE_ULPS = 8
_DIRTIED_BYTES = 16384
_FUNCTIONS = (
    "sin cos tan exp exp2 exp10 log log2 log10 sqrt rsqrt asin acos atan sinh cosh tanh erf erfc length"
)
_APPROXIMATED = "sin cos tan exp exp2 exp10 log log2 log10 sqrt rsqrt recip"
_OTHER_ROUNDING = {
    **{name: f"(x) ({name}(x) * 1.0000002f)" for name in _FUNCTIONS.split()},
    **{name: f"(x, y) ({name}(x, y) * 1.0000002f)" for name in ("pow", "powr", "atan2", "hypot", "distance")},
    **{
        f"{kind}_{name}": f"({operands}) ({kind}_{name}({operands}) * 1.0005f)"
        for kind in ("native", "half")
        for name, operands in {
            **dict.fromkeys(_APPROXIMATED.split(), "x"),
            "powr": "x, y",
            "divide": "x, y",
        }.items()
    },
    "mad": "(a, b, c) ((a) * (b) + (c))",
}
_GROUP_SHIFT, _LOCAL_SHIFT = (
    "(get_num_groups(d) - 1 - 2 * get_group_id(d))",
    "(get_local_size(d) - 1 - 2 * get_local_id(d))",
)
_DIRTYING = f"""kernel void dirty(void) {{
    volatile local uint words[{_DIRTIED_BYTES // 4}];
    for (uint index = 0; index < {_DIRTIED_BYTES // 4}; index++)
        words[index] = 0x4b4b4b4b + index;
}}"""


@contextlib.contextmanager
def _altered(capture: Path, launch: Launch, files: Mapping[str, bytes]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="interop-") as name:
        folder = Path(name)
        records.write(folder / records.LAUNCH, launch)
        for file_name, content in files.items():
            (folder / file_name).write_bytes(content)
        for file in capture.iterdir():
            if not (folder / file.name).exists():
                (folder / file.name).symlink_to(file.absolute())
        yield folder


def with_memory(capture: Path, number: int, content: bytes) -> Variant:
    return _altered(capture, records.read(capture / records.LAUNCH, Launch), {f"memory{number}.bin": content})


def dirtying_local_memory(capture: Path) -> Variant:
    """Return a launch on the same device that leaves junk in local memory for the next one."""
    return _other_kernel(capture, "dirty", _DIRTYING, items=1024)


def doing_nothing(capture: Path) -> Variant:
    """Return a launch on the same device whose time is all the cost of launching."""
    return _other_kernel(capture, "nothing", "kernel void nothing(void) {}", items=1)


def _other_kernel(capture: Path, name: str, source: str, items: int) -> Variant:
    device = records.read(capture / records.LAUNCH, Launch).device
    launch = Launch(device, [], [items], [1], [], [], name, [Unit("source0.cl", "")])
    return _altered(capture, launch, {"source0.cl": source.encode()})


def in_reverse_order(capture: Path) -> Variant:
    """Return the launch with its work-groups, and the items within each, numbered from the other end."""
    # Sub-groups keep their own numbers.
    local_shift = "0" if "sub_group" in records.source_text(capture) else _LOCAL_SHIFT
    macros = {
        "get_group_id": f"(d) (get_group_id(d) + {_GROUP_SHIFT})",
        "get_local_id": f"(d) (get_local_id(d) + {local_shift})",
        "get_global_id": f"(d) (get_global_id(d) + {_GROUP_SHIFT} * get_local_size(d) + {local_shift})",
    }
    return _with_macros(capture, macros, "", lambda options: options)


def with_other_rounding(capture: Path) -> Variant:
    """Return the launch with no fused operations, and with functions that are as far off as OpenCL allows."""
    return _with_macros(
        capture,
        _OTHER_ROUNDING,
        "#pragma OPENCL FP_CONTRACT OFF\n",
        lambda options: re.sub(r"-cl-(fast-relaxed-math|unsafe-math-optimizations|mad-enable)", "", options),
    )


def _with_macros(
    capture: Path, macros: Mapping[str, str], head: str, edit_options: Callable[[str], str]
) -> Variant:
    """Return the launch with macros in place of built-in functions, under new names, since PoCL's are macros too."""
    launch = records.read(capture / records.LAUNCH, Launch)
    names = re.compile(rf"\b({'|'.join(macros)})\b")
    head += "".join(f"#define altered_{name}{body}\n" for name, body in macros.items())
    files = {}
    for file in records.source_files(capture):
        text = names.sub(r"altered_\1", file.read_bytes().decode("latin-1"))
        files[file.name] = (head + text if file.name.startswith("source") else text).encode("latin-1")
    units = [
        msgspec.structs.replace(unit, options=names.sub(r"altered_\1", edit_options(unit.options)))
        for unit in launch.units
    ]
    return _altered(capture, msgspec.structs.replace(launch, units=units), files)


def with_nudged_inputs(capture: Path, declared: list[Layout | None], sign: int) -> Variant:
    """Return the launch with each of its floating-point inputs changed in its last bits. -1 undoes what 1 does."""
    launch = records.read(capture / records.LAUNCH, Launch)
    random = np.random.default_rng(0)
    memories = [
        np.fromfile(capture / f"memory{number}.bin", np.uint8) for number in range(len(launch.memories))
    ]
    arguments: list[Argument] = []
    for argument, layout in zip(launch.arguments, declared, strict=True):
        if argument.memory is not None:
            content = memories[argument.memory][argument.offset : argument.offset + argument.size]
            image = launch.memories[argument.memory].image
            _nudge(content, layouts.of_input(layout, image, content), random, sign)
        elif argument.value and layout:
            content = np.frombuffer(bytearray.fromhex(argument.value), np.uint8)
            _nudge(content, layout, random, sign)
            argument = msgspec.structs.replace(argument, value=content.tobytes().hex())
        arguments.append(argument)
    files = {f"memory{number}.bin": content.tobytes() for number, content in enumerate(memories)}
    return _altered(capture, msgspec.structs.replace(launch, arguments=arguments), files)


def _nudge(content: layouts.Bytes, layout: Layout, random: np.random.Generator, sign: int) -> None:
    for field in layout.fields:
        if field.code in "fd":
            values = layouts.numbers(content, layout, field).view(field.code)
            steps = random.integers(0, 2, values.shape, np.int8) * 2 - 1
            with np.errstate(all="ignore"):
                nudged = values * (1 + steps * (sign * _NUDGE_ULPS * np.finfo(field.code).eps))
            # A denormal or a NaN is likely an integer that is kept among floats.
            np.copyto(
                values, nudged, where=np.isfinite(nudged) & (np.abs(nudged) > np.finfo(field.code).tiny)
            )
