"""A GLFW window with its GL context, and GLFW's one connection to a screen, which the caller's windows share."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import glfw
import moderngl

from interop.errors import MachineError
from interop.sharing.gl import framebuffers, wayland, xvfb
from interop.sharing.gl.binding import current_binding
from interop.sharing.gl.calls import Calls, wrap_current_context
from interop.system.drivers import loaded


def _checked(function: Callable[..., Any], *arguments: object) -> Any:
    """Call a GLFW function, and raise if it fails. pyGLFW gives the reason only as a warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = function(*arguments)
    if not result:
        reason = str(caught[0].message).partition(") ")[2] if caught else "GLFW gave no reason"
        raise MachineError(reason.removeprefix("b").strip("'\""))
    return result


def _is_glfw_initialised() -> bool:
    with warnings.catch_warnings(), contextlib.suppress(glfw.GLFWError):
        warnings.simplefilter("ignore")
        return bool(glfw.get_timer_frequency())
    return False


def _lacks_seat() -> bool:
    """Return whether GLFW would use a compositor with no input devices, such as a headless Weston, and crash."""
    if not glfw.platform_supported(glfw.PLATFORM_WAYLAND) or glfw.get_version() >= (3, 5):
        return False
    offered = wayland.interfaces(wayland.desktops_socket())
    return bool(offered) and "wl_seat" not in offered


class _Glfw:
    """Starts GLFW for the first window, unless the caller has, and terminates it only where that is safe."""

    def __init__(self) -> None:
        self._window_count = 0
        self._is_virtual = False
        self._shutdown: contextlib.ExitStack | None = None  # None unless it was started here

    @contextlib.contextmanager
    def in_use(self, virtual: bool) -> Iterator[None]:
        if virtual and not self._is_virtual:
            self._terminate_if_idle()
        if not _is_glfw_initialised():
            self._start(virtual)
        elif virtual and not self._is_virtual:
            raise MachineError("this process already has windows on another screen")
        self._window_count += 1
        failed = True
        try:
            yield
            failed = False
        finally:
            self._window_count -= 1
            # Otherwise GLFW stays up: the caller may have made windows since, which terminating would destroy.
            if self._is_virtual or failed:
                self._terminate_if_idle()

    def _start(self, virtual: bool) -> None:
        with contextlib.ExitStack() as stack:
            if virtual:
                display_name = stack.enter_context(xvfb.virtual_server())
                stack.enter_context(loaded.variables_set({"DISPLAY": display_name}))
            elif _lacks_seat():
                stack.enter_context(wayland.seat_added())
            glfw.init_hint(glfw.PLATFORM, glfw.PLATFORM_X11 if virtual else glfw.ANY_PLATFORM)
            _checked(glfw.init)
            stack.callback(glfw.terminate)
            self._shutdown, self._is_virtual = stack.pop_all(), virtual

    def _terminate_if_idle(self) -> None:
        if self._shutdown and not self._window_count:
            self._shutdown.close()
            self._shutdown, self._is_virtual = None, False


_glfw = _Glfw()


class Window:
    """A window that stays hidden until `show`."""

    def __init__(self, *, egl: bool = False, virtual: bool = False) -> None:
        self._windowed_box: tuple[int, int, int, int] | None = None
        with contextlib.ExitStack() as stack:
            stack.enter_context(_glfw.in_use(virtual))
            self.handle = _checked(self._create, egl)
            stack.callback(glfw.destroy_window, self.handle)
            glfw.make_context_current(self.handle)
            if not current_binding():  # GLFW can do without the library through which GL is called here
                raise MachineError("libGL.so.1 is missing (Debian and Ubuntu: apt install libgl1)")
            self._resources = stack.pop_all()
        # Pacing is by the clock: waiting for vertical sync as well would cap a measurement.
        glfw.swap_interval(0)
        self.gl = wrap_current_context(lambda name: glfw.get_proc_address(name) or 0)
        # Unless it is released, objects kept from this context would pass for those of the next at its address.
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
        """Show the window at `size`, which is scaled up on a HiDPI monitor."""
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
        """Show a picture as large as fits, keeping its shape. `over` may draw on top of it."""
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
            knows_position = glfw.get_platform() != glfw.PLATFORM_WAYLAND
            x, y = glfw.get_window_pos(self.handle) if knows_position else (0, 0)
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
