"""A profile's `python` may name another release, so this one and 1.0.0 must be able to measure each other."""

import json
import subprocess
import sys

import pytest

from tests import commands
from tests.commands import ROOT, interop_json
from tests.gate.test_gate import QUICK, TINY

pytestmark = pytest.mark.slow

RELEASE_1_0_0 = "6dad6c6"
WORK = (*QUICK, "--frames", 2, "--threshold", 90, "--on-inconclusive", "pass")


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE_1_0_0], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history does not hold commit {RELEASE_1_0_0}")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def install(source, folder):
    """The profile `other`, whose Python imports interop from `source`."""
    wrapper = folder / "python"
    wrapper.write_text(
        f'#!/bin/sh\nPYTHONPATH="{source}:$PYTHONPATH" POCL_SOURCE={source.name} exec {sys.executable} "$@"\n'
    )
    wrapper.chmod(0o755)
    imported = subprocess.check_output(
        [wrapper, "-P", "-c", "import interop; print(interop.__file__)"], text=True
    )
    assert imported.startswith(str(source))
    (folder / "interop.toml").write_text('[drivers.other]\npython = "./python"\n')


def assert_measured(found, folder):
    (scene,) = found["scenes"]
    assert min(scene["samples"]) >= 3
    other, own = (json.loads((folder / path).read_text()) for path in found["runs"])
    assert "POCL_SOURCE" in other["environment"]["variables"].keys() - own["environment"]["variables"].keys()
    assert other["scenes"][0]["workload"] == own["scenes"][0]["workload"]
    assert other["scenes"][0]["status"] == own["scenes"][0]["status"] == "pass"


def test_this_release_is_gated_against_1_0_0(release, tmp_path):
    install(release, tmp_path)
    found = interop_json("check", TINY, "--against", "other", *WORK, cwd=tmp_path)
    assert_measured(found, tmp_path)
    assert (found["broken"], found["known_failures"]) == ([], [])


def test_1_0_0_gives_every_answer_that_a_lone_run_asks_for(release, tmp_path):
    install(release, tmp_path)
    shown = interop_json("bench", TINY, *QUICK, "--driver", "other", "--trace", "t.json", cwd=tmp_path)
    (scene,) = shown["scenes"]
    assert (len(scene["sweep"]), list(scene["alone_ms"])) == (4, ["compute", "draw"])
    assert json.loads((tmp_path / "t.json").read_text())["traceEvents"]


def test_1_0_0_can_measure_this_release(release, tmp_path):
    install(ROOT, tmp_path)
    (tmp_path / "interop.toml").write_text((tmp_path / "interop.toml").read_text() + "[drivers.own]\n")
    path = f"{release}:{commands.environment()['PYTHONPATH']}"
    done = commands.interop(
        "compare", "other", "own", "--scene", TINY, *WORK, "--json", cwd=tmp_path, PYTHONPATH=path
    )
    assert done.returncode == 0, done.stderr
    assert_measured(json.loads(done.stdout), tmp_path)
