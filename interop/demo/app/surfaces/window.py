"""The surface that is a GLFW window, with its mouse and keys as events that do not depend on GLFW."""

from __future__ import annotations

from typing import TYPE_CHECKING

import glfw
import moderngl

from interop.demo.app.status import Status
from interop.demo.app.surfaces import DrawOver, InputTracker, Surface
from interop.demo.scenes.contract import Button, InputEvent, Modifier
from interop.sharing.gl.window import Window

if TYPE_CHECKING:
    from interop.demo.render.gui import Gui

_KEY_NAMES = {
    glfw.KEY_SPACE: "space",
    glfw.KEY_ESCAPE: "escape",
    glfw.KEY_ENTER: "enter",
    glfw.KEY_TAB: "tab",
    glfw.KEY_LEFT: "left",
    glfw.KEY_RIGHT: "right",
    glfw.KEY_UP: "up",
    glfw.KEY_DOWN: "down",
    **{glfw.KEY_F1 + number: f"f{number + 1}" for number in range(12)},
}
_REPEATING = ("left", "right", "up", "down", ".")
_BUTTONS: dict[int, Button] = {
    glfw.MOUSE_BUTTON_LEFT: "left",
    glfw.MOUSE_BUTTON_MIDDLE: "middle",
    glfw.MOUSE_BUTTON_RIGHT: "right",
}
_MODIFIERS: dict[Modifier, tuple[int, int]] = {
    "shift": (glfw.KEY_LEFT_SHIFT, glfw.KEY_RIGHT_SHIFT),
    "control": (glfw.KEY_LEFT_CONTROL, glfw.KEY_RIGHT_CONTROL),
    "alt": (glfw.KEY_LEFT_ALT, glfw.KEY_RIGHT_ALT),
    "meta": (glfw.KEY_LEFT_SUPER, glfw.KEY_RIGHT_SUPER),
}


class WindowSurface(Surface):
    live = True

    def __init__(self, window: Window) -> None:
        self._window, self._handle = window, window.handle
        self._error = ""
        self._gui: Gui | None = None
        self._events: list[InputEvent] = []
        self._input = InputTracker(self._events.append)
        glfw.set_key_callback(self._handle, self._on_key)
        glfw.set_mouse_button_callback(self._handle, self._on_button)
        glfw.set_cursor_pos_callback(self._handle, self._on_move)
        glfw.set_scroll_callback(self._handle, self._on_scroll)

    def show(self, size: tuple[int, int]) -> None:
        self._window.show(size)

    @property
    def size_pixels(self) -> tuple[int, int] | None:
        size = self._window.size_pixels
        if 0 in size or glfw.get_window_attrib(self._handle, glfw.ICONIFIED):
            return None
        return size

    @property
    def closed(self) -> bool:
        return bool(glfw.window_should_close(self._handle))

    def present(self, canvas: moderngl.Framebuffer, over: DrawOver | None = None) -> None:
        def draw_over(target: moderngl.Framebuffer, size: tuple[int, int]) -> None:
            if over:
                over(target, size)
            if self._error and self._gui:
                self._gui.draw_error(target, size, self._error)

        self._window.present(canvas, draw_over)

    def set_status(self, status: Status) -> None:
        glfw.set_window_title(self._handle, status.title)
        self._error = status.error
        if self._error and not self._gui:
            from interop.demo.render.gui import Gui  # loads ImGui

            self._gui = Gui(self._window.gl)

    def toggle_full_screen(self) -> None:
        self._window.toggle_full_screen()

    def close(self) -> None:
        """Only hide the window, which belongs to its display and may be shown again."""
        self._window.hide()
        if self._gui:
            self._gui.close()
            self._gui = None

    def poll(self, wait_seconds: float = 0) -> list[InputEvent]:
        if wait_seconds > 0:
            glfw.wait_events_timeout(wait_seconds)
        else:
            glfw.poll_events()
        events = self._events.copy()
        self._events.clear()
        return events

    def _on_key(self, _: object, key: int, scancode: int, action: int, modifiers: int) -> None:
        if key == glfw.KEY_UNKNOWN:
            return
        # The letter printed on the key in this layout; on a non-Latin layout, the US key in its place.
        name = _KEY_NAMES.get(key) or glfw.get_key_name(key, scancode)
        if name and not name.isascii() and glfw.KEY_A <= key <= glfw.KEY_Z:
            name = chr(key)
        self._input.modifiers = frozenset(
            modifier
            for modifier, keys in _MODIFIERS.items()
            if any(glfw.get_key(self._handle, side) for side in keys)
        )
        if name and (action != glfw.REPEAT or name in _REPEATING):
            self._input.key(name.lower(), is_down=action != glfw.RELEASE)

    def _on_button(self, _: object, button: int, action: int, modifiers: int) -> None:
        if button in _BUTTONS:
            self._input.button(_BUTTONS[button], is_down=action == glfw.PRESS)

    def _on_move(self, _: object, x: float, y: float) -> None:
        # The cursor is in window units, which on HiDPI are not pixels.
        width, height = glfw.get_window_size(self._handle)
        self._input.move((2 * x - width) / max(height, 1), 1 - 2 * y / max(height, 1))

    def _on_scroll(self, _: object, dx: float, dy: float) -> None:
        self._input.scroll(dx, dy)
