import mmap
import os
import sys

import pytest

from interop.gate.results.run import GpuState
from interop.gate.targets import usage
from interop.system.hardware import Gpu


def test_an_amd_cards_clocks_are_read_from_its_files(tmp_path):
    (card := tmp_path / "sys/bus/pci/devices/0000:03:00.0").joinpath("hwmon/hwmon2").mkdir(parents=True)
    (card / "pp_dpm_sclk").write_text("0: 500Mhz\n1: 2310Mhz *\n")
    (card / "hwmon/hwmon2/temp1_input").write_text("61000\n")
    assert usage.gpu_state(Gpu("AMD", card.name), tmp_path) == GpuState(2310, None, 61)
    assert usage.gpu_state(Gpu("AMD", "0000:04:00.0"), tmp_path) is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells what is anonymous")
def test_memory_that_was_freed_still_counts_in_the_peak():
    # malloc might reuse, and then keep, memory that earlier tests freed.
    with mmap.mmap(-1, 2**26, mmap.MAP_PRIVATE) as block:
        block.write(b"x" * 2**26)
        held_bytes = usage.held_by(os.getpid())["memory_bytes"]
    assert usage.held_by(os.getpid())["memory_bytes"] < held_bytes - 2**25
    assert usage.peak_memory_bytes(os.getpid()) > held_bytes - 2**20
