"""The worker that runs checks, answering once for each."""

import contextlib

import numpy as np

from interop.errors import UsageError
from interop.gate.verify import catalog
from interop.gate.verify.checks.fixture import SkipError
from interop.gate.verify.checks.gl_fixture import GlFixture
from interop.gate.verify.messages import Checked, Group, RunCheck, Setup
from interop.sharing.checks import Status
from interop.sharing.cl import devices, linker, quirks
from interop.sharing.cl.failures import status_of
from interop.sharing.transports.names import TRANSPORT_NAMES
from interop.system import sources
from interop.system.channel import Channel

_MOST_FAILURES_SHOWN = 5


def run(fixture: GlFixture, check: catalog.Entry, has_users_scenes: bool) -> Checked:
    fixture.random = np.random.default_rng(0)
    try:
        parts = list(check.function(fixture, *check.arguments))
    except SkipError as reason:
        return Checked(Status.SKIP, str(reason))
    except Exception as error:
        if isinstance(error, UsageError) and check.group is Group.SCENES and has_users_scenes:
            return Checked(Status.BAD_INPUT, str(error))  # in the scene or its parameters, not in the driver
        return Checked(status_of(error), str(error) or type(error).__name__)
    if wrong := [f"{part.name}: {part.detail}" for part in parts if not part.passed]:
        return Checked(Status.WRONG_RESULT, "\n".join(wrong[:_MOST_FAILURES_SHOWN]))
    return Checked(Status.PASS, ", ".join(dict.fromkeys(part.name for part in parts)))


def main(channel: Channel) -> None:
    setup = channel.receive(Setup)
    device = devices.all_devices()[setup.device_index]
    if quirks.can_use_our_linker(device):
        linker.provide_if_missing()
    checks = catalog.checks(TRANSPORT_NAMES, setup.users_scenes)
    fixture = GlFixture(device, sources.kernel_folder(), setup.limits, setup.transports)
    with contextlib.closing(fixture):
        for request in channel.messages(RunCheck):
            if request.name in checks:
                channel.send(run(fixture, checks[request.name], has_users_scenes=bool(setup.users_scenes)))
            else:
                channel.send(Checked(Status.SKIP, "the profile's install of interop lacks this check"))
