"""Programs with habits that can mislead a probe. Each loss is many times a frame, so that no load can hide it."""

import json
import math

import pytest

from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import experiments, phases
from interop.gate.results.outcomes import Notice
from interop.gate.results.run import Setup
from interop.gate.targets.driver import Driver
from interop.gate.targets.program.definition import Clock, Program
from interop.gate.targets.program.target import ProgramTarget
from tests.commands import interop

pytestmark = pytest.mark.slow


def last_phase(built, habit, watch_seconds=0, work=1):
    """Return the target that times the program's last phase, and its driver."""
    command = (str(built / "habits"), habit)
    program = Program("habits", command, frames=16, display="virtual", watch_seconds=watch_seconds)
    drivers = [Driver(Profile(env={"WORK": str(work)}), Setup(), 60)]
    return phases.of(ProgramTarget(program, print), drivers, math.inf, 5, print)[-1].target, drivers


@pytest.mark.parametrize("habit", ["polls-worker", "futex"])
def test_a_wait_that_the_frame_clock_would_cut_short_gets_the_real_one(built, habit):
    target, _ = last_phase(built, habit, work=12)
    assert target.timing.clock == Clock.REAL


@pytest.mark.parametrize("habit", ["exec", "forks"])
def test_a_launcher_is_passed(built, habit):
    target, drivers = last_phase(built, habit, watch_seconds=3)
    (measurement,) = experiments.inspect(target, drivers, math.inf).measurements
    assert target.timing.start.process == 1
    assert sum(part.count for part in measurement.parts if part.name == "glBegin") == 4


def test_a_limiter_that_the_probe_knows_nothing_of_is_found_by_its_effect(built):
    (measurement,) = experiments.inspect(*last_phase(built, "timer"), math.inf).measurements
    assert Notice.CAPPED in measurement.notices


def test_a_loss_behind_a_logo_is_found_against_a_baseline(built, tmp_path):
    table = f"command = ['{built / 'habits'}', 'logo']\nframes = 8\nwatch = 5"
    (tmp_path / "interop.toml").write_text(f"[drivers.slow.env]\nWORK = 30\n[programs.game]\n{table}")
    briefly = ("--budget=1", "--display=virtual")
    accepted = interop("check", "game", "--accept", "--on-inconclusive=pass", *briefly, cwd=tmp_path)
    assert accepted.returncode == 0, accepted.stdout + accepted.stderr
    done = interop("check", "--driver=slow", "--json", *briefly, cwd=tmp_path)
    (scene,) = json.loads(done.stdout)["scenes"]
    assert done.returncode in (1, 3)  # a busy machine leaves the verdict open
    assert (scene["phases"] or [scene])[-1]["change_percent"] < -60


@pytest.mark.parametrize("failing_start", [1, 2])
def test_a_program_that_fails_once_is_not_blamed_on_a_driver(built, tmp_path, failing_start):
    script = f'echo >>"starts$SIDE"; [ "$SIDE$(wc -l <"starts$SIDE")" != later{failing_start} ] && exec "$0"'
    table = f"command = {json.dumps(['sh', '-c', script, str(built / 'habits')])}\nframes = 4\nwatch = 0"
    profiles = "[drivers.old.env]\nSIDE = 'earlier'\n[drivers.new.env]\nSIDE = 'later'"
    (tmp_path / "interop.toml").write_text(f"{profiles}\n[programs.game]\n{table}")
    done = interop("compare", "old", "new", "--scene=game", "--display=virtual", cwd=tmp_path)
    assert (done.returncode, "but not every time" in done.stdout) == (3, True)
