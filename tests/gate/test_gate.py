"""Real drivers, some behind the fault-injecting layer. Each verdict here rests on a gap of many times, or on none."""

import ctypes.util
import getpass
import json
import re
import shutil
import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests import commands, tools
from tests.cli import in_process
from tests.commands import ROOT, assert_refused, interop, interop_json, until

pytestmark = pytest.mark.slow

TINY = "simplegl:mesh=16"
QUICK = ("--size", "64x36", "--budget", 1, "--display", "egl")


def install_second(project, script):
    """Make the profile `second`: a copy of this package, whose Python starts through this shell script."""
    shutil.copytree(ROOT / "interop", project / "venv/interop")
    for folder in ("kernels", "shaders"):
        (project / "venv" / folder).symlink_to(ROOT / folder)
    wrapper = project / "venv/bin/python"
    wrapper.parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\n{script}\nPYTHONPATH="{project}/venv:$PYTHONPATH" exec {sys.executable} "$@"\n'
    )
    wrapper.chmod(0o755)


def test_bench_stores_what_it_measured_and_no_secret(project):
    home = project / "home"
    variables = {"POCL_CACHE_DIR": home / "cache", "HOME": home, "POCL_API_TOKEN": "hunter2"}
    chatter = """echo '{"status": "crash"}'; printf 'starting...'; (while printf .; do sleep 0.05; done) &"""
    install_second(project, f"export POCL_MEMORY_LIMIT=1; {chatter}")
    with (project / "venv/interop/system/hardware.py").open("a") as hardware:  # a made-up GPU
        hardware.write("installed_gpus = lambda: [Gpu('AMD', '0000:03:00.0')]\n")
    outputs = ("-o", "a.json", "--trace", "t.json")
    shown = interop_json("bench", TINY, *QUICK, "--driver", "second", *outputs, cwd=project, **variables)
    warns_of_software = any("GL renders in software" in warning for warning in shown["warnings"])
    assert warns_of_software == (not shown["environment"]["gl_gpu"])
    text = (project / "a.json").read_text()
    assert text == (project / shown["path"]).read_text()
    assert not re.search(rf"hunter2|{home}|\b{getpass.getuser()}\b", text)
    run = json.loads(text)
    assert run["environment"]["variables"]["POCL_CACHE_DIR"] == "~/cache"
    assert run["environment"]["variables"]["POCL_MEMORY_LIMIT"] == "1"
    assert run["environment"]["cl_driver"] in run["label"]
    assert run["environment"]["cl_library"] in run["environment"]["libraries"]
    (scene,) = run["scenes"]
    assert (scene["status"], scene["notices"], scene["workload"]["parameters"]) == (
        "pass",
        [],
        {"mesh": 16, "renderer": "points"},
    )
    for sample in scene["samples"]:
        assert len(sample["frame_ms"]) == sample["frames"]
        assert sample["frames"] % scene["workload"]["lap_frames"] == 0
        assert sum(sample["frame_ms"]) == pytest.approx(1000 * sample["seconds"], rel=0.01)
    assert list(scene["stages"]) == ["gl_wait", "acquire", "compute", "release", "draw"]
    assert (
        min(scene["stages"]["compute"]["device_ms"], scene["kernel_build_ms"], scene["peak_memory_bytes"]) > 0
    )
    events = json.loads((project / "t.json").read_text())["traceEvents"]
    assert {("host", "draw"), ("OpenCL", "wave"), ("GL", "draw")} < {
        (event.get("cat"), event["name"]) for event in events
    }


def test_a_recordings_trace_has_each_kernel_inside_its_frames_hand_over(tmp_path):
    arguments = ("run", TINY, "--frames", 4, "--size", "64x36", "--record", "a.mp4", "--trace", "t.json")
    assert interop(*arguments, cwd=tmp_path).returncode == 0
    spans = [
        event for event in json.loads((tmp_path / "t.json").read_text())["traceEvents"] if event["ph"] == "X"
    ]
    assert {"readback", "encode"} < {span["name"] for span in spans}
    kernels, computes = ([span for span in spans if span["name"] == name] for name in ("wave", "compute"))
    assert len(kernels) == 4
    assert all(kernel["ts"] >= compute["ts"] for kernel, compute in zip(kernels, computes, strict=True))


def test_a_second_install_is_verified_and_passes_on_a_virtual_display(project):
    install_second(project, 'echo "$@" >>started.txt')
    arguments = (
        TINY,
        "--size",
        "64x36",
        "--frames",
        2,
        "--display",
        "virtual",
        "--threshold",
        90,
        "--budget",
        1,
    )
    lenient = ("--on-inconclusive", "pass", "--junit", "j.xml")  # three pairs may be few on a busy machine
    result = interop_json(
        "check", *arguments, "--against", "good", "--driver", "second", *lenient, cwd=project
    )
    (scene,) = result["scenes"]
    assert (scene["picture"], scene["samples"], result["archive"]) == ("same", [3, 3], None)
    assert ElementTree.parse(project / "j.xml").find("testsuite").get("failures") == "0"
    own, second = (json.loads((project / path).read_text()) for path in result["runs"])
    assert own["scenes"][0]["workload"] == second["scenes"][0]["workload"]
    assert {check["name"]: check["status"] for check in second["checks"]}["scenes/simplegl/numbers"] == "pass"
    assert "verify" in (project / "started.txt").read_text()


