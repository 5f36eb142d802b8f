"""A scene for tests of input. It prints each event, and its picture changes in every frame."""

import json
from dataclasses import dataclass

import interop


class Stage(interop.Scene):
    @dataclass(frozen=True)
    class Parameters:
        wants_all: bool = False

    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        self.red = 0
        if parameters.wants_all:
            self.input_kinds = ("drag", "scroll", "key", "press", "release", "move", "key_release")

    def step(self, frame):
        self.number = frame.number

    def draw(self, view):
        view.target.clear(self.red, self.number % 64 / 64, 0.5, 1)

    def on_input(self, event):
        with open("events.jsonl", "a") as file:  # noqa: PTH123
            print(json.dumps(vars(event), default=sorted), file=file)
        self.red = self.red or event.key == "x"
        return False
