"""The controls that the overlay and the page share."""

import numpy as np
import pytest

from interop import InputEvent
from interop.demo.app.surfaces import Command, Edit
from tests.demo.app.scripted import viewing


def test_an_edit_can_do_only_what_a_control_can(bridge):
    with viewing(bridge, "nbody:bodies=40,tracers=0", has_panel=True) as live:
        before = live.loop.parameters
        live.send(Edit("save", "a.npz"), Edit("load", "a.csv"), Edit("exposure", "1"), Edit("nothing", 1))
        assert live.loop.parameters == before
        live.send(Edit("solver", "guess"))
        assert "must be one of" in live.status.messages[-1].text
        live.send(Edit("bodies", 10**7), Edit("exposure", 1.5))
        assert (live.loop.parameters.bodies, live.control("exposure").value) == (320, 1.5)


@pytest.fixture
def fractal(bridge):
    with viewing(bridge, "mandelbrot:samples=1,iterations=50", has_panel=True) as live:
        yield live


def view_of(live):
    live.send(Command("pause"))
    return [live.control(name).value for name in ("real", "imaginary", "zoom")]


def test_mandelbrots_sliders_follow_the_view_and_move_it_and_reset_forgets_both(fractal):
    first, destination = fractal.send(), fractal.loop.parameters
    fractal.send(InputEvent("scroll", x=-0.2, y=0.1, dy=40))
    summary = fractal.loop.scene.summary()
    assert view_of(fractal) == [*summary["centre"], summary["zoom"]]

    slider = fractal.control("real").slider
    fractal.send(Edit("real", slider.value_at(0.75)))
    half_height = 1.2 / summary["zoom"]
    assert (view_of(fractal)[0] - summary["centre"][0]) / half_height == pytest.approx(1, abs=0.02)
    assert fractal.control("real").slider == slider  # or it would run away under the pointer
    fractal.send(Edit("zoom", 3))
    assert fractal.loop.scene.summary()["zoom"] == pytest.approx(3)
    assert np.array_equal(fractal.send(Command("reset")), first)
    assert fractal.loop.parameters == destination


@pytest.mark.parametrize("button", ["left", "right", "middle"])
def test_mandelbrot_pans_with_any_button_and_then_obeys_a_program(fractal, button):
    fractal.send()
    real = view_of(fractal)[0]
    fractal.send(InputEvent("drag", dx=0.5, button=button))
    assert view_of(fractal)[0] == pytest.approx(real - 0.6)
    fractal.loop.change({"real": 0.25})
    assert view_of(fractal)[0] == 0.25
