"""A live viewer on a made-up surface, whose input comes from the test."""

import contextlib
import threading

from interop import InputEvent
from interop.demo.app.loop import FrameLoop
from interop.demo.app.options import RunOptions
from interop.demo.app.outputs import Console
from interop.demo.app.surfaces import Surface
from interop.demo.app.viewer import Viewer
from interop.demo.scenes.catalog import choose_in_python
from interop.video import stills


class ScriptedSurface(Surface):
    live = True
    size_pixels = None

    def __init__(self):
        self.events, self.title, self.messages = [], "", []

    def show(self, size):
        self.size_pixels = size

    def poll(self, wait_seconds=0):
        events, self.events = self.events, []
        return events

    def set_status(self, status):
        self.status, self.title = status, status.title

    def send(self, *events):
        """Make one frame after these events, and return its picture."""
        self.events += events
        assert self.viewer.next_frame()
        return stills.pixels(self.loop.canvas).astype(int)

    def control(self, name):
        return next(control for control in self.status.controls if control.name == name)

    def press(self, *keys):
        return self.send(*(InputEvent("key", key=key) for key in keys))


@contextlib.contextmanager
def viewing(bridge, scene, size=(64, 36), fps=1000, has_panel=False):
    surface = ScriptedSurface()
    surface.has_panel = has_panel
    options = RunOptions(choose_in_python(scene, {}), serve=True, uncapped=True)
    console = Console(*[surface.messages.append] * 3)
    with FrameLoop(bridge, options.choice, size, fps, surface, options.demo, reloads=True) as surface.loop:
        surface.viewer = Viewer(options, surface.loop, threading.Event(), console)
        with surface.viewer.opened():
            yield surface
