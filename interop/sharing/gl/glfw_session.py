"""GLFW's one connection to a screen, which every window shares: the caller's own too."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator

import glfw

from interop.errors import MachineError
from interop.sharing.gl import xvfb
from interop.system.drivers import loaded


@contextlib.contextmanager
def errors_raised() -> Iterator[None]:
    """pyGLFW reports errors as warnings. A block that fails raises MachineError(), which gets the first."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            yield
        except MachineError:
            reason = str(said[0].message).partition(") ")[2] if said else "GLFW gave no reason"
            raise MachineError(reason.removeprefix("b").strip("'\"")) from None


class _Session:
    def __init__(self) -> None:
        self._windows = 0
        self._virtual = False
        self._started_here: contextlib.ExitStack | None = None

    @contextlib.contextmanager
    def joined(self, virtual: bool) -> Iterator[None]:
        if virtual and not self._virtual:
            self._end_if_idle()
        if not _is_initialised():
            self._start(virtual)
        elif virtual and not self._virtual:
            raise MachineError("this process already has windows on another screen")
        self._windows += 1
        failed = True
        try:
            yield
            failed = False
        finally:
            self._windows -= 1
            # Otherwise GLFW stays up: the caller may have made windows since, which ending it would destroy.
            if self._virtual or failed:
                self._end_if_idle()

    def _start(self, virtual: bool) -> None:
        with contextlib.ExitStack() as stack:
            if virtual:
                stack.enter_context(
                    loaded.variables_set({"DISPLAY": stack.enter_context(xvfb.virtual_server())})
                )
            glfw.init_hint(glfw.PLATFORM, glfw.PLATFORM_X11 if virtual else glfw.ANY_PLATFORM)
            with errors_raised():
                if not glfw.init():
                    raise MachineError
            stack.callback(glfw.terminate)
            self._started_here, self._virtual = stack.pop_all(), virtual

    def _end_if_idle(self) -> None:
        if self._started_here and not self._windows:
            self._started_here.close()
            self._started_here, self._virtual = None, False


def _is_initialised() -> bool:
    with warnings.catch_warnings(), contextlib.suppress(glfw.GLFWError):
        warnings.simplefilter("ignore")
        return bool(glfw.get_timer_frequency())
    return False


joined = _Session().joined
