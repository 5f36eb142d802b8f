"""The window-system binding (GLX, EGL, WGL or CGL) behind the GL context that is current."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_void_p
from dataclasses import dataclass
from typing import Any

if sys.platform == "win32":
    _LIBRARIES = {"wgl": "opengl32.dll"}
    _Library, PROTOTYPE = ctypes.WinDLL, ctypes.WINFUNCTYPE
else:
    _LIBRARIES = (
        {"cgl": "/System/Library/Frameworks/OpenGL.framework/OpenGL"}
        if sys.platform == "darwin"
        else {"egl": "libEGL.so.1", "glx": "libGL.so.1"}
    )
    _Library, PROTOTYPE = ctypes.CDLL, ctypes.CFUNCTYPE

_GET_CONTEXT = {
    "egl": "eglGetCurrentContext",
    "glx": "glXGetCurrentContext",
    "wgl": "wglGetCurrentContext",
    "cgl": "CGLGetCurrentContext",
}
_GET_ADDRESS = {"egl": "eglGetProcAddress", "glx": "glXGetProcAddressARB", "wgl": "wglGetProcAddress"}
_EGL_DRAW = 0x3059


@functools.cache
def library(api: str) -> ctypes.CDLL | None:
    try:
        # Global, because Mesa's OpenCL looks for eglGetProcAddress and its kin among global symbols.
        return _Library(_LIBRARIES[api], ctypes.RTLD_GLOBAL)
    except (OSError, KeyError):
        return None


@functools.cache
def exported(api: str, name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return PROTOTYPE(result, *arguments)((name, library(api)))  # type: ignore[arg-type]


def address_of(api: str, name: str) -> int:
    """The address of a GL or extension function; 0 if there is none."""
    address = api in _GET_ADDRESS and exported(api, _GET_ADDRESS[api], c_void_p, c_char_p)(name.encode())
    # WGL answers for GL 1.1 functions with one of these, and exports them instead.
    if address in (None, 0, 1, 2, 3, c_void_p(-1).value):
        return ctypes.cast(getattr(library(api), name, 0), c_void_p).value or 0
    return int(address)


@dataclass(frozen=True)
class Binding:
    api: str
    context: int
    display: int = 0  # the X or EGL display, WGL's device context, or CGL's share group
    surface: int = 0

    def is_current(self) -> bool:
        return exported(self.api, _GET_CONTEXT[self.api], c_void_p)() == self.context

    def activate(self) -> None:
        if not self.is_current():
            release_current()
            self.make_current(self.context, self.surface)

    def make_current(self, context: int, surface: int) -> None:
        if self.api == "cgl":
            exported("cgl", "CGLSetCurrentContext", c_int, c_void_p)(context)
        elif self.api == "wgl":
            exported("wgl", "wglMakeCurrent", c_int, c_void_p, c_void_p)(self.display, context)
        else:
            name = "eglMakeCurrent" if self.api == "egl" else "glXMakeContextCurrent"
            exported(self.api, name, c_int, *[c_void_p] * 4)(self.display, surface, surface, context)


def current_binding() -> Binding | None:
    for api in _LIBRARIES:
        if not library(api) or not (context := exported(api, _GET_CONTEXT[api], c_void_p)()):
            continue
        if api == "cgl":
            return Binding(api, context, exported(api, "CGLGetShareGroup", c_void_p, c_void_p)(context))
        if api == "wgl":
            return Binding(api, context, exported(api, "wglGetCurrentDC", c_void_p)())
        if api == "glx":
            display = exported(api, "glXGetCurrentDisplay", c_void_p)()
            surface = exported(api, "glXGetCurrentDrawable", c_void_p)()
        else:
            display = exported(api, "eglGetCurrentDisplay", c_void_p)()
            surface = exported(api, "eglGetCurrentSurface", c_void_p, c_int)(_EGL_DRAW)
        return Binding(api, context, display, surface or 0)
    return None


def release_current() -> None:
    """libglvnd refuses to make an EGL context current over a GLX one, and the reverse."""
    if binding := current_binding():
        binding.make_current(0, 0)
