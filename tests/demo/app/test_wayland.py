"""The demo's window under Weston, with no X server that it could use."""

import pytest

from interop.gate.targets.program import screens
from interop.sharing.gl import wayland, xvfb
from tests import commands, tools

pytestmark = pytest.mark.slow
WAVE = (
    "run",
    "simplegl:mesh=16",
    "--size",
    "64x36",
    "--transport",
    "copy",
    "--frames",
    3,
    "--display",
    "window",
)


def on(socket):
    return {
        "WAYLAND_DISPLAY": str(socket),
        "DISPLAY": None,
        "PYGLFW_LIBRARY_VARIANT": None,
        "WAYLAND_DEBUG": "1",
    }


def require_frames_shown(socket):
    done = commands.interop(*WAVE, **on(socket))
    assert done.returncode == 0, done.stderr
    assert ".set_title(" in done.stderr
    assert done.stderr.count(".attach(wl_buffer") >= 3


def test_the_window_shows_its_frames():
    tools.require("weston", "Xvfb")
    with xvfb.virtual_server() as display, screens.weston("x11", "--use-pixman", display=display) as socket:
        require_frames_shown(socket)


def test_the_window_opens_under_a_compositor_with_no_input_devices():
    tools.require("weston")
    with screens.weston("headless") as socket:
        assert "wl_seat" not in wayland.interfaces(socket)
        require_frames_shown(socket)
