"""Real drivers, some behind the fault-injecting layer. Each verdict here rests on a gap of many times, or on none."""

import ctypes.util
import getpass
import json
import re
import signal
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import pytest

from tests import commands, tools
from tests.commands import assert_refused, interop, interop_json, until

pytestmark = pytest.mark.slow

TINY = "simplegl:mesh=16"
QUICK = ("--size", "64x36", "--budget", 1, "--display", "egl")


def test_bench_stores_what_it_measured_and_no_secret(project):
    home = project / "home"
    variables = {"POCL_CACHE_DIR": home / "cache", "HOME": home, "POCL_API_TOKEN": "hunter2"}
    wrapper = project / "venv/bin/python"  # another install
    wrapper.parent.mkdir(parents=True)
    wrapper.write_text(f'#!/bin/sh\nPOCL_MEMORY_LIMIT=1 exec {sys.executable} "$@"\n')
    wrapper.chmod(0o755)
    outputs = ("-o", "a.json", "--trace", "t.json")
    shown = interop_json("bench", TINY, *QUICK, "--driver", "empty", *outputs, cwd=project, **variables)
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
        (each.get("cat"), each["name"]) for each in events
    }


def test_a_recordings_trace_has_each_kernel_inside_its_frames_hand_over(tmp_path):
    arguments = ("run", TINY, "--frames", 4, "--size", "64x36", "--record", "a.mp4", "--trace", "t.json")
    assert interop(*arguments, cwd=tmp_path).returncode == 0
    spans = [
        each for each in json.loads((tmp_path / "t.json").read_text())["traceEvents"] if each["ph"] == "X"
    ]
    assert {"readback", "encode"} < {each["name"] for each in spans}
    kernels, computes = ([each for each in spans if each["name"] == name] for name in ("wave", "compute"))
    assert len(kernels) == 4
    assert all(kernel["ts"] >= compute["ts"] for kernel, compute in zip(kernels, computes, strict=True))


def test_the_gate_on_a_virtual_display_passes_one_driver_and_fails_a_far_slower_one(project):
    common = ("check", "simplegl:mesh=64", "--display", "virtual", "--against", "good", "--size", "320x180")
    same = interop_json(
        *common, "--driver", "good", "--threshold", 80, "--budget", 40, "--junit", "ok.xml", cwd=project
    )
    assert (same["verdict"], same["archive"]) == ("pass", None)
    assert ElementTree.parse(project / "ok.xml").find("testsuite").get("failures") == "0"

    if not ctypes.util.find_library("GLX_mesa"):
        tools.missing("not installed: Mesa, whose softpipe is the slower driver")
    reports = ("--junit", "j.xml", "--markdown", "m.md", "--archive", "a.zip")
    slower = interop_json(*common, "--driver", "softpipe", "--budget", 60, *reports, cwd=project, code=1)
    (scene,) = slower["scenes"]
    assert (slower["verdict"], scene["cause"]["stage"]) == ("regressed", "draw")
    differences = [(each["name"], each["before"], each["after"]) for each in slower["differences"]]
    assert ("GALLIUM_DRIVER", "", "softpipe") in differences
    assert "draw went from" in (project / "m.md").read_text()
    assert ElementTree.parse(project / "j.xml").find(".//testcase[@classname='fps']/failure") is not None
    zipfile.ZipFile(project / "a.zip").extractall(project / "vendor")
    again = interop_json(
        "compare", "before.json", "after.json", "--threshold", 10, cwd=project / "vendor", code=1
    )
    assert again["scenes"] == slower["scenes"]
    assert (project / "vendor/kernels/wave.cl").exists()
    first, second = (
        json.loads((project / path).read_text())["scenes"][0]["samples"] for path in slower["runs"]
    )
    assert [each["frames"] for each in first] == [each["frames"] for each in second]


def test_a_baseline_is_asked_for_accepted_and_then_held_to(project):
    missing = interop("check", TINY, *QUICK, "--on-inconclusive", "pass", cwd=project)
    assert missing.returncode == 3
    assert "--accept" in missing.stdout
    accept = ("--accept", "--on-inconclusive", "pass", "--frames", 2)  # the machine may well be busy
    assert interop("check", TINY, *QUICK, *accept, "--driver", "good", cwd=project).returncode == 0

    slow = interop("check", "--driver", "slow", "--budget", 1, "--size", "8x8", "--json", cwd=project)
    assert slow.returncode == 1
    assert "--size has no effect" in slow.stderr
    (scene,) = json.loads(slow.stdout)["scenes"]
    assert (scene["scene"], scene["verdict"], scene["cause"]["stage"]) == (TINY, "regressed", "compute")
    assert (scene["cause"]["culprit"]["kind"], scene["cause"]["culprit"]["name"]) == ("kernel", "wave")
    assert "does not start" in interop_json("check", "--driver", "dead", cwd=project, code=1)["reason"]
    assert_refused(interop("check", "--device", "mistyped", cwd=project), 2, "mistyped")
    wrong = interop_json("check", "--driver", "idle", cwd=project, code=1)
    assert wrong["verdict"] == "broken"
    assert "scenes/simplegl/numbers: wrong-result" in wrong["reason"]


