"""What keeps a measurement from being judged, on simulated clocks and made-up files."""

from types import SimpleNamespace

import numpy as np
import pytest

from interop.gate.measuring import host
from interop.gate.results.run import GpuState
from interop.gate.targets import caps
from interop.gate.targets.scene import experiments, gpu_state
from interop.system.hardware import Gpu


@pytest.mark.parametrize(
    ("work_ms", "period_ms", "capped"),
    [(2, 1000 / 60, True), (15, 1000 / 60, True), (1000 / 60, 0, False), (2, 9.1, False)],
)
def test_a_cap_is_told_from_work_that_happens_to_take_as_long(monkeypatch, work_ms, period_ms, capped):
    slept = []
    monkeypatch.setattr(experiments.time, "sleep", slept.append)

    def timed(count, pause=lambda frame: None):
        times = []
        for frame in range(count):
            pause(frame)
            took = work_ms + 1000 * (slept.pop() if slept else 0)
            times.append(-(-took // period_ms) * period_ms if period_ms else took)
        return times

    loop = SimpleNamespace(bridge=SimpleNamespace(queue=SimpleNamespace(finish=list)))
    rounds = SimpleNamespace(timed_unbroken=timed, loop=loop)
    assert experiments.is_capped(rounds, timed(20)) == capped
    usual_ms = timed(1)[0]
    assert (
        experiments.is_capped(rounds, [usual_ms, 1.2 * usual_ms]) == capped
    )  # a warm-up with one late frame


def is_found(frames):
    """`frames` gives their times when every second one is paused for so long."""
    pause_ms = caps.pause_to_try_ms(frames(0))
    return bool(pause_ms) and caps.is_shown(frames(pause_ms), pause_ms)


@pytest.mark.parametrize("rate", [24, 60])
def test_a_cap_is_found_though_half_of_the_frames_are_late(rate):
    random = np.random.default_rng(0)

    def frames(pause_ms):
        late_ms = random.uniform(0, 4, 17) * random.integers(0, 2, 17)
        return np.diff(np.arange(17) * 1000 / rate + late_ms).tolist()

    assert sum(is_found(frames) for _ in range(200)) >= 198


@pytest.mark.parametrize("noise", [0, 0.03, 0.1, 0.3])
def test_unsteady_work_is_seldom_taken_for_a_cap(noise):
    random = np.random.default_rng(0)

    def work(ms):
        return lambda pause_ms: (ms * random.lognormal(0, noise, 16) + np.arange(16) % 2 * pause_ms).tolist()

    assert sum(is_found(work(ms)) for ms in np.geomspace(4, 45, 500)) <= 2


def test_load_is_what_others_use_of_our_cores(monkeypatch):
    now = SimpleNamespace(seconds=0)
    monkeypatch.setattr(host, "cores", lambda: [0, 1])
    monkeypatch.setattr(host, "time", SimpleNamespace(perf_counter=lambda: now.seconds))
    monkeypatch.setattr(host.psutil, "cpu_times", lambda percpu: [SimpleNamespace(user=now.seconds)] * 8)
    monkeypatch.setattr(
        host.psutil, "Process", lambda: SimpleNamespace(cpu_times=lambda: (1.2 * now.seconds, 0))
    )
    load = host.Load([])
    now.seconds = 100
    assert load.others_share() == pytest.approx(0.4, abs=0.001)


def test_an_amd_cards_clocks_are_read_from_its_files(tmp_path):
    (card := tmp_path / "sys/bus/pci/devices/0000:03:00.0").joinpath("hwmon/hwmon2").mkdir(parents=True)
    (card / "pp_dpm_sclk").write_text("0: 500Mhz\n1: 2310Mhz *\n")
    (card / "hwmon/hwmon2/temp1_input").write_text("61000\n")
    assert gpu_state.read(Gpu("AMD", card.name), tmp_path) == GpuState(2310, None, 61)
    assert gpu_state.read(Gpu("AMD", "0000:04:00.0"), tmp_path) is None
