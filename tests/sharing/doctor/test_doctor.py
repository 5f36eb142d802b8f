import os
import subprocess
import sys
from pathlib import Path

import pytest

from interop.sharing.cl import devices, loader, quirks
from interop.sharing.doctor import listing
from tests import tools
from tests.commands import ROOT, assert_refused, interop, interop_json

pytestmark = pytest.mark.slow

UNHURRIED = ("--budget", 120)  # a limit, not a wait: no test here depends on the machine's speed


def works(report):
    return {
        transport["name"]: (transport["works"], transport["textures"]) for transport in report["transports"]
    }


def only_drivers_in(path):
    return {"OCL_ICD_VENDORS": path, "OCL_ICD_FILENAMES": None}


def test_it_describes_this_machine(bridge):
    report = interop_json("doctor", *UNHURRIED)
    assert [device["name"] for device in report["devices"]] == [
        each.name.strip() for each in devices.all_devices()
    ]
    assert report["devices"][0]["local_memory_bytes"] == devices.all_devices()[0].local_mem_size
    egl = next(display for display in report["displays"] if display["kind"] == "egl")
    assert (egl["renderer"], egl["max_samples"]) == (bridge.gl.info["GL_RENDERER"], bridge.gl.max_samples)
    assert works(report)["copy"] == (True, True)
    assert works(report)[bridge.transport][0]
    assert all(each["reason"] and each["fix"] for each in report["transports"] if not each["works"])
    assert {each["name"]: each["works"] for each in report["encoders"]}["libx264"]
    assert loader.driver_library(bridge.device.platform).name in [
        Path(path).name for path in report["libraries"]
    ]


def test_the_text_is_fit_to_publish(tmp_path):
    home = tmp_path / "home"
    variables = {"HOME": home, "POCL_API_TOKEN": "hunter2", "MESA_LOG_FILE": home / "log"}
    caches = {"XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")}
    done = interop("doctor", *UNHURRIED, **variables, **caches)
    assert done.returncode == 0
    for words in ("largest allocation", "MSAA", "libx264", "MESA_LOG_FILE=~/log", "Findings"):
        assert words in done.stdout
    assert "hunter2" not in done.stdout
    assert str(home) not in done.stdout


def test_with_no_opencl_it_still_describes_gl(tmp_path):
    report = interop_json("doctor", *UNHURRIED, code=4, **only_drivers_in(tmp_path / "none.icd"))
    assert report["devices"] == []
    assert any(display["works"] for display in report["displays"])
    assert "No OpenCL device" in report["findings"][0]


@pytest.mark.parametrize(("hang", "word"), [(0, "crashed"), (1, "hung")])
def test_an_injected_driver_that_dies_on_loading_is_named(tmp_path, hang, word):
    tools.require("cc")
    library = tmp_path / "libbad.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", f"-DHANG={hang}", "-o", library, ROOT / "tests/faults/driver.c"],
        check=True,
    )
    (tmp_path / "bad.icd").write_text(f"{library}\n")
    for number, driver in enumerate(listing.installed_drivers()):
        contents = driver.read_text() if driver.suffix == ".icd" else f"{driver}\n"
        (tmp_path / f"good-{number}.icd").write_text(contents)
    # Only a hang uses up the budget. The sound drivers and GL must answer within it, even on a busy machine.
    report = interop_json("doctor", "--budget", 25 if hang else 120, code=4, **only_drivers_in(tmp_path))
    (blame,) = (finding for finding in report["findings"] if "Remove or reinstall" in finding)
    assert f"bad.icd {word}" in blame
    assert {each["name"] for each in report["devices"]} == {
        each.name.strip() for each in devices.all_devices()
    }
    assert any(display["works"] for display in report["displays"])


def test_an_injected_advertisement_is_called_broken(injected):
    if not any(map(quirks.is_cpu, devices.all_devices())):
        pytest.skip("this needs a driver that really lacks gl-sharing, and there is no CPU device")
    report = interop_json("doctor", *UNHURRIED, "--device", "cpu", **injected("advertise"))
    assert any("advertised but broken" in finding for finding in report["findings"])


def test_an_injected_crash_in_every_kernel_leaves_no_transport(injected):
    report = interop_json(
        "doctor", *UNHURRIED, "--device", 0, "--display", "egl", code=4, **injected("crash")
    )
    assert set(works(report).values()) == {(False, False)}
    assert any("does not run a test kernel rightly" in finding for finding in report["findings"])


def test_a_healthy_driver_with_no_time_to_answer_is_not_determined(tmp_path):
    """A slow machine is made up: every worker's Python keeps a core busy instead of starting."""
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nwhile 'interop.sharing.doctor.worker' in sys.orig_argv: pass"
    )
    search_path = os.pathsep.join([str(tmp_path), *sys.path])
    report = interop_json("doctor", "--budget", 1, code=3, PYTHONPATH=search_path)
    assert report["determined"] is False
    for part in (*report["transports"], *report["displays"]):
        assert (part["works"], part["determined"]) == (False, False)
        assert part["reason"].startswith("not determined")
    (finding,) = report["findings"]
    assert finding.startswith("Not determined in 1 s")
    text = interop("doctor", "--budget", 1, PYTHONPATH=search_path).stdout
    assert "copy               not determined" in text
    assert not any(word in text for word in ("hung", "broken", "reinstall"))


def test_bad_input():
    assert_refused(interop("doctor", "--device", "voodoo", *UNHURRIED), 2, "voodoo")
    assert_refused(interop("doctor", "--display", "tv"), 2, "virtual")
