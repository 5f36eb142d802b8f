"""Two copies of a program, side by side."""

import math

import pytest

from interop.gate.drivers.profiles import Profile
from interop.gate.measuring.driver import Driver
from interop.gate.results.run import Setup
from interop.gate.targets.program.definition import Program
from interop.gate.targets.program.workload import ProgramWorkload
from interop.system import hardware


@pytest.mark.slow
def test_on_a_made_up_gpu_each_side_draws_on_both_servers_in_a_sample(built, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "is_software_renderer", lambda name: False)
    script = 'echo $DISPLAY >>"$1"; exec "$2"'
    command = ("sh", "-c", script, "sh", "$LOG", str(built / "misbehaving"))
    logs = [tmp_path / "before", tmp_path / "after"]
    drivers = [Driver(Profile(env={"LOG": str(log)}), Setup(), 60) for log in logs]
    program = Program("bar", command, skip=1, frames=5, display="virtual")
    inspected = ProgramWorkload(program, print).inspect(drivers, math.inf)
    for log in logs:
        log.unlink()
    samples = [each.sample for each in inspected.sample(1, cold=False)]
    assert [(each.frames, len(each.frame_ms)) for each in samples] == [(10, 10), (10, 10)]
    assert all(0 < each.start_ms < 60_000 for each in samples)
    before, after = (log.read_text().split() for log in logs)
    assert before == after[::-1] != after
