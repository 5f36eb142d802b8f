"""Where programs draw. On one X server the second window covers the first, so each side gets a server of its own.

A program that can use only Wayland gets a Weston in the same way.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil

from interop.errors import MachineError
from interop.sharing import choices
from interop.sharing.gl import wayland, xvfb
from interop.system import children, hardware

VIRTUAL, DESKTOP, NONE = "virtual", "window", "egl"  # as --display calls them
_START_SECONDS, _POLL_SECONDS = 120, 0.01
_CHOICES_OF_TOOLKITS = (
    "CLUTTER_BACKEND",
    "EGL_PLATFORM",
    "ELECTRON_OZONE_PLATFORM_HINT",
    "GDK_BACKEND",
    "PYGLFW_LIBRARY_VARIANT",
    "QT_QPA_PLATFORM",
    "SDL_VIDEODRIVER",
    "SDL_VIDEO_DRIVER",
    "WINIT_UNIX_BACKEND",
)


def kind(asked: str) -> str:
    """Return where a program draws. On Xvfb only NVIDIA's driver uses the GPU, so any other GPU gets the desktop."""
    if asked == "auto":
        gpu = _gpu()
        return DESKTOP if gpu and gpu.vendor != "NVIDIA" and choices.has_screen() else VIRTUAL
    return DESKTOP if asked == "hidden" else asked  # a program opens its own window


def variables(asked: str, profile_env: Mapping[str, str], screen: int) -> dict[str, str | None]:
    """Return the variables for a program on screen 0 or 1. None removes a variable."""
    from interop.sharing.gl import display  # it needs moderngl, which comparing stored runs does not

    found = kind(asked)
    if found == NONE:
        return {**_without_wayland(), "DISPLAY": None, "XDG_SESSION_TYPE": None}
    steering = {}
    if not any(name in profile_env for name in display.CHOICES_OF_GPU):
        steering = display.steering(_gpu(), hardware.installed_gpus(), own_screen=found == VIRTUAL)
    if found == DESKTOP:
        return {**steering}
    return {**steering, **_without_wayland(), "DISPLAY": _server(screen), "XDG_SESSION_TYPE": "x11"}


def _without_wayland() -> dict[str, str | None]:
    """Return the changes that keep a program off a Wayland desktop."""
    wayland_choices = [name for name in _CHOICES_OF_TOOLKITS if "wayland" in os.environ.get(name, "").lower()]
    # With no name, libwayland connects to wayland-0. An empty name leads to no socket.
    has_default = Path(os.environ.get("XDG_RUNTIME_DIR", ""), "wayland-0").exists()
    return {
        **dict.fromkeys(wayland_choices),
        "WAYLAND_SOCKET": None,
        "WAYLAND_DISPLAY": "" if has_default else None,
    }


def server_pids() -> list[int]:
    """Return the ids of the virtual screens' servers, which do part of a program's work."""
    found = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if child.name() in ("Xvfb", "weston"):
                found.append(child.pid)
    return found


def _gpu() -> hardware.Gpu | None:
    return hardware.likeliest(hardware.installed_gpus())


@functools.cache
def _server(screen: int) -> str:
    """Start an X server that lasts as long as this process, and return its display."""
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(xvfb.virtual_server())


def has_weston() -> bool:
    return bool(shutil.which("weston"))


def on_weston(variables: Mapping[str, str], screen: int) -> dict[str, str]:
    """Return a program's variables, changed so that it draws on this screen's compositor."""
    socket = _compositor(screen)
    kept = {name: value for name, value in variables.items() if name != "DISPLAY"}
    wayland = {"WAYLAND_DISPLAY": str(socket), "XDG_SESSION_TYPE": "wayland"}
    return {"XDG_RUNTIME_DIR": str(socket.parent), **kept, **wayland}


@functools.cache
def _compositor(screen: int) -> Path:
    """Start a compositor that lasts as long as this process, and return its socket."""
    display = _server(screen)
    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    # Weston offers its clients a GPU only if it draws with one itself. SDL and GLFW crash if it has no keyboard
    # or mouse, which before version 14 it has only in a window of an X server.
    for flags in (["--fake-seat"], []) if _gpu() else ():
        with contextlib.suppress(MachineError):
            return stack.enter_context(weston("headless", "--use-gl", *flags))
    return stack.enter_context(weston("x11", "--use-pixman", display=display))


@contextlib.contextmanager
def weston(backend: str, *flags: str, display: str | None = None) -> Iterator[Path]:
    """Run Weston, and yield its socket."""
    with tempfile.TemporaryDirectory(prefix="interop-") as folder, tempfile.TemporaryFile() as log:
        socket = Path(folder, "wayland")
        command = ["weston", f"--backend={backend}-backend.so", "--width=1920", "--height=1080", *flags]
        server = children.start(
            [*command, "--no-config", "--idle-time=0", f"--socket={socket.name}"],
            on_parent_death="SIGTERM",
            env=children.environment({"XDG_RUNTIME_DIR": folder, "DISPLAY": display}),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            deadline = time.monotonic() + _START_SECONDS
            while not wayland.interfaces(socket):
                if server.poll() is not None or time.monotonic() > deadline:
                    output = " ".join(children.text_of(log).split())
                    raise MachineError(f"Weston did not start: {output[-200:] or 'it gave no reason'}")
                time.sleep(_POLL_SECONDS)
            yield socket
        finally:
            children.stop(server, grace_seconds=5)