@pytest.mark.parametrize(("profile", "words"), [("crashing", "crash"), ("hanging", "timeout")])
def test_a_scene_that_fails_is_broken(project, profile, words):
    limit = ("--timeout", 30) if profile == "hanging" else ()
    found = interop_json("compare", "good", profile, "--scene", TINY, *QUICK, *limit, cwd=project, code=1)
    assert found["verdict"] == "broken"
    assert words in found["reason"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("compare", "good", "absent"), ("'absent'", "nowhere/pocl.icd", "does not exist")),
        (("bench", "--driver", "ignored"), ("OPENCL_LAYERS", "did not load")),
        (("run", TINY, "--frames", 1, "--driver", "ignored"), ("OPENCL_LAYERS", "did not load")),
        (("compare", "good", "missed"), ("'missed'", "nothing was loaded from the library path")),
        (("check", "--junit", "interop-baseline.json"), ("--junit", "the baseline")),
        (("check", "--junit", "a", "--html", "a"), ("--html", "--junit")),
        (("compare", "interop.toml", "good", "--html", "interop.toml"), ("--html", "BEFORE")),
        (("bench", "nbody:load=b.csv", "--trace", "b.csv"), ("--trace", "load")),
        (("soak", "mine.py", "--html", "mine.py"), ("--html", "the scene")),
        (("verify", "--junit", "interop.toml"), ("--junit", "profiles")),
        (("bench", "--driver", "empty"), ("venv/bin/python", "did not start")),
        (("compare", "good", "godo"), ("'godo'", "good")),
        (("check", "--against", "godo"), ("'godo'", "good")),
        (("bench", "nbody:bodys=1"), ("bodys",)),
        (("bench", "nbody:load=a/s.npz", "nbody:load=b/s.npz"), ("both be called",)),
        (("bench", "--budget", "soon"), ("--budget",)),
        (("check", "--threshold", "100"), ("--threshold",)),
        (("bisect", "good"), ("two or more",)),
    ],
)
def test_bad_input_gets_a_message_and_no_verdict(project, arguments, words):
    assert_refused(interop(*arguments, cwd=project), 2, *words)


def test_bisect_steps_over_what_cannot_start(project):
    found = interop_json(
        "bisect", "good", "absent", "idle", "dead", "--scene", TINY, *QUICK, cwd=project, code=1
    )
    assert (found["verdict"], found["first_bad"], found["last_good"]) == ("broken", "idle", "good")
    assert [each["verdict"] for each in found["profiles"]] == ["reference", "skipped", "broken", "broken"]
    assert "absent did not start" in found["reason"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_its_command_and_ctrl_c_keeps_what_was_finished(tmp_path, how):
    arguments = ("bench", TINY, "nbody:bodies=64", "--size", "64x36", "--display", "virtual", "--budget", 30)
    with commands.start(*arguments, cwd=tmp_path) as process:
        next(line for line in process.stderr if "process 1" in line)
        started = until(
            lambda: [
                pid
                for worker in commands.children_of(process.pid)
                for each in commands.children_of(worker)
                for pid in (worker, each)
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
def test_scene(assert_fps):
    assert_fps("simplegl-small", budget_seconds=1)
"""
    )

    def run(*options, pause):
        env = commands.environment(PAUSE=pause, PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
        command = [sys.executable, "-m", "pytest", "-p", "interop.pytest_plugin", *options]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stdout

    assert "--interop-accept" in run("-k", "function", pause=0)
    assert "3 passed" in run("--interop-accept", "--interop-on-inconclusive=pass", pause=0)
    accepted = json.loads((tmp_path / "interop-baseline.json").read_text())["runs"]
    assert [each["scenes"][0]["name"] for each in accepted] == ["test_it.py::test_function", "simplegl-small"]
    slower = run("-k", "function", pause=0.5)
    assert "1 failed" in slower
    assert "regressed: test_it.py::test_function" in slower
    assert "one process" in slower


def test_a_users_scene_whose_kernel_is_dropped_is_broken_with_no_verify(project):
    (project / "mine.py").write_text(
        """import numpy, interop, interop.system.sources
class Mine(interop.Scene):
    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        self.shared, self.wave = [bridge.buffer(4096)], bridge.program(interop.system.sources.kernel("wave")).wave
    def step(self, frame):
        self.wave(self.bridge.queue, (256,), None, self.shared[0].cl, numpy.uint32(16), numpy.float32(0))
    def draw(self, view):
        view.target.clear()
"""
    )
    found = interop_json("compare", "good", "idle", "--scene", "mine.py", *QUICK, cwd=project, code=1)
    assert "did not really run" in found["reason"]
