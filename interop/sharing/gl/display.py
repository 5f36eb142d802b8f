"""A GL context of one of four kinds, on the GPU that is asked for."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from typing import TYPE_CHECKING, ClassVar, Self

from interop.errors import MachineError
from interop.sharing.choices import has_screen
from interop.sharing.gl import egl
from interop.sharing.gl.binding import Binding, current_binding, release_current
from interop.sharing.gl.calls import Calls
from interop.system import hardware
from interop.system.drivers import loaded

if TYPE_CHECKING:
    from interop.sharing.gl.window import Window

NVIDIA_GLX = "libGLX_nvidia.so.0"
CHOICES_OF_GPU = (
    "__GLX_VENDOR_LIBRARY_NAME",
    "__NV_PRIME_RENDER_OFFLOAD",
    "DRI_PRIME",
    "LIBGL_ALWAYS_SOFTWARE",
)


class Display:
    """A GL context that is current until it closes, when the previous one is made current again.

    `kind` is window, hidden, virtual (a hidden window on a private Xvfb) or egl (no X at all).
    """

    binding: Binding
    _open: ClassVar[list[Display]] = []

    def __init__(
        self,
        kind: str,
        gpu: hardware.Gpu | None = None,
        *,
        egl_window: bool = False,
        egl_index: int | None = None,
    ) -> None:
        self.kind = kind
        self.window: Window | None = None
        previous = current_binding()
        is_ours = any(display.binding == previous for display in self._open)
        self._callers_binding = None if is_ours else previous
        release_current()
        with contextlib.ExitStack() as stack:
            stack.callback(self._restore_previous_context)
            if kind == "egl":
                self.gl = egl.create_context(gpu, egl_index)
                stack.callback(self.gl.release)
            else:
                self.window = self._open_window(gpu, egl_window, stack)
                self.gl = self.window.gl
            self.binding = Calls(self.gl).binding  # which ties the two together while it is surely current
            stack.callback(release_current)
            self.gl.simple_framebuffer((4, 4)).use()  # a surfaceless context draws nothing without one
            self._resources = stack.pop_all()
        self._open.append(self)

    def _open_window(self, gpu: hardware.Gpu | None, egl_api: bool, stack: contextlib.ExitStack) -> Window:
        virtual = self.kind == "virtual"
        if not virtual and not has_screen():
            raise MachineError("there is no screen: DISPLAY is not set")
        if sys.platform == "linux":
            # Not GLFW's Wayland build, where there is a choice: NVIDIA shares only with GLX, a hidden Wayland
            # window blocks, and a process can load one build only.
            has_x = virtual or os.environ.get("DISPLAY")
            os.environ.setdefault("PYGLFW_LIBRARY_VARIANT", "x11" if has_x else "wayland")
        from interop.sharing.gl.window import Window

        def attempt(variables: dict[str, str]) -> Window:
            with contextlib.ExitStack() as undo:
                # The variables stay set while the window lives, so that children land on the same GPU.
                undo.enter_context(loaded.variables_set(variables))
                window = Window(egl=egl_api, virtual=virtual)
                undo.callback(window.close)
                stack.push(undo.pop_all())
            return window

        if variables := steering(gpu, hardware.installed_gpus(), own_screen=virtual):
            # A screen on another machine may be unable to use this one's GPU.
            with contextlib.suppress(MachineError):
                return attempt(variables)
        return attempt({})

    def activate(self) -> None:
        self.binding.activate()

    def close(self) -> None:
        if self in self._open:
            self._open.remove(self)
            self.activate()
            self._resources.close()

    def _restore_previous_context(self) -> None:
        if self._callers_binding and threading.main_thread().is_alive():  # at exit, it may be gone
            self._callers_binding.activate()
        elif self._open:
            self._open[-1].activate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def steering(gpu: hardware.Gpu | None, installed: list[hardware.Gpu], own_screen: bool) -> dict[str, str]:
    """Return the variables that put a window's GL on `gpu`, or none if the user has chosen a GPU."""
    if gpu is None or sys.platform != "linux" or any(name in os.environ for name in CHOICES_OF_GPU):
        return {}
    if gpu.vendor == "NVIDIA" and loaded.can_load(NVIDIA_GLX):
        # Without this, a screen that NVIDIA's driver does not run (Xvfb) silently gets llvmpipe.
        variables = {"__GLX_VENDOR_LIBRARY_NAME": "nvidia"}
        if not own_screen and any(other.vendor != "NVIDIA" for other in installed):
            variables["__NV_PRIME_RENDER_OFFLOAD"] = "1"
        return variables
    same = [other for other in installed if other.pci and gpu.likeness(other)]
    if len(installed) > 1 and len(same) == 1:
        return {"DRI_PRIME": dri_prime(same[0])}
    return {}


def dri_prime(gpu: hardware.Gpu) -> str:
    """Return the value of DRI_PRIME with which Mesa renders on `gpu`."""
    return "pci-" + gpu.pci.replace(":", "_").replace(".", "_") if gpu.pci else "1"
