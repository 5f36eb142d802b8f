import numpy as np
import pytest

from interop import BuildError, UsageError
from interop.compute import quirks
from interop.compute.programs import ProgramFile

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


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        (0, np.float64(1), "argument 2, `float a`.* not float64"),
        (1, -1, "`uint b`.* not -1"),
        (1, 0.5, "`uint b`.* not 0.5"),
        (2, 128, "`char c`"),
        (3, (1, 2), "`float3 d`, takes 3 numbers"),
        (4, 1.0, "`real e`, takes a NumPy value"),
    ],
)
def test_a_wrong_argument_is_named(store, place, value, words):
    with pytest.raises(UsageError, match=words):
        store(*GOOD[:place], value, *GOOD[place + 1 :])


def test_a_missing_argument_and_an_array_for_a_buffer_are_named(store):
    with pytest.raises(UsageError, match=r"takes 6 arguments \(out, a, b, c, d, e\), and was given 5"):
        store(*GOOD[:4])
    with pytest.raises(UsageError, match="out`, takes a buffer"):
        store(*GOOD, first=np.zeros(8, np.float32))


def test_source_text_has_its_errors_by_line_and_a_missing_file_is_still_one(bridge):
    with pytest.raises(BuildError, match="<source>:2"):
        bridge.program("kernel void a(global int *b) {\n b[0] = nothing;\n}")
    with pytest.raises(BuildError, match="<source>:2"):
        bridge.shader("#ifdef VERTEX_SHADER\nvoid main() { gl_Position = nothing; }\n#endif")
    with pytest.raises(UsageError, match="Cannot read"):
        bridge.program("{kernels}/missing.cl")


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
