"""Programs through the commands. Each injected loss is many times a frame, so that no load can hide it."""

import json
import shlex
import subprocess
import sys
import zipfile

import pytest

from interop.gate.analysis import causes
from interop.gate.results.store import Store
from tests import tools
from tests.commands import assert_refused, interop, interop_json
from tests.gate.targets.program.conftest import SOURCES

pytestmark = pytest.mark.slow
BRIEFLY = ("--budget", 1, "--watch", 0, "--display", "virtual")
GLMARK2 = "glmark2 -b texture -s 160x120"


@pytest.fixture
def project(tmp_path, built, three_parts, simplegl, fault_layer, one_opencl):
    sharing = str(built / "pretend_sharing")
    profiles = {
        "good": {"MANNER": "well"},
        "crashing": {"MANNER": "crashes"},
        "untextured": {"LP_PERF": "texmem"},
        "missed": {"LD_LIBRARY_PATH": "."},
        "slow-kernel": {
            "OPENCL_LAYERS": str(fault_layer),
            "FAULT": "wait",
            "FAULT_KERNEL": "second",
            "FAULT_AMOUNT": 150,
        },
        "sharing": {"OPENCL_LAYERS": sharing},
        "leaking": {"OPENCL_LAYERS": str(fault_layer), "FAULT": "leak", "FAULT_AMOUNT": 200},
    }
    programs = {
        "three": three_parts,
        "wave": [*simplegl, "64"],
        "bar": [str(built / "misbehaving"), "$MANNER"],
    }
    lines = []
    for name, env in profiles.items():
        lines += [
            f"[drivers.{name}.env]",
            *(f"{key} = {json.dumps(value)}" for key, value in (env | one_opencl).items()),
        ]
    for name, command in programs.items():
        lines += [f"[programs.{name}]", f"command = {json.dumps(command)}", "skip = 1", "frames = 4"]
    (tmp_path / "interop.toml").write_text("\n".join(lines))
    return tmp_path


def test_glmark2_with_a_driver_that_draws_no_textures_is_broken(project, bridge):
    tools.require("glmark2")
    if "llvmpipe" not in bridge.gl.info["GL_RENDERER"]:
        pytest.skip("GL is not Mesa's llvmpipe, whose setting makes the wrong picture")
    arguments = ("good", "untextured", "--program", GLMARK2, "--frames", 4)
    (scene,) = interop_json("compare", *arguments, *BRIEFLY, code=1, cwd=project)["scenes"]
    assert (scene["scene"][:-6], scene["verdict"], scene["picture"]) == ("glmark2-", "broken", "different")


def test_a_slow_kernel_is_named_against_a_baseline_which_supplies_no_command(project):
    accepted = interop(
        "check",
        "three",
        "--store=runs",
        "--accept",
        "--driver=good",
        "--on-inconclusive=pass",
        *BRIEFLY,
        cwd=project,
    )
    assert accepted.returncode == 0, accepted.stdout + accepted.stderr
    result = json.loads(
        interop("check", "--store=runs", "--driver=slow-kernel", "--json", *BRIEFLY, cwd=project).stdout
    )
    (scene,) = result["scenes"]
    assert scene["picture"] == "same"
    assert scene["change_percent"] < -50
    # A busy machine leaves the verdict open, so the cause is asked of the stored runs.
    assert scene["verdict"] in ("regressed", "inconclusive")
    store = Store(project / "runs", pytest.fail)
    before, after = (store.whole(run).scenes for run in store.runs())
    culprit = causes.explain(before, after, change_ms=150).culprit
    assert (culprit.kind, culprit.name) == ("kernel", "second")
    assert interop_json("history", "--store=runs", cwd=project)["series"][0]["scene"] == "three"

    baseline = project / "interop-baseline.json"
    for spec in ("program:touch pwned", "touch pwned"):
        document = json.loads(baseline.read_text())
        document["runs"][0]["scenes"][0]["spec"] = spec
        document["runs"][0]["scenes"][0]["workload"]["parameters"]["command"] = "touch pwned"
        baseline.write_text(json.dumps(document))
        assert_refused(interop("check", cwd=project), 2, "touch pwned")
    assert not (project / "pwned").exists()


