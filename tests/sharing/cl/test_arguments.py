import runpy

import numpy as np
import pyopencl.cltypes
import pytest

from interop import BuildError, UsageError
from interop.sharing.cl import quirks
from interop.sharing.cl.programs import ProgramFile

SOURCE = """
typedef float real;
kernel void store(global float *out, float a, uint b, char c, float3 d, real e)
{
    vstore8((float8)(a, b, c, d, e, 0), 0, out);
}
"""
GOOD = [0.25, 7, -3, (1, 2.5, 3), np.float32(9)]


@pytest.fixture(params=[False, True], ids=["first build", "second build"])
def store(request, bridge, monkeypatch):
    """Some drivers are asked for the types only in a build of its own."""
    if request.param:
        monkeypatch.setattr(quirks, "breaks_on_argument_info", lambda device: True)
    kernel, out = bridge.program(SOURCE).store, bridge.buffer(32)

    def call(*values, first=out):
        with bridge.acquire(out):
            kernel(bridge.queue, (1,), None, first, *values)
        return np.frombuffer(out.gl.read(), np.float32)[:7].tolist()

    return call


def test_python_numbers_take_the_arguments_types(store):
    assert store(*GOOD) == [0.25, 7, -3, 1, 2.5, 3, 9]
    assert store(2, 7.0, True, [0, 0, 0], np.float32(0))[:3] == [2, 7, 1]


def test_numpy_values_are_converted_by_value(store):
    for kind in (np.int32, np.float64, np.uint8, np.float32, np.array):
        assert store(kind(7), kind(7), kind(7), np.arange(3), kind(7)) == [7, 7, 7, 0, 1, 2, 7]
    for vector in (pyopencl.cltypes.make_float3(1, 2, 3), np.float32([1, 2, 3, 0])):
        assert store(*GOOD[:3], vector, 0.5)[3:] == [1, 2, 3, 0.5]


def test_a_struct_takes_its_numpy_value(bridge):
    source = "typedef struct { int a; float b; } pair; kernel void sum(global float *out, pair p) { *out = p.a + p.b; }"
    kernel, out = bridge.program(source).sum, bridge.buffer(4)
    with bridge.acquire(out):
        kernel(bridge.queue, (1,), None, out, np.array((2, 0.5), "i4,f4"))
        with pytest.raises(UsageError, match="`pair p`, takes a NumPy value"):
            kernel(bridge.queue, (1,), None, out, (2, 0.5))
    assert np.frombuffer(out.gl.read(), np.float32) == 2.5


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        (0, np.float64(1e300), "argument 2, `float a`.* not .*1e.300"),
        (0, np.zeros(2, np.float16), "`float a`.* not ndarray"),
        (1, np.float32(0.5), "`uint b`.* not .*0.5"),
        (1, np.int32(-1), "`uint b`.* not .*-1"),
        (1, -1, "`uint b`.* not -1"),
        (1, 0.5, "`uint b`.* not 0.5"),
        (2, 128, "`char c`"),
        (3, (1, 2), "`float3 d`, takes 3 numbers"),
        (4, (1, 2), "`real e`, takes a number"),
    ],
)
def test_a_wrong_argument_is_named(store, place, value, words):
    with pytest.raises(UsageError, match=words):
        store(*GOOD[:place], value, *GOOD[place + 1 :])


def test_a_missing_argument_and_an_array_for_a_buffer_are_named(store):
    with pytest.raises(UsageError, match=r"takes 6 arguments \(out, a, b, c, d, e\), and was given 5"):
        store(*GOOD[:4])
    with pytest.raises(UsageError, match="out`, takes a buffer"):  # it has the size of a pointer
        store(*GOOD, first=np.zeros(2, np.float32))


@pytest.mark.parametrize(
    ("python", "place"),
    [
        ('S = """\nkernel void a(global int *b) {\n b[0] = nothing;\n}"""\n\nbridge.program(S)', ":3:"),
        ('S = f"""\\\nkernel void a(global int *b)\n{{\n b[{1}] = nothing;\n}}"""\nbridge.program(S)', ":4:"),
        (
            'H = "#define A\\n"\nS = "kernel void a(global int *b) {\\n nothing;\\n}"\nbridge.program(H + S)',
            ":2:",
        ),
        ('\nbridge.program(" ".join(["kernel void a()", "{ nothing; }"]))', ":2, line 1 of its source"),
        ('\nbridge.shader("""\n#ifdef VERTEX_SHADER\nvoid main() { gl_Position = no; }\n#endif""")', ":4"),
        (2 * 'S = """kernel void a(global int *b) {\n nothing; }"""\n' + "bridge.program(S)", ":4:"),
    ],
    ids=["plain", "formatted", "joined", "computed", "shader", "the later of two"],
)
def test_an_error_in_source_text_names_the_python_file_and_line(bridge, tmp_path, python, place):
    script = tmp_path / "script.py"
    script.write_text(python)
    with pytest.raises(BuildError) as error:
        runpy.run_path(str(script), {"bridge": bridge})
    assert f"{script}{place}" in str(error.value).split("\n", 1)[1]


def test_a_missing_file_is_not_taken_for_source_text(bridge):
    with pytest.raises(UsageError, match="Cannot read"):
        bridge.program("{kernels}/missing.cl")


def test_pyopencls_own_launch_follows_a_reload(bridge, tmp_path):
    path, out = tmp_path / "store.cl", bridge.buffer(32)
    path.write_text(SOURCE)
    file = ProgramFile(bridge.context, path)
    file.kernel("store").set_args(out, *GOOD)
    path.write_text(SOURCE.replace("(a, b,", "(-a, b,"))
    file.reload()
    with bridge.acquire(out):
        pyopencl.enqueue_nd_range_kernel(bridge.queue, file.kernel("store"), (1,), None)
    assert np.frombuffer(out.gl.read(4), np.float32) == -0.25


@pytest.mark.parametrize("needs_second_build", [False, True])
def test_a_reload_refuses_another_type_of_the_same_size(bridge, tmp_path, monkeypatch, needs_second_build):
    if needs_second_build:
        monkeypatch.setattr(quirks, "breaks_on_argument_info", lambda device: True)
    path = tmp_path / "store.cl"
    path.write_text(SOURCE)
    file = ProgramFile(bridge.context, path)
    file.kernel("store")
    path.write_text(SOURCE.replace("float a", "int a"))
    with pytest.raises(BuildError, match="arguments of store have changed"):
        file.reload()
