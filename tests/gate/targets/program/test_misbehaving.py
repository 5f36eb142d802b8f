"""A program that misbehaves gets a message that names the cause, and leaves nothing behind."""

import math
import os
import shutil
import subprocess

import pytest

from interop.errors import MachineError
from interop.gate.drivers.profiles import Profile
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Setup
from interop.gate.targets.driver import Driver, DriverError
from interop.gate.targets.program import child, diagnosis
from interop.gate.targets.program.definition import Clock, Program
from interop.gate.targets.program.target import ProgramTarget
from interop.sharing.checks import Status
from tests import commands
from tests.gate.targets.program.inspecting import inspection_of
from tests.gate.targets.program.test_probe import started

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("probe")]


def inspect(*command, limit_seconds=60, **settings):
    """Return the program's measurement, and the warnings."""
    warnings = []
    program = Program("tested", tuple(map(str, command)), display="virtual", watch_seconds=0, **settings)
    driver = Driver(Profile(), Setup(), limit_seconds)
    (measurement,) = inspection_of(ProgramTarget(program, warnings.append), [driver]).measurements
    return measurement, " ".join(warnings)


def failure_of(*command, **settings):
    with pytest.raises(DriverError) as raised:
        inspect(*command, **settings)
    return raised.value


@pytest.mark.parametrize(
    ("manner", "status", "words"),
    [
        ("crashes", Status.CRASH, ["crashed (Segmentation fault) after frame 7", "about to crash"]),
        ("fails", Status.ERROR, ["exited with status 3", "out of cheese"]),
        ("exits", Status.ERROR, ["ended after frame 2, too early"]),
        ("is-empty", Status.ERROR, ["shows empty frames"]),
        ("threads", Status.ERROR, ["several threads"]),
        ("processes", Status.ERROR, ["several processes"]),
    ],
)
def test_a_program_that_fails(built, manner, status, words):
    error = failure_of(built / "misbehaving", manner)
    assert error.status == status
    assert words[0] in error.detail
    assert all(word in error.output and word not in error.detail for word in words[1:])


@pytest.mark.parametrize(
    ("manner", "words"),
    [
        ("hangs", "after frame 7: it is busy"),
        ("waits", "after frame 1: it is idle, so it hangs or waits for input"),
        ("never-swaps", "did not show a frame, wait for its device or end"),
    ],
)
def test_a_program_that_stalls(built, manner, words):
    error = failure_of(built / "misbehaving", manner, limit_seconds=4)
    assert error.status == Status.TIMEOUT
    assert words in error.detail


def test_a_program_that_does_nothing_is_no_pass():
    assert "ended without drawing in GL or launching an OpenCL kernel" in failure_of("true").detail
    assert (
        "made no call of GL or OpenCL in 1 s: it is idle"
        in failure_of("sleep", "600", limit_seconds=1).detail
    )
    assert failure_of("no-such-program").status == Status.BAD_INPUT


def test_a_static_program_and_a_32_bit_one_are_named(built, tmp_path):
    subprocess.run(
        ["cc", "-static", "-xc", "-", "-o", tmp_path / "static"], input=b"int main() {}", check=True
    )
    assert "static is linked statically" in failure_of(tmp_path / "static").detail
    narrow = tmp_path / "narrow"
    narrow.write_bytes(b"\x7fELF\x01\x01\x01".ljust(64, b"\0"))
    narrow.chmod(0o755)
    assert "narrow is a 32-bit program" in failure_of(narrow).detail
    assert not diagnosis.cannot_load_probe(built / "misbehaving")


def test_another_users_setuid_program_is_named(tmp_path, monkeypatch):
    copy = tmp_path / "true"
    shutil.copy(shutil.which("true"), copy)
    copy.chmod(0o4700)
    assert not diagnosis.cannot_load_probe(copy)
    monkeypatch.setattr(os, "getuid", lambda: copy.stat().st_uid + 1)
    assert "true is setuid" in diagnosis.cannot_load_probe(copy)


def test_a_program_that_cannot_bear_the_frame_clock_gets_the_real_one(built):
    measurement, warnings = inspect(built / "misbehaving", "needs-time", skip=2, frames=4)
    assert measurement.workload.parameters["clock"] == "real"
    assert "is timed by the real clock" in warnings


def test_a_short_program_is_timed_over_the_frames_that_it_has(built):
    measurement, _ = inspect(built / "misbehaving", "is-short")
    assert (measurement.workload.parameters["skip"], measurement.workload.lap_frames) == (9, 29)
    assert (
        "too early to skip 9 frames and time 100"
        in failure_of(built / "misbehaving", "is-short", frames=100, clock=Clock.FRAME).detail
    )


def test_a_frame_limiter_is_lifted_or_reported(built):
    for clock in (Clock.FRAME, Clock.REAL):
        measurement, _ = inspect(built / "misbehaving", "sleeps", skip=0, frames=4, clock=clock)
        assert (Notice.CAPPED in measurement.notices) == (clock == Clock.REAL)


def test_a_picture_that_cannot_be_taken_is_the_machines_failure(built):
    script = 'ln -s /dev/full "$INTEROP_PROBE_FOLDER/picture"; exec "$0"'
    with pytest.raises(MachineError, match="No picture could be taken of frame 4"):
        inspect("sh", "-c", script, built / "misbehaving", skip=2, frames=4, clock=Clock.FRAME)


def test_several_windows_are_reported(built):
    assert "draws in several windows" in inspect(built / "misbehaving", "windows", skip=0, frames=8)[1]


def test_a_wrapper_is_followed_into_the_background_and_nothing_outlives_it(built, tmp_path):
    wrapper = tmp_path / "my wrapper.sh"
    wrapper.write_text('#!/bin/sh\nenv -i setsid sleep 600 &\necho $! >>"$2"\n"$1" &\necho $! >>"$2"\n')
    wrapper.chmod(0o755)
    measurement, _ = inspect(wrapper, built / "misbehaving", tmp_path / "pids", skip=2, frames=4)
    assert len(measurement.pictures) == 3
    pids = [int(pid) for pid in (tmp_path / "pids").read_text().split()]
    assert pids
    commands.until(lambda: not any(map(commands.is_alive, pids)), seconds=20)


def test_a_program_goes_on_after_sigterm_and_removes_its_lock(built, tmp_path, monkeypatch):
    monkeypatch.setattr(child, "_GRACE_SECONDS", 60)
    lock = tmp_path / "lock"
    lock.touch()
    with started("sh", "-c", '"$0" locks; true', built / "misbehaving", LOCK=str(lock)) as running:
        running.advance(1)
        assert lock.exists()
    assert not lock.exists()


def test_a_program_that_stays_after_sigterm_is_killed_and_not_waited_for_again(built, monkeypatch):
    for grace_seconds in (0.1, math.inf):
        monkeypatch.setattr(child, "_GRACE_SECONDS", grace_seconds)
        with started(built / "misbehaving", "stays") as running:
            pass
        assert not commands.is_alive(running.pid)