def test_lost_sharing_is_broken(project):
    result = interop_json("compare", "sharing", "good", "--scene=wave", *BRIEFLY, code=1, cwd=project)
    assert result["verdict"] == "broken"
    assert "zero-copy was lost: buffers went from gl-sharing to copy" in result["reason"]


def test_bisect_finds_the_build_that_crashes(project):
    result = interop_json("bisect", "good", "crashing", "--scene=bar", *BRIEFLY, code=1, cwd=project)
    assert result["first_bad"] == "crashing"
    assert "crashed (Segmentation fault)" in result["step"]["reason"]


def test_no_secret_is_stored_reported_or_archived(project, built):
    script = 'echo "leaked-$3" >&2; exec "$0" "$MANNER"'
    command = [
        "sh",
        "-c",
        script,
        str(built / "misbehaving"),
        "https://me:hunter1@host",
        "--token=hunter2",
        "hunter3",
    ]
    with (project / "interop.toml").open("a") as file:
        file.write(f"\n[programs.game]\ncommand = {json.dumps(command)}\nenv.DB_PWD = 'hunter4'\nframes = 8")
    (project / "out").mkdir()
    outputs = ["--store=out", "--baseline=out/.baseline", "--html=out/a.html", "--junit=out/a.xml", *BRIEFLY]
    accepted = interop(
        "check", "game", "--accept", "--driver=good", "--on-inconclusive=pass", *outputs, cwd=project
    )
    assert accepted.returncode == 0, accepted.stderr
    done = interop("check", "--driver=crashing", "--archive=bug.zip", *outputs, cwd=project)
    assert (done.returncode, "leaked-hunter3" in done.stderr) == (1, True)
    zipfile.ZipFile(project / "bug.zip").extractall(project / "out/archive")
    assert "--program=game" in (project / "out/archive/README.md").read_text()
    written = [path.read_bytes() for path in (project / "out").rglob("*") if path.is_file()]
    assert b"hunter" not in b"".join([*written, done.stdout.encode()])


def test_a_profile_is_checked_against_what_the_program_loads(project):
    assert_refused(
        interop("bench", "bar", "--driver=missed", cwd=project), 2, "nothing was loaded", "program bar"
    )
    assert_refused(interop("bench", "--program", "no-such-program", cwd=project), 2, "No such file")


def test_a_program_with_no_swap_is_timed_by_whole_runs(project):
    command = shlex.join([sys.executable, str(SOURCES / "only_kernels.py")])
    run = interop_json(
        "bench", "--program", command, "--driver=good", "--trace=t.json", *BRIEFLY, cwd=project
    )
    (scene,) = run["scenes"]
    assert {sample["frames"] for sample in scene["samples"]} == {1}
    assert {part["name"]: part["count"] for part in scene["parts"]}["third"] == 5
    assert all(sample["memory_bytes"] > 2**24 for sample in scene["samples"])
    assert run["environment"]["cl_driver"]
    assert not run["environment"]["gl_renderer"]
    events = json.loads((project / "t.json").read_text())["traceEvents"]
    assert (
        sum(event["name"] == "second" and event["cat"] == "OpenCL" for event in events if event["ph"] == "X")
        == 5
    )


def test_a_trace_is_replayed_whole_beside_a_scene(project, built):
    tools.require("apitrace", "xvfb-run", "xauth")
    recording = ["xvfb-run", "-a", "apitrace", "trace", "-o", "bar.trace", built / "misbehaving", "is-short"]
    subprocess.run(recording, cwd=project, check=True, capture_output=True)
    run = interop_json("bench", "mandelbrot", "bar.trace", "--size=32x32", *BRIEFLY, cwd=project)
    scene, trace = run["scenes"]
    assert (scene["status"], trace["status"], trace["spec"]) == ("pass", "pass", "program:bar.trace")
    assert trace["workload"]["parameters"]["skip"] + trace["workload"]["lap_frames"] == 38
    assert trace["picture_spread_percent"] == 0
    assert (run["environment"]["program"], trace["environment"]["program"]) == ("", "bar.trace")


def test_soak_reads_a_programs_memory(project):
    done = interop("soak", "three", "--driver=leaking", "--budget=3", "--json", cwd=project)
    first, *_, last = json.loads(done.stdout)["readings"]
    leaked_bytes = 200 * 1024 * (last["launches"] - first["launches"])
    assert last["resources"]["memory_bytes"] - first["resources"]["memory_bytes"] > leaked_bytes / 2 > 0
