"""A scene for tests of input. It writes down each event, and its picture changes in every frame."""

import json

import interop


class EventScene(interop.Scene):
    input_kinds = ("drag", "scroll", "key", "press", "release", "move", "key_release")
    red = 0

    def step(self, frame):
        self.number = frame.number

    def draw(self, view):
        view.target.clear(self.red, self.number % 64 / 64, 0.5, 1)

    def on_input(self, event):
        with open("events.jsonl", "a") as file:  # noqa: PTH123
            print(json.dumps(vars(event), default=sorted), file=file)
        self.red = self.red or event.key == "x"
        return False
