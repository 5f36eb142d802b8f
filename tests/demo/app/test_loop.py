"""The loop's side of its contracts with surfaces and sinks."""

import pytest

import interop
from interop.demo.app.loop import FrameLoop
from interop.demo.app.surfaces import Surface
from interop.demo.scenes.catalog import Choice


class Counting(interop.Scene):
    """Its picture's red is the number of steps that it has taken."""

    steps = 0

    def step(self, frame):
        self.steps += 1

    def draw(self, view):
        self.bridge.gl.fbo.clear(self.steps / 255, 0, 0)


class Reds(Surface):
    """A surface or a sink, which notes the red of each frame that it gets."""

    live = True

    def __init__(self):
        self.seen = []

    def write(self, canvas):
        self.seen.append(canvas.read()[0])

    def present(self, canvas, over=None):
        self.write(canvas)


@pytest.fixture
def loop(bridge):
    choice = Choice("counting.py", Counting, Counting.Parameters())
    with FrameLoop(bridge, choice, (8, 8), fps=30, surface=Reds()) as loop:
        yield loop


def test_a_sink_gets_each_new_frame_once_and_a_surface_each_that_is_presented(loop):
    sink = Reds()
    with loop.feeding(sink.write):
        for options in ({}, {"advance": False}, {"present": False}, {}):
            loop.frame(**options)
    assert sink.seen == [1, 2, 3]
    assert loop.surface.seen == [1, 1, 3]


def test_a_sink_gets_only_the_frames_of_its_block(loop):
    outer, inner = Reds(), Reds()
    loop.run(1)
    with loop.feeding(outer.write):
        loop.frame()
        with loop.feeding(inner.write):
            loop.frame()
        loop.frame()
    loop.run(1)
    assert (outer.seen, inner.seen) == ([2, 3, 4], [3])


def test_a_restart_or_a_resize_costs_a_sink_no_frame(loop):
    sink = Reds()
    with loop.feeding(sink.write):
        loop.frame()
        loop.resize((4, 4))
        loop.frame()
        loop.restart()
        loop.frame()
    assert sink.seen == [1, 2, 1]
