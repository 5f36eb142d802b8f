"""A moderngl context for one that another toolkit made."""

from ctypes import c_uint
from types import SimpleNamespace

import moderngl

from interop.errors import UsageError
from interop.sharing.gl import enums as GL
from interop.sharing.gl.binding import PROTOTYPE, address_of, current_binding
from interop.sharing.gl.calls import SIGNATURES

_MOST_ERRORS = 16  # GL keeps one of each kind


def current_context() -> moderngl.Context:
    """moderngl sets some of GL's state as it starts. That is put back, since the program did not ask for it."""
    binding = current_binding()
    if not binding:
        raise UsageError(
            "No GL context is current in this thread. Make one current first, or use Bridge.headless."
        )
    calls = SimpleNamespace(
        **{
            name: PROTOTYPE(*signature)(address_of(binding.api, name))
            for name, signature in SIGNATURES.items()
        }
    )

    def integer(name: int) -> int:
        calls.glGetIntegerv(name, value := (c_uint * 4)())
        return int(value[0])

    blending = [integer(each) for each in GL.BLEND_FACTORS]
    switches = GL.TEXTURE_CUBE_MAP_SEAMLESS, GL.PRIMITIVE_RESTART, GL.PRIMITIVE_RESTART_FIXED_INDEX
    were_off = [each for each in switches if not integer(each)]
    restart_index = integer(GL.PRIMITIVE_RESTART_INDEX)
    reading, drawing = integer(GL.READ_FRAMEBUFFER_BINDING), integer(GL.DRAW_FRAMEBUFFER_BINDING)

    loader = SimpleNamespace(
        load_opengl_function=lambda name: address_of(binding.api, name), release=lambda: None
    )
    moderngl.init_context(loader)
    gl = moderngl.get_context()
    _ = gl.info, gl.extensions  # now, since not every one of their queries is valid in every context

    calls.glBlendFuncSeparate(*blending)
    for each in were_off:
        calls.glDisable(each)
    calls.glPrimitiveRestartIndex(restart_index)
    calls.glBindFramebuffer(GL.READ_FRAMEBUFFER, reading)
    calls.glBindFramebuffer(GL.DRAW_FRAMEBUFFER, drawing)
    for _ in range(_MOST_ERRORS):  # PyOpenGL would raise them at the program's next call
        calls.glGetError()
    return gl
