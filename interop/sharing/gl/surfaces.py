"""The size of the window that a GL context draws in, which GL itself does not tell."""

import ctypes
import sys
from ctypes import byref, c_int, c_long, c_void_p

from interop.sharing.gl.binding import current_binding, exported

_GLX_WIDTH, _GLX_HEIGHT = 0x801D, 0x801E
_EGL_WIDTH, _EGL_HEIGHT = 0x3057, 0x3056
# Each binding's query, and its names for the width and the height.
_QUERIES = {
    "glx": ("glXQueryDrawable", _GLX_WIDTH, _GLX_HEIGHT),
    "egl": ("eglQuerySurface", _EGL_WIDTH, _EGL_HEIGHT),
}


def is_surfaceless() -> bool:
    binding = current_binding()
    return binding is not None and binding.api in _QUERIES and not binding.surface


def size_pixels() -> tuple[int, int] | None:
    """Of the current context's surface, now. None if the window system does not say, as on macOS."""
    binding = current_binding()
    width, height = c_int(), c_int()
    if binding and binding.api in _QUERIES and binding.surface:
        name, width_name, height_name = _QUERIES[binding.api]
        query = exported(binding.api, name, None, c_void_p, c_void_p, c_int, c_void_p)
        query(binding.display, binding.surface, width_name, byref(width))
        query(binding.display, binding.surface, height_name, byref(height))
    elif binding and sys.platform == "win32":
        user32, rectangle = ctypes.WinDLL("user32"), (c_long * 4)()
        user32.WindowFromDC.restype = c_void_p
        user32.GetClientRect(c_void_p(user32.WindowFromDC(c_void_p(binding.display))), rectangle)
        _, _, width.value, height.value = rectangle
    return (width.value, height.value) if width.value and height.value else None
