"""The window's mouse and keys, as events that do not depend on GLFW."""

from __future__ import annotations

from collections.abc import Callable

import glfw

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


class Controls:
    def __init__(self, window: Window, on_mouse: Callable[[float, float, bool], None]) -> None:
        """`on_mouse` hears of each move and click: the place, and whether the button is held."""
        self._handle, self._on_mouse = window.handle, on_mouse
        self._events: list[InputEvent] = []
        self._held_at: tuple[float, float] | None = None
        self._cursor = (0.0, 0.0)
        glfw.set_key_callback(self._handle, self._on_key)
        glfw.set_mouse_button_callback(self._handle, self._on_button)
        glfw.set_cursor_pos_callback(self._handle, self._on_move)
        glfw.set_scroll_callback(self._handle, self._on_scroll)

    def poll(self, wait_seconds: float = 0) -> list[InputEvent]:
        if wait_seconds > 0:
            glfw.wait_events_timeout(wait_seconds)
        else:
            glfw.poll_events()
        events, self._events = self._events, []
        return events

    def _on_key(self, _: object, key: int, scancode: int, action: int, modifiers: int) -> None:
        # The letter printed on the key in this layout; on a non-Latin layout, the US key in its place.
        name = _KEY_NAMES.get(key) or (glfw.get_key_name(key, scancode) if key != glfw.KEY_UNKNOWN else None)
        if name and not name.isascii() and glfw.KEY_A <= key <= glfw.KEY_Z:
            name = chr(key)
        if name and (action == glfw.PRESS or (action == glfw.REPEAT and name in _REPEATING)):
            self._events.append(InputEvent("key", *self._cursor, key=name.lower()))

    def _on_button(self, _: object, button: int, action: int, modifiers: int) -> None:
        if button == glfw.MOUSE_BUTTON_LEFT:
            self._held_at = self._cursor if action == glfw.PRESS else None
            self._on_mouse(*self._cursor, bool(self._held_at))

    def _on_move(self, _: object, x: float, y: float) -> None:
        # The cursor is in window units, which on HiDPI are not pixels.
        width, height = glfw.get_window_size(self._handle)
        self._cursor = x, y = (2 * x - width) / max(height, 1), 1 - 2 * y / max(height, 1)
        self._on_mouse(x, y, bool(self._held_at))
        if self._held_at:
            self._events.append(InputEvent("drag", x, y, x - self._held_at[0], y - self._held_at[1]))
            self._held_at = x, y

    def _on_scroll(self, _: object, dx: float, dy: float) -> None:
        self._events.append(InputEvent("scroll", *self._cursor, dx, dy))
