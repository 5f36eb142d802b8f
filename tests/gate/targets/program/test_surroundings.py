"""Programs on other desktops, with other loaders, and in other states of GL."""

import ctypes.util
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from interop.gate.targets.driver import DriverError
from interop.gate.targets.program import screens
from interop.system import children
from tests import tools
from tests.gate.targets.program.conftest import SOURCES
from tests.gate.targets.program.test_probe import started


@pytest.mark.slow
def test_the_sweep_works_past_an_unpack_buffer_and_leaves_it_bound(built, one_opencl, tmp_path):
    program = tmp_path / "unpacking"
    subprocess.run(["cc", SOURCES / "unpacking.c", "-o", program, "-lGL", "-lglut", "-lOpenCL"], check=True)
    with started(program, OPENCL_LAYERS=str(built / "pretend_sharing"), **one_opencl) as running:
        running.profile(1)
        assert running.sweep(2**16).acquire_ns
        running.advance(2)


@pytest.mark.parametrize(("vendors", "named"), [("a.icd", "/lib/a.so"), ("b.so", "b.so"), (".", "none")])
def test_a_made_up_loader_like_khronoss_is_told_of_a_driver_that_a_file_names(
    probe, tmp_path, vendors, named
):
    (tmp_path / "a.icd").write_text("/lib/a.so\r\n")
    loader = tmp_path / "libOpenCL.so.1"
    subprocess.run(["cc", "-shared", "-fPIC", SOURCES / "folder_loader.c", "-o", loader], check=True)
    code = f"import ctypes; ctypes.CDLL({str(loader)!r}).clGetPlatformIDs(0, None, None)"
    env = {"LD_PRELOAD": str(probe), "INTEROP_PROBE_FOLDER": str(tmp_path), "OCL_ICD_VENDORS": vendors}
    done = subprocess.run([sys.executable, "-S", "-c", code], env=env, cwd=tmp_path, capture_output=True)
    assert done.stdout.decode().strip() == named


def test_a_program_on_the_virtual_display_cannot_reach_a_wayland_desktop(probe, tmp_path, monkeypatch):
    if not ctypes.util.find_library("wayland-client"):
        tools.missing("not installed: libwayland-client")
    desktop = {
        "XDG_SESSION_TYPE": "wayland",
        "WAYLAND_DISPLAY": "wayland-0",
        "QT_QPA_PLATFORM": "wayland;xcb",
    }
    for name, value in {**desktop, "XDG_RUNTIME_DIR": str(tmp_path), "SDL_VIDEODRIVER": "x11"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    code = "import ctypes; print(ctypes.CDLL('libwayland-client.so.0').wl_display_connect(None) != 0)"
    with socket.socket(socket.AF_UNIX) as compositor:
        compositor.bind("wayland-0")
        compositor.listen()
        env = children.environment(screens.variables("virtual", {}, 0))
        for variables, connects in ((os.environ, "True"), (env, "False")):
            printed = subprocess.check_output([sys.executable, "-S", "-c", code], env=variables, text=True)
            assert printed.strip() == connects
    assert (env["XDG_SESSION_TYPE"], env["SDL_VIDEODRIVER"]) == ("x11", "x11")
    assert "QT_QPA_PLATFORM" not in env


@pytest.mark.slow
def test_a_program_that_can_use_only_wayland_gets_a_compositor_or_advice(probe, monkeypatch):
    tools.require("weston", "glmark2-wayland")
    command = ["glmark2-wayland", "-b", "build", "-s", "64x32"]
    with monkeypatch.context() as patch:
        patch.setattr(screens, "has_weston", lambda: False)
        with pytest.raises(DriverError, match="apt install weston"), started(*command):
            pass
    pictures = []
    for _ in range(2):
        with started(*command) as running:
            assert running.advance(5).counts.draws == 6
            pictures.append(running.picture())
    assert pictures[0].shape == (32, 64, 3)
    assert pictures[0].any()
    assert np.array_equal(*pictures)
