"""A real desktop to test windows on: Xvfb, a window manager, and xdotool for a user's hands."""

import contextlib
import subprocess

import numpy as np

from interop.sharing.gl import xvfb
from interop.system import children
from tests import commands, tools
from tests.commands import until


class Desktop:
    def __init__(self, display):
        self.variables = {"DISPLAY": display, "WAYLAND_DISPLAY": None, "XDG_SESSION_TYPE": None}

    def run(self, *command, **options):
        return subprocess.run(
            list(map(str, command)),
            env=commands.environment(**self.variables),
            capture_output=True,
            **options,
        ).stdout

    def xdotool(self, *arguments):
        return self.run("xdotool", *arguments).decode().strip()

    def window(self, process, title="interop .*FPS"):
        def find():
            assert process.poll() is None, process.communicate()
            return self.xdotool("search", "--onlyvisible", "--name", title)

        window = Window(self, until(find))
        window.xdotool("windowactivate", "--sync", window.id)
        return window


class Window:
    def __init__(self, desktop, window_id):
        self.desktop, self.id, self.xdotool = desktop, window_id, desktop.xdotool

    @property
    def title(self):
        return self.xdotool("getwindowname", self.id)

    def press(self, key):
        self.xdotool("key", key)

    def drag(self, right, down, button=1):
        self.xdotool("mousemove", "--window", self.id, 50, 50, "sleep", 0.2, "mousedown", button)
        self.xdotool("mousemove_relative", "--", right, down, "sleep", 0.2, "mouseup", button)

    def scroll(self, clicks):
        self.xdotool(
            "mousemove", "--window", self.id, 50, 50, "click", "--repeat", abs(clicks), 4 if clicks > 0 else 5
        )

    def picture(self):
        """What the X server shows of the window, as RGB."""
        dump = until(lambda: self.desktop.run("xwd", "-silent", "-nobdrs", "-id", self.id))
        header = np.frombuffer(dump[:100], ">u4")
        width, height, row_bytes = int(header[4]), int(header[5]), int(header[12])
        rows = np.frombuffer(dump[-height * row_bytes :], np.uint8).reshape(height, -1, 4)
        return rows[:, :width, 2::-1].astype(int)

    def shows(self, condition):
        """Waits for a picture that meets the condition, and gives it."""
        return until(lambda: [picture] if condition(picture := self.picture()) else None)[0]

    def shows_other_than(self, picture):
        return self.shows(lambda now: not np.array_equal(now, picture))


@contextlib.contextmanager
def running():
    tools.require("Xvfb", "openbox", "xdotool", "xwd")
    with xvfb.virtual_server() as display:
        desktop = Desktop(display)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        manager = children.start(["openbox"], env=commands.environment(**desktop.variables), **quiet)
        try:
            until(lambda: desktop.xdotool("get_num_desktops").isdigit())
            yield desktop
        finally:
            children.stop(manager)
