"""From what a mouse and a keyboard do to the events that scenes get, alike for every surface."""

from __future__ import annotations

from collections.abc import Callable

from interop.demo.scenes.contract import Button, InputEvent, InputKind, Modifier


class Pointer:
    def __init__(self, send: Callable[[InputEvent], None]) -> None:
        self._send = send
        self._x = self._y = 0.0
        self._held: list[Button] = []
        self.modifiers: frozenset[Modifier] = frozenset()

    def _tell(
        self, kind: InputKind, dx: float = 0, dy: float = 0, key: str = "", button: Button = "left"
    ) -> None:
        self._send(InputEvent(kind, self._x, self._y, dx, dy, key, button, self.modifiers))

    def move(self, x: float, y: float) -> None:
        dx, dy, self._x, self._y = x - self._x, y - self._y, x, y
        self._tell("move", dx, dy)
        for button in self._held:
            self._tell("drag", dx, dy, button=button)

    def button(self, button: Button, is_down: bool) -> None:
        if is_down and button not in self._held:
            self._held.append(button)
            self._tell("press", button=button)
        elif not is_down and button in self._held:
            self._held.remove(button)
            self._tell("release", button=button)

    def let_go(self) -> None:
        for button in list(self._held):
            self.button(button, is_down=False)

    def scroll(self, dx: float, dy: float) -> None:
        self._tell("scroll", dx, dy)

    def key(self, name: str, is_down: bool) -> None:
        self._tell("key" if is_down else "key_release", key=name)
