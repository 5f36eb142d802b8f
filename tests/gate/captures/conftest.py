import os
import subprocess
import sys
from pathlib import Path

import pytest

from interop.gate.captures import collecting
from interop.gate.captures.replayer import Replayer
from tests.gate.targets.program.conftest import one_opencl, probe  # noqa: F401

LIMIT_SECONDS = 300


@pytest.fixture(scope="session")
def capture_program(probe, one_opencl, tmp_path_factory):  # noqa: F811
    """Runs a program of this folder with captures on, and gives its exit status and its kernels."""

    def run(name, **variables):
        folder = tmp_path_factory.mktemp("capture")
        (folder / "notes").touch()
        preload = {"LD_PRELOAD": str(probe), "INTEROP_PROBE_FOLDER": str(folder)}
        env = os.environ | one_opencl | preload | collecting.variables(folder / "raw") | variables
        command = [sys.executable, Path(__file__).parent / "programs" / name]
        status = subprocess.run(command, env=env, cwd=folder, timeout=LIMIT_SECONDS).returncode
        return status, collecting.collect(folder / "raw", folder / "captures")

    return run


@pytest.fixture(scope="session")
def earlier(one_opencl):  # noqa: F811
    with Replayer(one_opencl, LIMIT_SECONDS) as replayer:
        yield replayer
