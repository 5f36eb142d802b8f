"""Running checks in this process: as the runner's worker, or as a script from an archive.

A script runs with only pyopencl, NumPy and, if its check uses GL, moderngl. So this imports nothing else.
"""

from __future__ import annotations

import contextlib
import faulthandler
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyopencl as cl

from interop.errors import UsageError
from interop.gate.verify.checks.fixture import Fixture, SkipError
from interop.gate.verify.messages import CheckCall, Checked, Setup
from interop.sharing.checks import Check, Status
from interop.sharing.cl import devices, linker, quirks
from interop.sharing.cl.loader import status_of

if TYPE_CHECKING:
    from interop.system.channel import Channel

_MAX_FAILURES_SHOWN = 5
_SKIPPED = 77  # the exit status that Automake and Meson give a skipped test


def main(channel: Channel) -> None:
    setup = channel.receive(Setup)
    device = devices.all_devices()[setup.device_index]
    if quirks.can_use_our_linker(device):
        linker.provide_if_missing()
    with contextlib.closing(Fixture(device, setup)) as fixture:
        for call in channel.messages(CheckCall):
            channel.send(_run(fixture, call))


def _run(fixture: Fixture, call: CheckCall) -> Checked:
    check = getattr(importlib.import_module(f"interop.gate.verify.checks.{call.module}"), call.function, None)
    if check is None:
        return Checked(Status.SKIP, "the profile's install of interop lacks this check")
    fixture.random = np.random.default_rng(0)
    try:
        parts = list(check(fixture, *call.arguments))
    except SkipError as reason:
        return Checked(Status.SKIP, str(reason))
    except Exception as error:
        if isinstance(error, UsageError) and call.runs_users_scene:
            return Checked(Status.BAD_INPUT, str(error))  # in the scene or its parameters, not in the driver
        return Checked(status_of(error), str(error) or type(error).__name__)
    if wrong := [f"{part.name}: {part.detail}" for part in parts if not part.passed]:
        return Checked(Status.WRONG_RESULT, "\n".join(wrong[:_MAX_FAILURES_SHOWN]))
    return Checked(Status.PASS, ", ".join(dict.fromkeys(part.name for part in parts)))


def reproduce(
    check: Callable[..., Iterator[Check]],
    arguments: tuple[str, ...],
    setup: Setup,
    failed_on: str,
    limit_seconds: float,
) -> int:
    """Run a script's check, and return its exit status. A crash or a hang prints the line at which it happened."""
    faulthandler.enable()
    faulthandler.dump_traceback_later(limit_seconds, exit=True)
    os.chdir(Path(__file__).parents[3])  # the archive's folder, where a user's scene lies
    passed = True
    try:
        with contextlib.closing(Fixture(_choose_device(failed_on), setup, has_glfw=False)) as fixture:
            for part in check(fixture, *arguments):
                line = f"{'pass' if part.passed else 'FAIL'}    {part.name}: {part.detail}"
                print(line.rstrip(": "), flush=True)
                passed = passed and part.passed
    except (SkipError, ImportError, UsageError) as reason:  # UsageError: a scene's data file is missing
        print(f"skip    {reason}")
        return _SKIPPED
    return 0 if passed else 1


def _choose_device(failed_on: str) -> cl.Device:
    """Return the device that the command line names, or else the one on which the check failed, or else the first."""
    named: dict[str, cl.Device] = {}
    for device in devices.all_devices():
        named.setdefault(devices.describe(device), device)
    wanted = " ".join(sys.argv[1:]).lower()
    allowed = [name for name in named if wanted in name.lower()]
    if not allowed:
        raise SkipError(f"No OpenCL device matches {wanted!r}. There are: {'; '.join(named) or 'none'}")
    same_hardware = [name for name in allowed if failed_on.startswith(named[name].name.strip())]
    chosen = failed_on if failed_on in allowed else (same_hardware or allowed)[0]
    print(f"OpenCL  {chosen}", flush=True)
    return named[chosen]
