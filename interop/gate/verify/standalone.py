"""What runs a check in a stand-alone script, in the place of the runner and its worker. It is only ever copied."""

import contextlib
import faulthandler
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import moderngl
import pyopencl as cl

from interop.errors import UsageError
from interop.gate.verify.checks.fixture import Fixture, SkipError
from interop.gate.verify.checks.gl_fixture import GlFixture
from interop.sharing.checks import Check
from interop.sharing.connection import Connection
from interop.sharing.gl.calls import Calls
from interop.sharing.plan import Plan

_SKIPPED = 77  # the exit code that Automake and Meson give it


class WindowlessFixture(GlFixture):
    """Where the check had a hidden window, this makes the same kind of context with no GLFW."""

    def connect(self, display_kind: str, plan: Plan) -> Connection:
        if display_kind == "egl":
            return super().connect(display_kind, plan)
        if sys.platform == "linux":
            gl = moderngl.create_context(standalone=True, libgl="libGL.so.1", libx11="libX11.so.6")  # type: ignore[arg-type]
        else:
            gl = moderngl.create_context(standalone=True)
        gl.simple_framebuffer((4, 4)).use()
        return Connection(Calls(gl), plan)


def _choose_device(failed_on: str) -> cl.Device:
    """The one that the command line names; or else the one on which the check failed; or else the first."""
    named: dict[str, cl.Device] = {}
    for platform in cl.get_platforms():
        with contextlib.suppress(cl.Error):  # a driver whose hardware is absent
            for device in platform.get_devices():
                named.setdefault(f"{device.name.strip()} ({platform.name} {device.driver_version})", device)
    wanted = " ".join(sys.argv[1:]).lower()
    allowed = [name for name in named if wanted in name.lower()]
    if not allowed:
        print(
            f"No OpenCL device matches {wanted!r}. There are: {'; '.join(named) or 'none'}", file=sys.stderr
        )
        sys.exit(_SKIPPED)
    same_hardware = [name for name in allowed if failed_on.startswith(named[name].name.strip())]
    chosen = failed_on if failed_on in allowed else (same_hardware or allowed)[0]
    print(f"OpenCL  {chosen}", flush=True)
    return named[chosen]


def reproduce(
    check: Callable[..., Iterator[Check]],
    arguments: tuple[str, ...],
    fixture_on: Callable[[cl.Device], Fixture],
    failed_on: str,
    limit_seconds: float,
) -> int:
    """A crash or a hang prints the line at which it happened."""
    faulthandler.enable()
    faulthandler.dump_traceback_later(limit_seconds, exit=True)
    os.chdir(Path(__file__).resolve().parent)
    passed = True
    with contextlib.closing(fixture_on(_choose_device(failed_on))) as fixture:
        try:
            for part in check(fixture, *arguments):
                print(
                    f"{'pass' if part.passed else 'FAIL'}    {part.name}: {part.detail}".rstrip(": "),
                    flush=True,
                )
                passed = passed and part.passed
        except (SkipError, ImportError, UsageError) as reason:  # the last: a scene's file is missing
            print(f"skip    {reason}")
            return _SKIPPED
    return 0 if passed else 1
