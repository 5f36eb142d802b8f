import concurrent.futures
import functools
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from interop.sharing.checks import Status
from interop.sharing.cl import devices, loader, quirks
from interop.sharing.doctor import examination, listing, messages, worker
from interop.sharing.doctor.facts import DisplayFacts
from interop.system import hangs, hardware
from tests import commands, tools
from tests.cli.in_process import interop, interop_json
from tests.commands import ROOT, assert_refused, until

pytestmark = pytest.mark.slow

UNHURRIED = ("--budget", 120)  # a limit, not a wait: no test here depends on the machine's speed


def works(report):
    return {
        transport["name"]: (transport["works"], transport["textures"]) for transport in report["transports"]
    }


def only_drivers_in(path):
    return {"OCL_ICD_VENDORS": path, "OCL_ICD_FILENAMES": None}


def set_variables(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.delenv(name, raising=False)
        if value is not None:
            monkeypatch.setenv(name, str(value))


def examine_once(monkeypatch):
    """Let later commands in this test print what the first one found."""
    monkeypatch.setattr(examination, "examine", functools.cache(examination.examine))


@pytest.fixture
def opencl_only(monkeypatch):
    """Leaves out the displays' descriptions and the encoders, which no fault of OpenCL touches."""
    monkeypatch.setattr(examination, "ENCODERS", ())
    monkeypatch.setattr(examination, "_describe_display", lambda kind, _: (DisplayFacts(kind=kind), []))


def test_it_describes_this_machine_in_words_that_are_fit_to_publish(bridge, monkeypatch, tmp_path):
    home = tmp_path / "home"
    monkeypatch.setenv("XDG_CACHE_HOME", os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")))
    set_variables(monkeypatch, {"HOME": home, "POCL_API_TOKEN": "hunter2", "MESA_LOG_FILE": home / "log"})
    examine_once(monkeypatch)
    report = interop_json("doctor", *UNHURRIED)
    assert [device["name"] for device in report["devices"]] == [
        device.name.strip() for device in devices.all_devices()
    ]
    assert report["devices"][0]["local_memory_bytes"] == devices.all_devices()[0].local_mem_size
    egl = next(display for display in report["displays"] if display["kind"] == "egl")
    assert (egl["renderer"], egl["max_samples"]) == (bridge.gl.info["GL_RENDERER"], bridge.gl.max_samples)
    assert works(report)["copy"] == (True, True)
    assert works(report)[bridge.transport][0]
    assert all(part["reason"] and part["fix"] for part in report["transports"] if not part["works"])
    assert {encoder["name"]: encoder["works"] for encoder in report["encoders"]}["libx264"]
    assert loader.driver_library(bridge.device.platform).name in [
        Path(path).name for path in report["libraries"]
    ]

    done = interop("doctor", *UNHURRIED)
    assert done.returncode == 0
    for words in ("largest allocation", "MSAA", "libx264", "MESA_LOG_FILE=~/log", "Findings"):
        assert words in done.stdout
    assert "hunter2" not in done.stdout
    assert str(home) not in done.stdout


def test_with_no_opencl_it_still_describes_gl(tmp_path):
    report = commands.interop_json("doctor", *UNHURRIED, code=4, **only_drivers_in(tmp_path / "none.icd"))
    assert report["devices"] == []
    assert any(display["works"] for display in report["displays"])
    assert "No OpenCL device" in report["findings"][0]


@pytest.mark.parametrize(("hang", "word"), [(0, "crashed"), (1, "hung")])
def test_an_injected_driver_that_dies_on_loading_is_named(tmp_path, monkeypatch, hang, word):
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
    set_variables(monkeypatch, only_drivers_in(tmp_path))

    def impatient(is_ready, limit_seconds, child, real=hangs.wait):
        """Only a worker that has loaded the bad driver gets little time."""
        maps = Path(f"/proc/{child.pid}/maps")
        until(lambda: is_ready(0) or library.name in maps.read_text())
        real(is_ready, 1 if hang else limit_seconds, child)

    monkeypatch.setattr(hangs, "wait", impatient)
    monkeypatch.setattr(hangs, "_IDLE_SECONDS", 0.2)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        found = listing.list_devices(pool, time.monotonic() + 120, patience_seconds=120)
    (blame,) = found.findings
    assert f"bad.icd {word}" in blame
    assert {device.name for device in found.devices} == {
        device.name.strip() for device in devices.all_devices()
    }


def test_an_injected_advertisement_is_called_broken(injected, monkeypatch, opencl_only):
    if not any(map(quirks.is_cpu, devices.all_devices())):
        pytest.skip("this needs a driver that really lacks gl-sharing, and there is no CPU device")
    set_variables(monkeypatch, injected("advertise"))
    report = interop_json("doctor", *UNHURRIED, "--device", "cpu")
    assert any("advertised but broken" in finding for finding in report["findings"])


def test_an_injected_crash_in_every_kernel_leaves_no_transport(injected, monkeypatch, opencl_only):
    set_variables(monkeypatch, injected("crash"))
    done = interop("doctor", *UNHURRIED, "--device", 0, "--display", "egl", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, set(works(report).values())) == (4, {(False, False)})
    assert any("does not run a test kernel correctly" in finding for finding in report["findings"])


@pytest.mark.parametrize(
    ("on_second_display", "expected"),
    [
        ({"buffers": ""}, ("virtual", True, True)),
        ({"buffers": "refused"}, ("egl", False, True)),
        ({"buffers": "too slow", "determined": False}, ("egl", False, False)),
    ],
)
def test_a_made_up_gpu_that_refuses_sharing_is_tried_on_the_other_displays(
    bridge, monkeypatch, on_second_display, expected
):
    def trials(names, calls, device, kind, deadline):
        outcome = on_second_display if kind == "virtual" else {"buffers": "refused"}
        yield messages.Trial("gl-sharing", textures="", status=Status.UNAVAILABLE, display=kind, **outcome)

    monkeypatch.setattr(devices, "gpu_of", lambda device: hardware.Gpu("NVIDIA"))
    monkeypatch.setattr(worker, "_displays", lambda kinds, gpu: ((kind, bridge.calls) for kind in kinds))
    monkeypatch.setattr(worker, "_trials", trials)
    replies = []
    worker.try_transports(
        messages.TryTransports(None, 0, ["egl", "virtual"], ["gl-sharing"], 0), replies.append
    )
    assert (replies[-1].display, replies[-1].works, replies[-1].determined) == expected


def test_a_healthy_driver_with_no_time_to_answer_is_not_determined(tmp_path, monkeypatch):
    """A slow machine is made up: every worker's Python keeps a core busy instead of starting."""
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nwhile 'interop.sharing.doctor.worker' in sys.orig_argv: pass"
    )
    monkeypatch.syspath_prepend(tmp_path)
    examine_once(monkeypatch)
    done = interop("doctor", "--budget", 1, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["determined"]) == (3, False)
    for part in (*report["transports"], *report["displays"]):
        assert (part["works"], part["determined"]) == (False, False)
        assert part["reason"].startswith("not determined")
    (finding,) = report["findings"]
    assert finding.startswith("Not determined in 1 s")
    text = interop("doctor", "--budget", 1).stdout
    assert "copy               not determined" in text
    assert not any(word in text for word in ("hung", "broken", "reinstall"))


def test_bad_input(opencl_only):
    assert_refused(interop("doctor", "--device", "voodoo", *UNHURRIED), 2, "voodoo")
    assert_refused(interop("doctor", "--display", "tv"), 2, "virtual")
