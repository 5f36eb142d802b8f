"""A surface shows frames and gives input. There is one for a window, and one for a browser or a notebook."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import moderngl

from interop.demo.app.status import Status
from interop.demo.scenes.contract import Button, InputEvent, InputKind, Modifier
from interop.sharing.gl.display import Display

DrawOver = Callable[[moderngl.Framebuffer, tuple[int, int]], None]  # given a target, and its size in pixels


@dataclass(frozen=True)
class Command:
    """The press of a panel's button. Unlike a key, it never goes to the scene."""

    name: str


@dataclass(frozen=True)
class Edit:
    """A new value from one of a panel's controls."""

    name: str
    value: object


class Surface:
    """This base class is the offscreen surface, which does nothing. Others override what they can do."""

    live = False  # someone watches it, so frames are presented and paced
    has_panel = False  # it shows the status and the controls itself, and needs no overlay

    @property
    def shows_readings(self) -> bool:
        """Whether its panel's readings are in view."""
        return False

    def show(self, size: tuple[int, int]) -> None:
        """Appear, before the first frame."""

    @property
    def size_pixels(self) -> tuple[int, int] | None:
        """The size at which it shows frames, or None while it shows none, as when it is minimised."""
        return None

    @property
    def closed(self) -> bool:
        """Whether its user has asked to end."""
        return False

    def present(self, canvas: moderngl.Framebuffer, over: DrawOver | None = None) -> None:
        """Show a frame, and what `over` then draws, which stays out of the canvas."""

    def poll(self, wait_seconds: float = 0) -> Sequence[InputEvent | Command | Edit]:
        """Return the input since the last call, waiting up to that long for some."""
        return ()

    def set_status(self, status: Status) -> None:
        pass

    def toggle_full_screen(self) -> None:
        pass

    def close(self) -> None:
        """Free what it holds, while the GL context is still there."""


def for_display(display: Display | None) -> Surface:
    if not (display and display.kind == "window" and display.window):
        return Surface()
    from interop.demo.app.surfaces.window import WindowSurface  # loads GLFW, which EGL does without

    return WindowSurface(display.window)


class InputTracker:
    """Turns what a mouse and a keyboard do into the events that scenes get, alike for every surface."""

    def __init__(self, send: Callable[[InputEvent], None]) -> None:
        self._send = send
        self._x = self._y = 0.0
        self._held: list[Button] = []
        self.modifiers: frozenset[Modifier] = frozenset()

    def _emit(
        self, kind: InputKind, dx: float = 0, dy: float = 0, key: str = "", button: Button = "left"
    ) -> None:
        self._send(InputEvent(kind, self._x, self._y, dx, dy, key, button, self.modifiers))

    def move(self, x: float, y: float) -> None:
        dx, dy, self._x, self._y = x - self._x, y - self._y, x, y
        self._emit("move", dx, dy)
        for button in self._held:
            self._emit("drag", dx, dy, button=button)

    def button(self, button: Button, is_down: bool) -> None:
        if is_down and button not in self._held:
            self._held.append(button)
            self._emit("press", button=button)
        elif not is_down and button in self._held:
            self._held.remove(button)
            self._emit("release", button=button)

    def release_buttons(self) -> None:
        for button in list(self._held):
            self.button(button, is_down=False)

    def scroll(self, dx: float, dy: float) -> None:
        self._emit("scroll", dx, dy)

    def key(self, name: str, is_down: bool) -> None:
        self._emit("key" if is_down else "key_release", key=name)
