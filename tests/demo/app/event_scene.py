"""A scene for tests of input. It writes down each event, and its picture changes in every frame.

It stands still for as long as there is a file called `wait`.
"""

import json
import time
import typing
from pathlib import Path

import interop

MARKUP = '<img src=x onerror="document.title=1">'


def wait():
    while Path("wait").exists():
        Path("waiting").touch()
        time.sleep(0.01)


class EventScene(interop.Scene):
    class Parameters:
        blue: float = interop.parameter(0.5, MARKUP, minimum=0, maximum=1, live=True)
        count: int = interop.parameter(2, minimum=0, maximum=9, live=True)
        mood: typing.Literal["calm", MARKUP] = "calm"

        def __post_init__(self):
            if self.count > 7:
                raise interop.UsageError(f"Too many for {MARKUP}.")

    input_kinds = ("drag", "scroll", "key", "press", "release", "move", "key_release")
    red = 0

    def resize(self, size):
        wait()

    def step(self, frame):
        wait()
        self.number = frame.number

    def draw(self, view):
        view.target.clear(self.red, self.number % 64 / 64, self.parameters.blue, 1)

    def on_input(self, event):
        with open("events.jsonl", "a") as file:  # noqa: PTH123
            print(json.dumps(vars(event), default=sorted), file=file)
        self.red = self.red or event.key == "x"
        return event.key == "s"

    def demo_readings(self):
        return {MARKUP: MARKUP}
