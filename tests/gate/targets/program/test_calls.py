"""Every call reaches the driver as it was made, is charged its own work, and leaves the program's state alone."""

import runpy
import subprocess

import numpy as np
import pytest

from interop.gate.targets.program import messages
from tests import tools
from tests.commands import ROOT
from tests.gate.targets.program.conftest import SOURCES
from tests.gate.targets.program.test_probe import parts_of, started


def test_the_table_is_what_the_registries_give():
    tools.require(modules=["glad"])
    generated = runpy.run_path(ROOT / "scripts/generate-probe-calls")["lines"]()
    table = [
        line for line in (ROOT / "probe/calls.def").read_text().splitlines(True) if line.startswith("CALL")
    ]
    # OpenCL's registry is in no package.
    assert [line for line in table if not line.startswith("CALL(cl")] == generated
    assert table == sorted(table)


@pytest.mark.slow
@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_arguments_pass_unchanged_and_what_is_absent_stays_so(probe, tmp_path, binding):
    tools.require("cc")
    build = ["cc", "-D_GNU_SOURCE", "-fPIC", f"-Wl,-z,{binding}", SOURCES / "signatures.c", "-o"]
    driver, loader, program = tmp_path / "libGL.so.1", tmp_path / "loader.so", tmp_path / "program"
    subprocess.run([*build, driver, "-shared", "-DDRIVER"], check=True)
    subprocess.run([*build, loader, "-shared", "-DLOADER"], check=True)
    subprocess.run([*build, program, driver, loader], check=True)
    (tmp_path / "notes").touch()
    env = {"LD_PRELOAD": str(probe), "INTEROP_PROBE_FOLDER": str(tmp_path), "INTEROP_PROBE_DETAIL": "run"}
    printed = subprocess.check_output([program], env=env, text=True)
    assert printed == subprocess.check_output([program], text=True)
    assert printed.endswith("1\n2\n0\n1 1 1 1 1\n")
    (exited,) = messages.decode_notes((tmp_path / "notes").read_bytes())
    assert {part.name: (part.stage, part.count) for part in exited.profile.parts} == {
        "glMapGrid2d": ("state", 1),
        "glDrawTextureNV": ("draw", 1),
        "glAsyncCopyImageSubDataNVX": ("draw", 1),
        "clHostMemAllocINTEL": ("upload", 2),
    }


@pytest.mark.slow
@pytest.mark.parametrize("detail", ["", "frames"])
def test_work_is_waited_for_and_state_is_hooked_only_where_fps_is_not_timed(built, detail):
    with started(built / "misbehaving", "clears-texture", detail=detail) as running:
        parts = parts_of(running.profile(3).profile)
    cleared = parts["call", "glClearTexImage"]
    assert (cleared.count, cleared.stage, cleared.wait_ns > 0) == (3, "draw", True)
    state = {name: (part.count, part.wait_ns) for (_, name), part in parts.items() if part.stage == "state"}
    assert state == ({"glColor3f": (3, 0), "glGetError": (3, 0)} if detail else {})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("api", "samples"), [("core", 0), ("compatibility", 0), ("es", 0), ("core", 4), ("es", 4)]
)
def test_a_picture_is_right_in_any_state_and_changes_none(built, api, samples):
    expected = np.zeros((48, 64, 3), np.uint8)
    expected[:24, :, 0] = expected[24:, :, 2] = 255
    with started(built / "untidy", api, samples) as running:
        for _ in range(3):
            assert np.array_equal(running.picture(), expected)
            running.advance(1)
