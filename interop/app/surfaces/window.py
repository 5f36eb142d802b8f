"""The surface that is a GLFW window, with its mouse and keys as events that do not depend on GLFW."""

from __future__ import annotations

import glfw
import moderngl

from interop.app.surfaces.contract import DrawOver, OnPointer, Surface
from interop.graphics.window import Window
from interop.scenes.contract import InputEvent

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


class WindowSurface(Surface):
    live = True

    def __init__(self, window: Window) -> None:
        self._window, self._handle = window, window.handle
        self._pointer_listener: OnPointer | None = None
        self._events: list[InputEvent] = []
        self._held_at: tuple[float, float] | None = None
        self._cursor = (0.0, 0.0)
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
        self._window.present(canvas, over)

    def on_pointer(self, listener: OnPointer) -> None:
        self._pointer_listener = listener

    def set_title(self, title: str) -> None:
        glfw.set_window_title(self._handle, title)

    def toggle_full_screen(self) -> None:
        self._window.toggle_full_screen()

    def poll(self, wait_seconds: float = 0) -> list[InputEvent]:
        if wait_seconds > 0:
            glfw.wait_events_timeout(wait_seconds)
        else:
            glfw.poll_events()
        events, self._events = self._events, []
        return events

    def _on_key(self, _: object, key: int, scancode: int, action: int, modifiers: int) -> None:
        if key == glfw.KEY_UNKNOWN:
            return
        # The letter printed on the key in this layout; on a non-Latin layout, the US key in its place.
        name = _KEY_NAMES.get(key) or glfw.get_key_name(key, scancode)
        if name and not name.isascii() and glfw.KEY_A <= key <= glfw.KEY_Z:
            name = chr(key)
        if name and (action == glfw.PRESS or (action == glfw.REPEAT and name in _REPEATING)):
            self._events.append(InputEvent("key", *self._cursor, key=name.lower()))

    def _on_button(self, _: object, button: int, action: int, modifiers: int) -> None:
        if button == glfw.MOUSE_BUTTON_LEFT:
            self._held_at = self._cursor if action == glfw.PRESS else None
            self._tell_pointer()

    def _on_move(self, _: object, x: float, y: float) -> None:
        # The cursor is in window units, which on HiDPI are not pixels.
        width, height = glfw.get_window_size(self._handle)
        self._cursor = x, y = (2 * x - width) / max(height, 1), 1 - 2 * y / max(height, 1)
        self._tell_pointer()
        if self._held_at:
            self._events.append(InputEvent("drag", x, y, x - self._held_at[0], y - self._held_at[1]))
            self._held_at = x, y

    def _tell_pointer(self) -> None:
        if self._pointer_listener:
            self._pointer_listener(*self._cursor, self._held_at is not None)

    def _on_scroll(self, _: object, dx: float, dy: float) -> None:
        self._events.append(InputEvent("scroll", *self._cursor, dx, dy))