def test_a_far_slower_driver_fails_with_its_cause(project):
    if not ctypes.util.find_library("GLX_mesa"):
        tools.missing("not installed: Mesa, whose softpipe is the slower driver")
    work = (
        "--scene",
        "simplegl:mesh=64",
        "--display",
        "egl",
        "--size",
        "320x180",
        "--frames",
        2,
        "--budget",
        20,
    )
    reports = ("--junit", "j.xml", "--markdown", "m.md")
    slower = interop_json("compare", "good", "softpipe", *work, *reports, cwd=project, code=1)
    (scene,) = slower["scenes"]
    assert (slower["verdict"], scene["cause"]["stage"]) == ("regressed", "draw")
    differences = [(row["name"], row["before"], row["after"]) for row in slower["differences"]]
    assert ("GALLIUM_DRIVER", "", "softpipe") in differences
    assert "draw went from" in (project / "m.md").read_text()
    assert ElementTree.parse(project / "j.xml").find(".//testcase[@classname='fps']/failure") is not None
    again = interop_json("compare", *slower["runs"], cwd=project, code=1)
    assert again["scenes"] == slower["scenes"]
    first, second = (
        json.loads((project / path).read_text())["scenes"][0]["samples"] for path in slower["runs"]
    )
    assert [sample["frames"] for sample in first] == [sample["frames"] for sample in second]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("compare", "absent", "good"), ("'absent'", "nowhere/pocl.icd", "does not exist")),
        (("bench", "--driver", "ignored"), ("OPENCL_LAYERS", "did not load")),
        (("compare", "missed", "good"), ("'missed'", "nothing was loaded from the library path")),
        (("bench", "--driver", "second"), ("venv/bin/python", "did not start")),
        (("bench", "nbody:bodys=1"), ("bodys",)),
        (("bench", "--device", "mistyped"), ("mistyped",)),
    ],
)
def test_a_profile_or_a_scene_that_does_not_load_is_refused(project, arguments, words):
    assert_refused(in_process.interop(*arguments, cwd=project), 2, *words)


def test_a_command_that_starts_again_in_a_profile_refuses_one_that_does_not_load(project):
    done = interop("run", TINY, "--frames", 1, "--driver", "ignored", cwd=project)
    assert_refused(done, 2, "OPENCL_LAYERS", "did not load")


def test_an_install_that_speaks_another_protocol_is_refused(project):
    install_second(project, "")
    workers = project / "venv/interop/system/workers.py"
    workers.write_text(re.sub(r"(?m)^PROTOCOL = ", "PROTOCOL = 1 + ", workers.read_text()))
    done = in_process.interop("check", TINY, "--against", "second", cwd=project)
    assert_refused(done, 2, "venv/bin/python", "protocol")


def test_verify_with_every_check_skipped_is_no_pass(tmp_path):
    done = interop("verify", "--only", "sharing/gl-sharing/", "--junit", "j.xml", cwd=tmp_path)
    if "pass " in done.stdout:
        pytest.skip("gl-sharing works here, so its checks run")
    assert_refused(done, 4, "Nothing was checked")
    assert ElementTree.parse(tmp_path / "j.xml").find("testsuite").get("failures") == "1"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_command_and_ctrl_c_keeps_what_was_finished(tmp_path, how):
    arguments = ("bench", TINY, "--size", "64x36", "--display", "virtual", "--budget", 20)
    with commands.start(*arguments, cwd=tmp_path) as process:
        next(line for line in process.stderr if "process 1" in line)
        started = until(
            lambda: [
                pid
                for worker in commands.children_of(process.pid)
                for child in commands.children_of(worker)
                for pid in (worker, child)
            ]
        )
        process.send_signal(how)
        process.communicate()
    until(lambda: not any(map(commands.is_alive, started)))
    if how == signal.SIGINT:
        (path,) = (tmp_path / "captures/runs").iterdir()
        run = json.loads(path.read_text())
        assert (process.returncode, run["interrupted"]) == (130, True)
        assert run["scenes"][0]["samples"]


def test_the_pytest_plugin_shares_checks_baseline(tmp_path):
    (tmp_path / "test_it.py").write_text(
        """import os, sys, time
def test_light():
    assert not {"numpy", "pyopencl", "msgspec"} & set(sys.modules)
def test_function(bridge, assert_fps):
    shared = bridge.buffer(64)
    def frame():
        with bridge.acquire(shared):
            time.sleep(float(os.environ["PAUSE"]))
    assert_fps(frame, budget_seconds=0.3)
def test_new_function(assert_fps):
    assert_fps(lambda: None, budget_seconds=0.01)
def test_scene(assert_fps):
    assert_fps("simplegl-small", budget_seconds=1)
"""
    )

    def run_pytest(*options, pause):
        env = commands.environment(PAUSE=pause, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
        command = [sys.executable, "-m", "pytest", "-p", "interop.pytest_plugin", *options]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    assert "3 passed" in run_pytest(
        "-k", "not new", "--interop-accept", "--interop-on-inconclusive=pass", pause=0
    )
    accepted = json.loads((tmp_path / "interop-baseline.json").read_text())["runs"]
    assert [run["scenes"][0]["name"] for run in accepted] == ["test_it.py::test_function", "simplegl-small"]
    slower = run_pytest("-k", "function", pause=0.1)
    assert "2 failed" in slower
    assert "Run pytest --interop-accept" in slower
    assert "regressed: test_it.py::test_function" in slower
    assert "one process" in slower
