import numpy as np
import pytest

from tests.cli.in_process import interop, interop_json
from tests.commands import assert_refused
from tests.demo.app.scripted import viewing

SCENE = """
from __future__ import annotations
import dataclasses, pathlib, typing
import numpy as np, pyopencl as cl, interop

class Counter(interop.Scene):
    @dataclasses.dataclass(frozen=True)
    class Parameters:
        amount: int = interop.parameter(1, maximum=9)
        mood: typing.Literal["calm", "wild"] = "calm"

    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        self.value = bridge.buffer(48)
        self.shared = [self.value]
        self.kernel = bridge.program(pathlib.Path(__file__).with_suffix(".cl")).count
        self.shader = bridge.shader(pathlib.Path(__file__).with_suffix(".glsl"))
        self.shader["blue"] = 1.0
        self.unused_later = self.shader["green"]
        self.array = bridge.gl.vertex_array(self.shader, [(self.value.gl, "4f", "value")])

    def step(self, frame):
        self.kernel(self.bridge.queue, (3,), None, self.value.cl, np.int32(self.parameters.amount))

    def draw(self, view):
        self.unused_later.value = 0.0
        self.array.render()

    def summary(self):
        return {"count": np.frombuffer(self.value.gl.read(), "f4")[0]}

    def verify(self):
        return [interop.Check.compare("count", self.summary()["count"] % self.parameters.amount, 0)]
"""
KERNEL = """#include "red.h"
kernel void count(global float4 *value, int amount)
{
    value[get_global_id(0)].x += amount;
    value[get_global_id(0)].y = RED;
}
"""
SHADER = """#version 330
#ifdef VERTEX_SHADER
in vec4 value;
out float red;
void main() { red = value.y; gl_Position = vec4(gl_VertexID == 1 ? 3 : -1, gl_VertexID == 2 ? 3 : -1, 0, 1); }
#endif
#ifdef FRAGMENT_SHADER
uniform float green, blue;
in float red;
out vec4 color;
void main() { color = vec4(red, green, blue, 1); }
#endif
"""


@pytest.fixture
def script(tmp_path):
    (folder := tmp_path / "my scène").mkdir()
    for name, text in {"a.py": SCENE, "a.cl": KERNEL, "a.glsl": SHADER, "red.h": "#define RED 0\n"}.items():
        (folder / name).write_text(text)
    return folder / "a.py"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.slow
def test_a_users_scene_with_parameters(script):
    for suffix in (".py", ".cl", ".glsl"):  # as Notepad saves them
        file = script.with_suffix(suffix)
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    result = interop_json(
        "run", f"{script}:amount=3,mood=WILD", "--frames", 5, "--verify", "--display", "egl"
    )
    assert (result["scene"], result["count"], result["checks"][0]["status"]) == ("a.py", 15, "pass")
    assert_refused(interop("run", f"{script}:amount=10", "--frames", 1), 2, "at most 9")


@pytest.mark.parametrize(
    ("suffix", "old", "new", "words"),
    [
        (".py", "def step(self, frame):", "def step(self, frame)", "a.py:22: SyntaxError"),
        (".py", "self.array.render()", "1 / 0", "a.py:27: ZeroDivisionError"),
        (".py", "bridge.buffer(48)", "bridge.buffer(0)", "a.py:14: A shared buffer"),
        (".py", ").count", ").recount", "no kernel 'recount'; it has count"),
        (".py", "def draw", "def drew", "lacks the method draw"),
        (".py", "(interop.Scene)", "", "It defines none"),
        (".py", "def step(self, frame)", "def step(self)", "contract: TypeError"),
        (".py", "= [self.value]", "= self.value", "contract: TypeError"),
        (".cl", "+= amount", "+= mount", "a.cl:4:"),
        (".cl", "red.h", "blue.h", "a.cl:1: there is no blue.h"),
        (".glsl", "vec4(red,", "vec4(rust,", "a.glsl:11"),
    ],
)
def test_a_mistake_is_reported_by_file_and_line(script, suffix, old, new, words):
    edit(script.with_suffix(suffix), old, new)
    done = interop("run", script, "--frames", 1, "--display", "egl")
    assert done.returncode == 2
    assert words in done.stderr
    assert "Traceback" not in done.stderr


@pytest.fixture
def live(bridge, script, monkeypatch):
    monkeypatch.setattr(
        "interop.demo.app.viewer._TITLE_SECONDS", 0
    )  # so that every frame looks for saved files
    with viewing(bridge, script, (8, 8)) as live:
        yield live


@pytest.mark.slow
def test_saving_reloads_keeps_the_state_and_survives_mistakes(script, live):
    def colors_after(suffix, old, new):
        edit(script.with_name("red.h") if suffix == ".h" else script.with_suffix(suffix), old, new)
        live.send()
        return np.unique(live.send().reshape(-1, 3), axis=0).tolist()

    assert (live.send() == (0, 0, 255)).all()
    assert colors_after(".h", "0", "1") == [[255, 0, 255]]
    assert colors_after(".glsl", "vec4(red, green, blue, 1)", "vec4(red, blue, 0, 1)") == [[255, 255, 0]]
    for suffix, good, bad, words in [
        (".cl", "= RED", "= ROD", "a.cl:5:"),
        (".cl", "int amount", "long amount", "arguments of count have changed"),
        (".glsl", "red, blue", "rod, blue", "a.glsl:11"),
    ]:
        assert colors_after(suffix, good, bad) == [[255, 255, 0]]
        assert f"error in a{suffix}" in live.title
        assert words in live.messages[-1]
        colors_after(suffix, bad, good)
        assert "error" not in live.title
    assert live.loop.scene.summary()["count"] == live.loop.number == 17


@pytest.mark.slow
def test_a_scene_with_no_reset_is_built_again(script, live):
    first = live.loop.scene
    edit(script.with_suffix(".cl"), "= RED", "= ROD")
    live.send()
    live.press("r")
    assert (live.loop.scene, "error" in live.title) == (first, True)
    edit(script.with_suffix(".cl"), "= ROD", "= RED")
    live.send()
    live.press("r")
    assert (live.loop.scene.summary()["count"], "error" in live.title) == (1, False)
