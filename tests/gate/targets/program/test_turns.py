"""Two copies of a program, side by side."""

import pytest

from interop.gate.drivers.profiles import Profile
from interop.gate.measuring import experiments
from interop.gate.results.run import Setup
from interop.gate.targets.driver import Driver
from interop.gate.targets.program.definition import Program
from interop.gate.targets.program.target import ProgramTarget
from interop.system import hardware
from tests.gate.targets.program.inspecting import inspection_of


@pytest.mark.slow
def test_on_a_made_up_gpu_each_side_draws_on_both_servers_in_a_sample(built, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "is_software_renderer", lambda name: False)
    script = 'echo $DISPLAY >>"$1"; exec "$2"'
    command = ("sh", "-c", script, "sh", "$LOG", str(built / "misbehaving"))
    logs = [tmp_path / "before", tmp_path / "after"]
    drivers = [Driver(Profile(env={"LOG": str(log)}), Setup(), 60) for log in logs]
    program = Program("bar", command, skip=1, frames=5, display="virtual", watch_seconds=0)
    inspection = inspection_of(ProgramTarget(program, print), drivers)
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


@pytest.mark.slow
def test_a_program_that_allows_one_copy_is_measured_one_side_after_the_other(built, tmp_path):
    script = 'echo "$1" >>"$2"; exec flock --nonblock --no-fork "$2" "$3"'
    log, warnings = tmp_path / "log", []
    command = ("sh", "-c", script, "sh", "$SIDE", str(log), str(built / "misbehaving"))
    drivers = [Driver(Profile(env={"SIDE": side}), Setup(), 60) for side in "AB"]
    program = Program("bar", command, skip=1, frames=5, display="virtual", watch_seconds=0)
    inspection = inspection_of(ProgramTarget(program, warnings.append), drivers)
    assert "allows only one copy" in warnings[0]
    log.write_text("")
    measurements = inspection.measurements
    for _ in range(2):
        measurements = experiments.add_sample(inspection, measurements, 1, cold=False)
    assert log.read_text().split() == list("ABBA")
    assert [[sample.frames for sample in side.samples] for side in measurements] == [[5, 5]] * 2
    assert all(side.parts for side in experiments.add_cause_evidence(inspection, measurements, seconds=1))
