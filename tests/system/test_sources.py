"""A compiler's messages name the user's own file and line."""

import numpy as np
import pytest

import interop
from interop.sharing.cl import programs
from interop.system import sources

FILES = {
    "a.cl": [
        '#include "b.h"',
        "#if 0",
        '#include "skipped.h"',
        "#endif",
        "kernel void run(global int *out) { *out = one() + two(); }",
    ],
    "b.h": ["// two deep", '#include "c.h"', "int one(void) { return 1; }"],
    "c.h": ["", "int two(void) { return 2; }"],
    "skipped.h": ["", "", ""],
}
MISTAKES = [("*out = one", "a.cl:5"), ("return 1", "b.h:3"), ("return 2", "c.h:2")]


def write_files(folder, mistaken, line_end="\n"):
    for name, lines in FILES.items():
        text = line_end.join(lines).replace(mistaken, f"unknown_name; {mistaken}")
        (folder / name).write_bytes(text.encode())


@pytest.mark.parametrize(("mistaken", "place"), MISTAKES)
def test_a_kernels_error_names_its_file_and_line(queue, tmp_path, mistaken, place):
    write_files(tmp_path, mistaken, line_end="\r\n")
    with pytest.raises(interop.BuildError) as error:
        programs.ProgramFile(queue.context, tmp_path / "a.cl")
    assert f"{tmp_path / place}:" in str(error.value)
    assert "<kernel>" not in str(error.value)


@pytest.mark.parametrize(("mistaken", "place"), MISTAKES)
def test_a_made_up_log_in_nvidias_form_is_traced_to_the_file(tmp_path, mistaken, place):
    write_files(tmp_path, mistaken)
    source = sources.read(tmp_path / "a.cl", programs._line_directive)
    line = source.text[: source.text.index("unknown_name")].count("\n") + 1
    assert programs._with_file_names(f"<kernel>:{line}:7: error", source) == f"{tmp_path / place}:7: error"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_source_is_read_as_its_editor_saved_it(bridge, tmp_path, encoding):
    text = '#include "empty.h"\r\n// 3 µs\r\nkernel void run(global int *out) { *out = sizeof("é"); }'
    (tmp_path / "empty.h").touch()
    (tmp_path / "a.cl").write_bytes(text.encode(encoding))
    shared = bridge.buffer(4)
    with bridge.acquire(shared):
        bridge.program(tmp_path / "a.cl").run(bridge.queue, (1,), None, shared.cl)
    assert np.frombuffer(shared.gl.read(), np.int32) == len("é\0".encode())


@pytest.mark.parametrize("text", ['#include "b.glsl"\n', '#include "b.glsl"\n#if 1\n#endif\n\n'])
def test_a_shader_never_ends_in_a_line_directive_which_nvidia_refuses(bridge, tmp_path, text):
    (tmp_path / "a.glsl").write_text(text)
    (tmp_path / "b.glsl").write_text("#ifdef VERTEX_SHADER\nvoid main() { gl_Position = vec4(0); }\n#endif\n")
    bridge.shader(tmp_path / "a.glsl")
    assert sources.read(tmp_path / "a.glsl", programs._line_directive).text.endswith("#endif\n")


def test_a_shaders_error_is_placed_after_an_include_for_another_stage(bridge, tmp_path):
    (tmp_path / "vertex.glsl").write_text("\n\nvoid main() { gl_Position = vec4(0); }\n")
    stages = ["#ifdef VERTEX_SHADER", '#include "vertex.glsl"', "#else // FRAGMENT_SHADER", "out vec4 color;"]
    (tmp_path / "a.glsl").write_text("\n".join([*stages, "void main() { color = unknown_name; }", "#endif"]))
    with pytest.raises(interop.BuildError, match=r"a\.glsl:5\b"):
        bridge.shader(tmp_path / "a.glsl")
