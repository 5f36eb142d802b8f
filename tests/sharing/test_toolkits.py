"""Attaching to a context that moderngl did not make, and sharing objects by their GL names."""

import pytest

from tests import tools
from tests.commands import python

WINDOWS = {
    "glfw": "import glfw; glfw.init(); glfw.make_context_current(glfw.create_window(64, 64, '', None, None))",
    "pyglet": "import pyglet; window = pyglet.window.Window(64, 64)",
}
PROGRAM = """
import numpy as np, interop
from OpenGL import GL

def state():
    names = "BLEND_SRC_RGB BLEND_DST_RGB PRIMITIVE_RESTART PRIMITIVE_RESTART_INDEX TEXTURE_CUBE_MAP_SEAMLESS"
    names += " TEXTURE_BINDING_2D ARRAY_BUFFER_BINDING ACTIVE_TEXTURE UNPACK_ALIGNMENT"
    return [int(np.ravel(GL.glGetIntegerv(getattr(GL, "GL_" + name)))[0]) for name in names.split()]

texture, other = GL.glGenTextures(2)
GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
GL.glTexImage2D(GL.GL_TEXTURE_2D, 0, GL.GL_RGBA, 3, 2, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE, None)
GL.glTexParameteri(GL.GL_TEXTURE_2D, GL.GL_TEXTURE_MIN_FILTER, GL.GL_NEAREST)
GL.glBindTexture(GL.GL_TEXTURE_2D, other)
before = state()
with interop.Bridge.attach() as bridge:
    shared = bridge.share(texture, target=GL.GL_TEXTURE_2D)
    fill = bridge.program(
        "kernel void fill(write_only image2d_t t, float4 c)"
        "{ write_imagef(t, (int2)(get_global_id(0), get_global_id(1)), c); }"
    ).fill
    with bridge.acquire(shared):
        fill(bridge.queue, (3, 2), None, shared, (1, 0, 0.2, 1))
    assert state() == before, (state(), before)
GL.glBindTexture(GL.GL_TEXTURE_2D, texture)
print(list(GL.glGetTexImage(GL.GL_TEXTURE_2D, 0, GL.GL_RGBA, GL.GL_UNSIGNED_BYTE)[-4:]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("toolkit", WINDOWS)
def test_a_toolkits_texture_is_shared_and_its_state_is_kept(desktop, toolkit):
    tools.require(modules=["OpenGL", toolkit])
    done = python(WINDOWS[toolkit] + PROGRAM, **desktop.variables)
    assert done.stdout == "[255, 0, 51, 255]\n", done.stderr


def test_attach_with_no_context_says_so():
    assert "UsageError: No GL context is current" in python("import interop; interop.Bridge.attach()").stderr
