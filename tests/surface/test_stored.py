"""Files that a release wrote. Every later one must open them whole, so never change those in stored/."""

import json
import shutil
import tomllib
from pathlib import Path

import msgspec
import numpy as np
import pytest

from interop.demo.gravity import loading
from interop.demo.gravity.formats import snapshot
from interop.demo.render import poses
from interop.gate.captures import checking, collecting
from interop.gate.captures.replayer import Replayer
from interop.gate.drivers import installed, profiles
from interop.gate.results import baseline
from interop.gate.results.store import Store, read_run
from interop.gate.targets.program import definition
from tests.commands import interop_json

STORED = Path(__file__).with_name("stored")  # v1 is of release 1.0.0, v1.1 of 1.1.0, and so on


def assert_holds(read, written):
    """A later release may add keys."""
    if isinstance(written, dict):
        for key, value in written.items():
            assert_holds(read[key], value)
    elif isinstance(written, list):
        for pair in zip(read, written, strict=True):
            assert_holds(*pair)
    else:
        assert read == written


def read_baseline(path):
    return {"runs": baseline.read(path)}


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("v1/run.json", read_run),
        ("v1/imported.json", read_run),
        ("v1/interop-baseline.json", read_baseline),
        ("v1/change.accepted", lambda path: Store(path.parent, pytest.fail).acceptances()[0]),
        ("v1.1/run.json", read_run),
        ("v1.1/program.json", read_run),
        ("v1.1/interop-baseline.json", read_baseline),
        ("v1.2/phases.json", read_run),
        ("v1.2/programs.json", read_run),
        ("v1.2/interop-baseline.json", read_baseline),
    ],
)
def test_a_document_opens_whole(name, read):
    written = json.loads((STORED / name).read_text())
    del written["format"], written["version"]
    assert_holds(msgspec.to_builtins(read(STORED / name)), written)


@pytest.mark.parametrize(
    "name", ["v1/run.json", "v1.1/run.json", "v1.1/program.json", "v1.2/phases.json", "v1.2/programs.json"]
)
def test_a_run_can_be_judged(tmp_path, name):
    run = STORED / name
    assert interop_json("compare", run, run, "--threshold", 90, "--store", tmp_path)["verdict"] == "pass"


@pytest.mark.parametrize(("release", "bodies", "tracers"), [("v1", 12, 8), ("v1.1", 9, 0)])
def test_a_snapshot_opens_whole_and_goes_on(tmp_path, release, bodies, tracers):
    path = STORED / release / "snapshot.npz"
    snapshot.write(tmp_path / "again.npz", loading.load(path))
    with np.load(path) as written, np.load(tmp_path / "again.npz") as again:
        header, newer = (json.loads(str(archive["header"])) for archive in (written, again))
        origin = header.pop("origin")
        assert_holds(newer, header | {"version": 2, "origin": [0, 0, 0], "device_origin": origin})
        for name in written:
            if name.endswith("position"):
                assert np.array_equal(again[name], written[name] + origin)
            elif name == "trail":
                assert np.array_equal(again["trails"][:, 1:4], written[name].reshape(-1, 3))
            elif name != "header":
                assert np.array_equal(again[name], written[name])
    result = interop_json("run", "nbody", "--load", path, "--verify", "--size", "16x16")
    assert (result["bodies"], result["tracers"], result["integrator"]) == (bodies, tracers, "leapfrog")
    assert result["time"] == pytest.approx(header["time"] + result["steps"] * result["dt"])


@pytest.mark.parametrize(("name", "integrator"), [("galaxies", "leapfrog"), ("planets", "hermite")])
def test_a_snapshot_with_gas_or_adaptive_steps_opens_whole_and_goes_on(tmp_path, name, integrator):
    path = STORED / f"v1.2/{name}.npz"
    snapshot.write(tmp_path / "again.npz", loading.load(path))
    with np.load(path) as written, np.load(tmp_path / "again.npz") as again:
        assert_holds(json.loads(str(again["header"])), json.loads(str(written["header"])))
        for array in set(written) - {"header"}:
            assert np.array_equal(again[array], written[array])
    result = interop_json("run", "nbody", "--load", path, "--frames", 1, "--size", "16x16", "--verify")
    assert result["integrator"] == integrator


def test_a_capture_keeps_the_digest_that_its_baseline_names_and_replays(tmp_path):
    capture = shutil.copytree(STORED / "v1.2/capture", tmp_path / "capture")
    (run,) = baseline.read(STORED / "v1.2/interop-baseline.json")
    assert collecting.digest(capture) == run.scene("pi").kernels[0].capture
    with Replayer({}, 300) as replayer:
        assert checking.check(replayer, capture, None).status == "same"


def test_profiles_open():
    env = {"GALLIUM_DRIVER": "softpipe", "LP_NUM_THREADS": "1", "LIBGL_ALWAYS_SOFTWARE": "1"}
    assert list(profiles.read(STORED / "v1/interop.toml").values()) == [
        profiles.Profile("system"),
        profiles.Profile("3.1", env, "venvs/release/bin/python"),
    ]


def test_packages_and_programs_open():
    path = STORED / "v1.1/interop.toml"
    assert profiles.read(path)["pinned"].packages == ("mesalib=26.1", "pocl-cpu=7.1")
    command = ("glxgears", "-geometry", "48x48")
    assert definition.read(path) == {
        "gears": definition.Program(
            "gears", command, 5, 20, "frame", path.parent, {"GEARS": "on"}, project=path.parent
        )
    }


def test_a_watch_a_metric_and_outputs_open():
    programs = definition.read(STORED / "v1.2/interop.toml")
    assert programs["scenes"].watch_seconds == 4
    found = programs["sum"]
    assert (found.metric, found.better, found.outputs) == (r"took ([\d.]+) ms", "lower", ("sum.txt",))


def test_keyframes_open_whole():
    path = STORED / "v1.1/keyframes.toml"
    read = json.loads(msgspec.json.encode(poses.read_keyframes(path)))
    assert_holds(read, tomllib.loads(path.read_text())["keyframe"])


@pytest.mark.parametrize("release", ["v1.1", "v1.2"])
def test_a_kept_drivers_record_opens_whole(tmp_path, monkeypatch, release):
    monkeypatch.setenv("INTEROP_DRIVERS_DIR", str(tmp_path))
    (tmp_path / "kept").mkdir()
    record = Path(shutil.copy(STORED / release / "driver.json", tmp_path / "kept"))
    assert_holds(msgspec.to_builtins(installed.read("kept")), json.loads(record.read_text()))
