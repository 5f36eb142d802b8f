"""Where frames are shown and input comes from. `contract.py` states what a back end does."""

from interop.demo.app.surfaces.contract import Surface
from interop.demo.app.surfaces.offscreen import OffscreenSurface
from interop.sharing.gl.display import Display


def for_display(display: Display) -> Surface:
    if display.kind != "window":
        return OffscreenSurface()
    from interop.demo.app.surfaces.window import WindowSurface  # loads GLFW, which EGL does without

    assert display.window
    return WindowSurface(display.window)
