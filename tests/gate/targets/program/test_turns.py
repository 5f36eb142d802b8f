"""Two copies of a program, side by side."""

import math

import pytest

from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import experiments
from interop.gate.results.run import Setup
from interop.gate.targets.driver import Driver
from interop.gate.targets.program.definition import Program
from interop.gate.targets.program.target import ProgramTarget
from interop.system import hardware


@pytest.mark.slow
def test_on_a_made_up_gpu_each_side_draws_on_both_servers_in_a_sample(built, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "is_software_renderer", lambda name: False)
    script = 'echo $DISPLAY >>"$1"; exec "$2"'
    command = ("sh", "-c", script, "sh", "$LOG", str(built / "misbehaving"))
    logs = [tmp_path / "before", tmp_path / "after"]
    drivers = [Driver(Profile(env={"LOG": str(log)}), Setup(), 60) for log in logs]
    program = Program("bar", command, skip=1, frames=5, display="virtual")
    inspection = experiments.inspect(ProgramTarget(program, print), drivers, math.inf)
    for log in logs:
        log.unlink()
    samples = [
        found.samples[0]
        for found in experiments.add_sample(inspection, inspection.measurements, 1, cold=False)
    ]
    assert [(sample.frames, len(sample.frame_ms)) for sample in samples] == [(10, 10), (10, 10)]
    assert all(sample.start_ms and sample.memory_bytes > 2**20 for sample in samples)
    before, after = (log.read_text().split() for log in logs)
    assert before == after[::-1] != after
