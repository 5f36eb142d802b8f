"""OpenCL drivers that load beside the one in use must not count against one side of a live comparison."""

import json
import sys

import pytest

from interop.gate.drivers.profiles import Profile
from interop.gate.results.run import Setup
from interop.gate.targets.driver import Driver
from interop.gate.targets.scene import process
from interop.sharing.cl import devices
from tests.commands import interop

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def another_driver(system_pocl):
    if len(devices.all_devices()) < 2:
        pytest.skip("this needs a second OpenCL driver, such as PoCL's wheel")


def test_one_driver_takes_the_same_memory_whether_or_not_a_profile_names_it(tmp_path, system_pocl):
    (tmp_path / "interop.toml").write_text(
        f'[drivers.named]\nenv = {{ OCL_ICD_VENDORS = "{system_pocl}" }}\n[drivers.system]\n'
    )
    work = "--scene", "simplegl:mesh=16", "--size", "64x36", "--frames", 2, "--budget", 1
    (scene,) = json.loads(interop("compare", "named", "system", *work, "--json").stdout)["scenes"]
    (memory,) = (metric for metric in scene["metrics"] if metric["name"] == "memory")
    assert abs(memory["change_percent"]) < 5  # PoCL's wheel adds 13%


def test_a_driver_is_not_taken_for_isolated_if_its_wrapper_brings_the_others_back(tmp_path):
    wrapper = tmp_path / "python"
    wrapper.write_text(f'#!/bin/sh\nunset OCL_ICD_VENDORS\nexec "{sys.executable}" "$@"\n')
    wrapper.chmod(0o755)
    driver = process.identify(Driver(Profile("wrapped", python=str(wrapper)), Setup(), 90))
    assert driver.idle_opencl_libraries
    assert process.isolated(driver) is None
