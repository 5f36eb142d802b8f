"""A GLFW window and its GL context."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from types import SimpleNamespace

import glfw
import moderngl

from interop.errors import MachineError
from interop.sharing.gl import framebuffers, glfw_session
from interop.sharing.gl.calls import Calls


class Window:
    def __init__(self, *, egl: bool = False, virtual: bool = False) -> None:
        self._windowed_box: tuple[int, int, int, int] | None = None
        with contextlib.ExitStack() as stack:
            stack.enter_context(glfw_session.joined(virtual))
            with glfw_session.errors_raised():
                if not (handle := self._create(egl)):
                    raise MachineError
            stack.callback(glfw.destroy_window, handle)
            self.handle, self._resources = handle, stack.pop_all()
        glfw.make_context_current(handle)
        # Pacing is by the clock: waiting for vertical sync as well would cap a measurement.
        glfw.swap_interval(0)
        loader = SimpleNamespace(
            load_opengl_function=lambda name: glfw.get_proc_address(name) or 0, release=lambda: None
        )
        moderngl.init_context(loader)
        self.gl = moderngl.get_context()
        # Or what the caller has kept of this context would pass for the next one's, which may get its address.
        self._resources.callback(self.gl.release)
        self._calls = Calls(self.gl)

    def _create(self, egl: bool) -> glfw._GLFWwindowPointerT | None:
        glfw.default_window_hints()
        for hint, value in {
            glfw.CONTEXT_VERSION_MAJOR: 3,
            glfw.CONTEXT_VERSION_MINOR: 3,
            glfw.OPENGL_PROFILE: glfw.OPENGL_CORE_PROFILE,
            glfw.OPENGL_FORWARD_COMPAT: True,
            glfw.CONTEXT_CREATION_API: glfw.EGL_CONTEXT_API if egl else glfw.NATIVE_CONTEXT_API,
            glfw.VISIBLE: False,
            glfw.DEPTH_BITS: 0,
            glfw.STENCIL_BITS: 0,
            glfw.ALPHA_BITS: 0,
        }.items():
            glfw.window_hint(hint, value)
        handle = glfw.create_window(640, 360, "interop", None, None)
        glfw.default_window_hints()  # or the caller's next window would be invisible
        return handle

    def show(self, size: tuple[int, int]) -> None:
        """Appear, once there is something to draw. `size` is scaled up on a HiDPI monitor."""
        # macOS and Wayland scale a window's pixels themselves; X11 and Windows leave it to us.
        own_scale = self.size_pixels[0] / glfw.get_window_size(self.handle)[0]
        scale = glfw.get_window_content_scale(self.handle)[0] / own_scale
        glfw.set_window_size(self.handle, round(size[0] * scale), round(size[1] * scale))
        glfw.show_window(self.handle)

    def hide(self) -> None:
        if self._windowed_box:
            self.toggle_full_screen()
        glfw.hide_window(self.handle)
        glfw.set_window_should_close(self.handle, False)
        glfw.poll_events()

    @property
    def size_pixels(self) -> tuple[int, int]:
        return glfw.get_framebuffer_size(self.handle)

    def present(
        self,
        picture: moderngl.Framebuffer,
        over: Callable[[moderngl.Framebuffer, tuple[int, int]], None] | None = None,
    ) -> None:
        """Show a picture as large as fits, keeping its shape, and what `over` then draws."""
        size = self.size_pixels
        box = framebuffers.largest_box(picture.size, within=size)
        if box != (0, 0, *size):
            self.gl.screen.viewport = (0, 0, *size)
            self.gl.screen.clear()
        self._calls.blit(picture.glo, picture.size, 0, box)
        if over:
            over(self.gl.screen, size)
        glfw.swap_buffers(self.handle)

    def toggle_full_screen(self) -> None:
        if self._windowed_box:
            glfw.set_window_monitor(self.handle, None, *self._windowed_box, glfw.DONT_CARE)  # type: ignore[arg-type]
            self._windowed_box = None
        elif monitors := glfw.get_monitors():
            # Wayland tells no window where it is.
            x, y = (
                (0, 0) if glfw.get_platform() == glfw.PLATFORM_WAYLAND else glfw.get_window_pos(self.handle)
            )
            width, height = glfw.get_window_size(self.handle)
            self._windowed_box = (x, y, width, height)

            def distance(monitor: glfw._GLFWmonitorPointerT) -> float:
                left, top, across, down = glfw.get_monitor_workarea(monitor)
                return abs(complex(left + across / 2 - x - width / 2, top + down / 2 - y - height / 2))

            monitor = min(monitors, key=distance)
            mode = glfw.get_video_mode(monitor)
            glfw.set_window_monitor(self.handle, monitor, 0, 0, *mode.size, mode.refresh_rate)

    def close(self) -> None:
        self._resources.close()
