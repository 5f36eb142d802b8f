"""The window-system binding (GLX, EGL, WGL or CGL) behind a GL context, and the loading of functions through it."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable
from ctypes import byref, c_int, c_long, c_void_p
from dataclasses import dataclass
from typing import Any

from interop.errors import MachineError
from interop.sharing.gl import enums as GL
from interop.sharing.gl.signatures import SIGNATURES

if sys.platform == "win32":
    _LIBRARIES = {"wgl": "opengl32.dll"}
    _Library, _prototype = ctypes.WinDLL, ctypes.WINFUNCTYPE
else:
    _LIBRARIES = {"egl": "libEGL.so.1", "glx": "libGL.so.1"}
    if sys.platform == "darwin":
        _LIBRARIES = {"cgl": "/System/Library/Frameworks/OpenGL.framework/OpenGL"}
    _Library, _prototype = ctypes.CDLL, ctypes.CFUNCTYPE

_SIGNATURES: dict[str, list[Any]] = SIGNATURES | {  # Apple's CGL is in no registry
    "CGLGetCurrentContext": [c_void_p],
    "CGLGetShareGroup": [c_void_p, c_void_p],
    "CGLSetCurrentContext": [c_int, c_void_p],
}
_GET_CONTEXT = {
    "egl": "eglGetCurrentContext",
    "glx": "glXGetCurrentContext",
    "wgl": "wglGetCurrentContext",
    "cgl": "CGLGetCurrentContext",
}
_GET_ADDRESS = {"egl": "eglGetProcAddress", "glx": "glXGetProcAddressARB", "wgl": "wglGetProcAddress"}


@functools.cache
def library(api: str) -> ctypes.CDLL | None:
    try:
        # Global, because Mesa's OpenCL looks for eglGetProcAddress and its kin among global symbols.
        return _Library(_LIBRARIES[api], ctypes.RTLD_GLOBAL)
    except (OSError, KeyError):
        return None


@functools.cache
def _exported(api: str, name: str) -> Callable[..., Any]:
    return _prototype(*_SIGNATURES[name])((name, library(api)))  # type: ignore[arg-type]


def address_of(api: str, name: str) -> int:
    """Return the address of a GL or extension function, or 0 if there is none."""
    address = api in _GET_ADDRESS and _exported(api, _GET_ADDRESS[api])(name.encode())
    # WGL returns one of these for GL 1.1's functions, and exports them instead.
    if address in (None, 0, 1, 2, 3, c_void_p(-1).value):
        return ctypes.cast(getattr(library(api), name, 0), c_void_p).value or 0
    return int(address)


def load_function(api: str, name: str) -> Callable[..., Any]:
    if not (address := address_of(api, name)):
        raise MachineError(f"This GL driver has no {name}.")
    return _prototype(*_SIGNATURES[name])(address)


@dataclass(frozen=True)
class Binding:
    api: str
    context: int
    display: int = 0  # the X or EGL display, WGL's device context, or CGL's share group
    surface: int = 0

    def is_current(self) -> bool:
        return _exported(self.api, _GET_CONTEXT[self.api])() == self.context

    def activate(self) -> None:
        if not self.is_current():
            release_current()
            self.make_current(self.context, self.surface)

    def make_current(self, context: int, surface: int) -> None:
        if self.api == "cgl":
            _exported("cgl", "CGLSetCurrentContext")(context)
        elif self.api == "wgl":
            _exported("wgl", "wglMakeCurrent")(self.display, context)
        else:
            name = "eglMakeCurrent" if self.api == "egl" else "glXMakeContextCurrent"
            _exported(self.api, name)(self.display, surface, surface, context)

    @property
    def is_surfaceless(self) -> bool:
        return self.api in ("egl", "glx") and not self.surface

    def surface_size_pixels(self) -> tuple[int, int] | None:
        """Return the window's size, which GL itself does not know, or None if it is unknown, as on macOS."""
        width, height = c_int(), c_int()
        if self.api == "glx" and self.surface:
            _exported("glx", "glXQueryDrawable")(self.display, self.surface, GL.GLX_WIDTH, byref(width))
            _exported("glx", "glXQueryDrawable")(self.display, self.surface, GL.GLX_HEIGHT, byref(height))
        elif self.api == "egl" and self.surface:
            _exported("egl", "eglQuerySurface")(self.display, self.surface, GL.EGL_WIDTH, byref(width))
            _exported("egl", "eglQuerySurface")(self.display, self.surface, GL.EGL_HEIGHT, byref(height))
        elif sys.platform == "win32":
            user32, rectangle = ctypes.WinDLL("user32"), (c_long * 4)()
            user32.WindowFromDC.restype = c_void_p
            user32.GetClientRect(c_void_p(user32.WindowFromDC(c_void_p(self.display))), rectangle)
            _, _, width.value, height.value = rectangle
        return (width.value, height.value) if width.value and height.value else None


def current_binding() -> Binding | None:
    for api in _LIBRARIES:
        if not library(api) or not (context := _exported(api, _GET_CONTEXT[api])()):
            continue
        if api == "cgl":
            return Binding(api, context, _exported(api, "CGLGetShareGroup")(context))
        if api == "wgl":
            return Binding(api, context, _exported(api, "wglGetCurrentDC")())
        if api == "glx":
            display = _exported(api, "glXGetCurrentDisplay")()
            surface = _exported(api, "glXGetCurrentDrawable")()
        else:
            display = _exported(api, "eglGetCurrentDisplay")()
            surface = _exported(api, "eglGetCurrentSurface")(GL.EGL_DRAW)
        return Binding(api, context, display, surface or 0)
    return None


def release_current() -> None:
    """Leave no context current: libglvnd refuses to switch straight between an EGL context and a GLX one."""
    if binding := current_binding():
        binding.make_current(0, 0)
