"""`verify` under the gate's drivers, so that a fast but wrong driver is broken."""

from __future__ import annotations

import concurrent.futures
import dataclasses
import json
from collections.abc import Sequence

import msgspec

from interop.demo.scenes import specs as scene_specs
from interop.demo.scenes.builtin import BUILT_IN
from interop.gate.drivers.profiles import Profile
from interop.gate.measuring.driver import Driver
from interop.gate.measuring.session import Session
from interop.gate.results.outcomes import Result
from interop.gate.results.run import CheckResult, Setup
from interop.gate.targets.names import scenes_among
from interop.gate.targets.scene import pinned
from interop.sharing.checks import Status
from interop.system import children, workers

_CHECKS_IN_LIMIT = 40  # `verify` limits each of its checks; this is for the case that it hangs itself


class _Report(msgspec.Struct):
    checks: list[CheckResult]


def verified(session: Session, driver: Driver, specs: Sequence[str]) -> Driver:
    """Return the driver with its checks of sharing and of the built-in scenes."""
    specs = scenes_among(specs)
    if not specs or driver.failure:
        return driver
    scenes = {scene_specs.parse(pinned.full_spec(spec, on_gpu=False)).name for spec in specs}
    of_sharing, of_scenes = ["sharing/*"], [f"scenes/{name}/*" for name in BUILT_IN if name in scenes]
    parts = [of_sharing, of_scenes] if of_scenes and driver.has_room_for_many else [of_sharing + of_scenes]
    session.note("Verifying sharing and the scenes")
    with session.interruptible(), concurrent.futures.ThreadPoolExecutor() as pool:
        try:
            running = [pool.submit(_checks, driver, only) for only in parts]
            return dataclasses.replace(driver, checks=[check for part in running for check in part.result()])
        except BaseException:
            children.stop_all()
            raise
    return driver  # interrupted


def _checks(driver: Driver, only: Sequence[str]) -> list[CheckResult]:
    """Through the command, which is the same in every release, since the profile may name another."""
    command, env = workers.interpreter(driver.worker_variables, driver.profile.python)
    command += ["-m", "interop", "verify", "--json", "--quiet", f"--only={','.join(only)}"]
    command += [f"--timeout={driver.limit_seconds}", f"--display={driver.environment.display}"]
    if driver.setup.device:
        command.append(f"--device={driver.setup.device}")
    ended = children.run(command, _CHECKS_IN_LIMIT * driver.limit_seconds, env=env)
    try:  # a wrapper or a preloaded library may print too
        printed, _ = json.JSONDecoder().raw_decode(ended.output, ended.output.index("{\n"))
        checks = [_to_keep(check) for check in msgspec.convert(printed, _Report).checks]
    except (ValueError, msgspec.ValidationError):
        checks = []
    # A verification that was told to stop prints the checks that it had done.
    expected_status = 1 if any(check.failed for check in checks) else 0
    if not checks or ended.status != expected_status:
        status = Status.TIMEOUT if ended.status is None else Status.ERROR
        checks.append(CheckResult("verify", status, f"It {ended.how}"))
    return checks


def _to_keep(check: CheckResult | Result) -> CheckResult:
    return CheckResult(check.name, Status(check.status), check.detail if check.failed else "")


def keep_checks(session: Session, results: Sequence[Result]) -> None:
    """Store `verify`'s results as a run with no scenes."""
    driver = session.identify(session.driver(Profile()), [], worked=Setup(session.device))
    session.measure(dataclasses.replace(driver, checks=[_to_keep(each) for each in results]), [])
