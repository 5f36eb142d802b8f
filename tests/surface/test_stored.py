"""Files that a release wrote. Every later one must open them whole, so never change those in stored/."""

import json
from pathlib import Path

import msgspec
import numpy as np
import pytest

from interop.drivers import profiles
from interop.gravity import loading
from interop.gravity.formats import snapshot
from interop.results import baseline
from interop.results.store import Store, read_run
from tests.commands import interop_json

STORED = Path(__file__).with_name("stored") / "v1"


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


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("run.json", read_run),
        ("imported.json", read_run),
        ("interop-baseline.json", lambda path: {"runs": baseline.read(path)}),
        ("change.accepted", lambda path: Store(path.parent, pytest.fail).acceptances()[0]),
    ],
)
def test_a_document_opens_whole(name, read):
    written = json.loads((STORED / name).read_text())
    del written["format"], written["version"]
    assert_holds(msgspec.to_builtins(read(STORED / name)), written)


def test_a_run_can_be_judged(tmp_path):
    run = STORED / "run.json"
    assert interop_json("compare", run, run, "--threshold", 90, "--store", tmp_path)["verdict"] == "pass"


def test_a_snapshot_opens_whole_and_goes_on(tmp_path):
    snapshot.write(tmp_path / "again.npz", loading.load(STORED / "snapshot.npz"))
    with np.load(STORED / "snapshot.npz") as written, np.load(tmp_path / "again.npz") as again:
        header = json.loads(str(written["header"]))
        assert_holds(json.loads(str(again["header"])), header)
        assert all(np.array_equal(again[name], written[name]) for name in written if name != "header")
    result = interop_json("run", "nbody", "--load", STORED / "snapshot.npz", "--verify", "--size", "16x16")
    assert (result["bodies"], result["tracers"]) == (12, 8)
    assert result["time"] == pytest.approx(header["time"] + result["steps"] * result["dt"])


def test_profiles_open():
    env = {"GALLIUM_DRIVER": "softpipe", "LP_NUM_THREADS": "1", "LIBGL_ALWAYS_SOFTWARE": "1"}
    assert list(profiles.read(STORED / "interop.toml").values()) == [
        profiles.Profile("system"),
        profiles.Profile("3.1", env, "venvs/release/bin/python"),
    ]
