"""The documented `git bisect run` step, and the steps of the GitHub Action."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests import commands, tools
from tests.commands import ROOT

QUICK = ("simplegl:mesh=16", "--size", "64x36", "--budget", "1")


def run(*command, **variables):
    return subprocess.run(command, env=commands.environment(**variables), capture_output=True, text=True)


GIT_BISECT_STEP = ROOT / "docs/workflows/git-bisect.sh"


@pytest.mark.parametrize(
    ("build", "check_code", "code"),
    [
        ("true", 0, 0),
        ("true", 1, 1),
        ("true", 125, 125),
        ("false", 0, 125),
        ("true", 2, 128),
        ("true", 4, 128),
    ],
)
def test_the_git_bisect_step_gives_git_only_codes_that_it_reads_rightly(tmp_path, build, check_code, code):
    """A stand-in for the command exits with each code. test_flows.py shows when the real one does."""
    (tmp_path / "interop").write_text(f"#!/bin/sh\nexit {check_code}\n")
    (tmp_path / "interop").chmod(0o755)
    assert run(GIT_BISECT_STEP, build, PATH=f"{tmp_path}:{os.environ['PATH']}").returncode == code


@pytest.mark.slow
def test_the_git_bisect_step_steps_over_a_build_that_crashes_as_it_loads(tmp_path, system_pocl):
    tools.require("cc", str(Path(sys.executable).with_name("interop")))
    (tmp_path / "driver.c").write_text("__attribute__((constructor)) void start(void) { __builtin_trap(); }")
    (tmp_path / "interop.toml").write_text(
        f'[drivers.good.env]\nOCL_ICD_VENDORS = "{system_pocl}"\n'
        f'[drivers.build.env]\nOCL_ICD_VENDORS = "{system_pocl}"\nOPENCL_LAYERS = "driver.so"'
    )
    arguments = (*QUICK, "--display", "egl", "--against", "good", "--driver", "build")
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = run(GIT_BISECT_STEP, "cc -shared -fPIC -o driver.so driver.c", *arguments, PATH=path)
    assert done.returncode == 125, done.stdout + done.stderr
    assert "broken: the driver does not start" in done.stdout


def test_the_action_runs_only_its_script_and_splices_no_input():
    lines = re.findall(r"^ +run: (.*)", (ROOT / "action.yml").read_text(), re.MULTILINE)
    steps = ("system", "install", "verify", "check")
    assert lines == [f"'\"$GITHUB_ACTION_PATH/scripts/action\" {step}'" for step in steps]


@pytest.mark.slow
def test_the_actions_steps(tmp_path, fault_layer, system_pocl):
    tools.require("Xvfb", modules=["rattler", "hatchling"])
    name = "$(touch injected); new"
    (tmp_path / "interop.toml").write_text(
        f'[drivers.old.env]\nOCL_ICD_VENDORS = "{system_pocl}"\n'
        f'[drivers."{name}".env]\nOCL_ICD_VENDORS = "{system_pocl}"\nOPENCL_LAYERS = "{fault_layer}"\n'
        'FAULT = "drop"\nFAULT_KERNEL = "scramble"'  # the trial's, so that the check ends at once
    )
    job = {
        "RUNNER_TEMP": tmp_path,
        "GITHUB_OUTPUT": tmp_path / "output",
        "GITHUB_STEP_SUMMARY": tmp_path / "summary",
        "INPUT_AGAINST": "old",
        "INPUT_DRIVER": name,
        "INPUT_CHECKS": "compiler/vload3",
        "INPUT_ARGUMENTS": shlex.join([*QUICK, "--label", "two words `touch injected`"]),
        # With no network: pip finds all that it needs in this Python's packages.
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PIP_NO_INDEX": 1,
        "PIP_NO_BUILD_ISOLATION": 0,  # pip's way to say no isolation
        "PIP_COMPILE": 0,
    }
    for step, code in (("install", 0), ("verify", 0), ("check", 1)):
        done = run(ROOT / "scripts/action", step, **job)
        assert done.returncode == code, done.stdout + done.stderr

    outputs = dict(line.split("=", 1) for line in (tmp_path / "output").read_text().splitlines())
    assert outputs["verdict"] == "broken"
    assert re.fullmatch(r"interop-drivers-\w{32}", outputs["key"])
    assert Path(outputs["drivers"]).is_dir()
    uploaded = {path.name for path in Path(outputs["results"]).iterdir()}
    assert uploaded == {"verify.xml", "check.xml", "summary.md", "report.html", "runs"}
    assert not list(Path(outputs["results"]).rglob("*.zip"))
    assert "two words" in (tmp_path / "summary").read_text()
    assert not (tmp_path / "injected").exists()
    assert run(ROOT / "scripts/action", "check", **job, INPUT_ARCHIVE="yes").returncode == 2
    assert run(ROOT / "scripts/action", "check", **job, INPUT_ARCHIVE="true").returncode == 1
    assert Path(outputs["results"], "for-the-vendor.zip").exists()
    assert run(ROOT / "scripts/action", "check", **{**job, "INPUT_ARGUMENTS": "'open"}).returncode == 2
