"""Archives of programs, tried as their recipients get them. The faults are wrong results, which no load can hide."""

import json
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from interop.gate.analysis.kernels import KernelVerdict
from interop.gate.reproducing import kernel
from interop.gate.results.outcomes import Verdict
from interop.system.children import Ended
from tests import commands, tools
from tests.commands import interop, interop_json
from tests.gate.drivers.conftest import system_pocl  # noqa: F401
from tests.gate.targets.program.conftest import probe  # noqa: F401

BRIEFLY = ("--budget", 1, "--watch", 0, "--display", "virtual")
PROGRAM = """
import os, sys
import pyopencl as cl

queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
source = f'''#line 1 "{os.getcwd()}/squares.cl"
#warning "unfinished"
kernel void squares(global int *out) {{ out[get_global_id(0)] = get_global_id(0) * get_global_id(0); }}'''
program = cl.Program(queue.context, source).build(f"-DLICENCE={sys.argv[1].partition('=')[2]}")
program.squares(queue, (4096,), (64,), cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4 * 4096))
queue.finish()
"""


@pytest.fixture
def project(tmp_path, monkeypatch, probe):  # noqa: F811
    (folder := tmp_path / "private plans").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("INTEROP_CAPTURES_DIR", str(folder / "kept"))
    return folder


def unpacked(name, folder):
    """Python's unzip drops the executable bit."""
    zipfile.ZipFile(name).extractall(folder)
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


@pytest.mark.slow
def test_a_wrong_kernel_gets_a_reproducer_that_needs_no_interop(project, tmp_path, fault_layer, system_pocl):  # noqa: F811
    tools.require("objdump")
    good = {"OCL_ICD_VENDORS": str(system_pocl)}
    wrong = good | {
        "OPENCL_LAYERS": str(fault_layer),
        "FAULT": "wrong",
        "FAULT_KERNEL": "squares",
        "FAULT_AMOUNT": "5",
    }
    Path("interop.toml").write_text(
        "".join(
            f"[drivers.{name}.env]\n"
            + "".join(f"{key} = {json.dumps(value)}\n" for key, value in env.items())
            for name, env in {"good": good, "wrong": wrong}.items()
        )
    )
    Path("squares.py").write_text(PROGRAM)
    program = shlex.join([sys.executable, "squares.py", "--token=opensesame"])
    result = interop_json(
        "compare", "good", "wrong", "--program", program, "--archive=bug.zip", *BRIEFLY, code=1
    )
    (reproducer,), cause = result["reproducers"], result["scenes"][0]["cause"]
    assert reproducer["shows_fault"], reproducer
    assert cause["compiler"]["before"]["instructions"] == cause["compiler"]["after"]["instructions"] > 0
    assert "Both compilers made" in result["reason"]

    fresh = tmp_path / "fresh"
    content = unpacked("bug.zip", fresh)
    assert not [word for word in ("private plans", str(tmp_path), "opensesame") if word.encode() in content]
    assert "squares.cl" in (fresh / "reproduce/source0.cl").read_text()
    assert "unfinished" in (fresh / "reproduce/after/build.log").read_text()
    assert "reproduce/memory0.bin" in (fresh / "README.md").read_text()
    assert "pocl-opencl-icd=" in (fresh / "bug-report.md").read_text()
    for env, code in ((good, 0), (wrong, 1)):
        command = [sys.executable, "-I", "-S", "reproduce/run"]
        assert subprocess.run(command, cwd=fresh, env=commands.environment(**env)).returncode == code

    stored = interop("compare", *result["runs"], "--archive=stored.zip")
    assert "It was not run, since both sides are stored runs." in stored.stderr
    assert "source and build options: reproduce/launch.json" in stored.stderr


@pytest.mark.slow
def test_a_wrong_picture_gets_a_trace_that_shows_it(project, tmp_path):
    tools.require("apitrace", "glmark2")
    Path("interop.toml").write_text("[drivers.good]\n[drivers.untextured]\nenv.LP_PERF = 'texmem'")
    shutil.copy(shutil.which("glmark2"), "game")
    software = {"LIBGL_ALWAYS_SOFTWARE": 1, "__GLX_VENDOR_LIBRARY_NAME": "mesa"}
    arguments = "--program", "./game -b texture -s 96x64", "--frames=4", "--archive=bug.zip", *BRIEFLY
    result = interop_json("compare", "good", "untextured", *arguments, code=1, **software)
    assert result["reproducers"][0]["shows_fault"], result["reproducers"]
    unpacked("bug.zip", tmp_path / "fresh")
    dump = subprocess.run(
        ["apitrace", "dump", tmp_path / "fresh/reproduce/frames.trace"], capture_output=True
    )
    assert b'x/game"' in dump.stdout
    assert b"private plans" not in dump.stdout


@pytest.mark.parametrize(
    ("before_ms", "after_ms", "is_shown"),
    [
        ([10, 11, 30], [41, 40, 44], True),
        ([10, 10, 10], [12, 12, 12], False),  # far less than the gate measured
        ([10, 10, 50], [40, 40, 40], False),
        ([10, 10, 10], [40, 40, None], False),
    ],
)
def test_a_reproducer_shows_a_loss_only_if_it_is_large_and_in_every_round(before_ms, after_ms, is_shown):
    attempts = {
        role: [kernel._Attempt(Ended(0, f"time: {ms} ms\n") if ms else Ended(2)) for ms in times]
        for role, times in (("before", before_ms), ("after", after_ms))
    }
    measured = KernelVerdict("made_up", 1, Verdict.REGRESSED, before_ms=10, after_ms=40)
    assert kernel._is_slower(attempts, measured) == is_shown
