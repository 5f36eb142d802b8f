"""The comparison on made-up memory. The gate's and the reproducer's must agree."""

import msgspec
import numpy as np
import pytest

from interop.gate.captures import elements, layouts, replay
from interop.gate.captures.records import Output

SOURCE = """
#define LENGTH 2
typedef unsigned long fixed;
typedef float3 vector;
typedef struct { uchar kind; /* } */ vector at; int ids[LENGTH], last; } Body;
#if PRECISION == 32
typedef float real;
#else
typedef double real;
#endif
"""
BODY = np.dtype(
    {"names": ["kind", "at", "ids"], "formats": ["u1", "3f4", "3i4"], "offsets": [0, 16, 32], "itemsize": 48}
)
RANDOM = np.random.default_rng(1)
FLOATS = RANDOM.normal(size=1024).astype(np.float32)
PIXELS = RANDOM.integers(1, 255, 1024, np.uint8)


def wrong_index(type_name, expected, found, given=None):
    expected, found = expected.view(np.uint8), found.view(np.uint8)
    given = np.zeros_like(expected) if given is None else given.view(np.uint8)
    ways = layouts.of_argument(layouts.Types(SOURCE).layout(type_name), None, given, expected)
    ways = [elements.with_tolerances(layout, given, expected, False) for layout in ways]
    output = Output("out", type_name, 0, 0, len(expected), ways)
    difference = elements.compare(output, given, expected, found)
    plain = replay.difference_in(
        msgspec.to_builtins(output), given.tobytes(), expected.tobytes(), found.tobytes()
    )
    assert bool(plain) == bool(difference)
    if difference:
        assert f"element {difference.wrong.index}" in plain
    return difference and difference.wrong.index


def changed(values, index, value):
    values = values.copy()
    values[index] = value
    return values


@pytest.mark.parametrize("type_name", ["float*", "uchar*", "real*", "void*", ""])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_floats_may_be_rounded_whatever_they_are_declared_as(type_name, scale):
    values = FLOATS * np.float32(scale)
    assert wrong_index(type_name, values, values + np.float32(scale * 2e-5)) is None
    assert wrong_index(type_name, values, changed(values, 9, values[9] + scale * 0.02)) == 9
    assert wrong_index(type_name, values, changed(values, 9, np.nan)) == 9


@pytest.mark.parametrize("type_name", ["double*", "real*"])
def test_doubles_may_not_be_computed_as_floats(type_name):
    values = RANDOM.normal(size=256)
    assert wrong_index(type_name, values, values * (1 + 1e-13)) is None
    assert wrong_index(type_name, values, values.astype(np.float32).astype(float)) is not None


def test_pixels_may_be_off_by_one_step():
    assert wrong_index("uchar*", PIXELS, PIXELS + 1) is None
    assert wrong_index("uchar*", PIXELS, changed(PIXELS, 5, PIXELS[5] ^ 4)) == 5
    deep = np.full(64, 255, np.uint16)
    assert wrong_index("uchar*", deep, deep + 1) is None


def test_integers_are_exact_unless_they_are_fixed_point():
    for type_name, values in {
        "int*": np.arange(64, dtype=np.int32) << 20,
        "ulong*": RANDOM.integers(2**63, size=64),
    }.items():
        assert wrong_index(type_name, values, changed(values, 3, values[3] + 1)) == 3
    forces = (FLOATS * 2.0**32).astype(np.int64)
    assert wrong_index("fixed*", forces, forces + 1000) is None
    assert wrong_index("fixed*", forces, changed(forces, 3, -forces[3])) == 3


def test_integers_behind_a_float_pointer_are_not_taken_for_flushed_denormals():
    values = np.arange(64, dtype=np.int32)
    assert wrong_index("float*", values, changed(values, 3, 40)) == 3


def test_padding_may_hold_anything():
    assert wrong_index("float3*", FLOATS, changed(FLOATS, slice(3, None, 4), np.nan)) is None
    assert wrong_index("float4*", FLOATS, changed(FLOATS, slice(3, None, 4), np.nan)) == 0
    bodies, others = np.zeros(8, BODY), np.full(8 * 48, 0xFF, np.uint8).view(BODY)
    for array in (bodies, others):
        array["kind"], array["at"], array["ids"] = 1, 0.5, 7
    assert wrong_index("struct Body*", bodies, others) is None
    others["ids"][5, 2] += 1
    assert wrong_index("Body*", bodies, others) == 5


def test_a_sentinel_does_not_widen_the_tolerance():
    values = changed(FLOATS, slice(0, None, 2), np.finfo(np.float32).max)
    assert wrong_index("float*", values, changed(values, 1, 1000)) == 1


def test_a_small_step_that_is_left_out_is_found():
    assert wrong_index("float*", FLOATS * np.float32(1.00005), FLOATS, given=FLOATS) is not None


@pytest.mark.parametrize("type_name", ["uchar*", "char*", "ushort*", "short*", ""])
@pytest.mark.parametrize("set_value", [1, 255])
def test_a_mask_that_is_inverted_is_not_off_by_a_step(type_name, set_value):
    is_set = (PIXELS > 127).repeat(2)
    kind = np.uint16 if "short" in type_name else np.uint8
    mask, inverse = ((flags * set_value).astype(kind) for flags in (is_set, ~is_set))
    assert wrong_index(type_name, mask, inverse) == 0
