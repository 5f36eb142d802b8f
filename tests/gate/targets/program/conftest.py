import subprocess
import sys
from pathlib import Path

import pytest

from interop.gate.targets.program import child, process
from interop.sharing.cl import devices, loader
from tests import tools
from tests.commands import ROOT

SOURCES = Path(__file__).parent / "sources"
SDL_TESTS = Path("/usr/libexec/installed-tests/SDL2")


@pytest.fixture(scope="session")
def probe():
    """The library, as fresh as its sources."""
    if sys.platform != "linux":
        pytest.skip("the probe is for Linux")
    tools.require("Xvfb")
    changed = max(file.stat().st_mtime for file in (ROOT / "probe").glob("*.*"))
    if not process.LIBRARY.exists() or process.LIBRARY.stat().st_mtime < changed:
        tools.require(modules=["hatchling", "ziglang"])
        subprocess.run([sys.executable, ROOT / "probe/build.py"], check=True)
    return process.LIBRARY


@pytest.fixture(scope="session")
def built(probe, tmp_path_factory):
    """A folder with the tests' own programs, and the example in C."""
    tools.require("cc")
    headers = b"#include <CL/cl_icd.h>\n#include <GL/glut.h>\n#include <GL/glx.h>"
    if subprocess.run(["cc", "-E", "-"], input=headers, capture_output=True).returncode:
        tools.missing("not installed: the headers of GLUT and OpenCL (libglut-dev, ocl-icd-opencl-dev)")
    folder = tmp_path_factory.mktemp("programs")
    for source, flags in {
        ROOT / "examples/simplegl.c": ["-lX11", "-lOpenCL"],
        SOURCES / "three_parts.c": ["-lglut", "-lOpenCL"],
        SOURCES / "misbehaving.c": ["-lX11", "-pthread"],
        SOURCES / "habits.c": ["-lglut", "-pthread", "-lm"],
        SOURCES / "untidy.c": ["-lX11", "-lEGL"],
        SOURCES / "plugin_host.c": ["-ldl"],
        SOURCES / "pretend_sharing.c": ["-shared", "-fPIC"],
    }.items():
        subprocess.run(
            ["cc", "-Wall", "-Werror", source, "-o", folder / source.stem, "-lGL", *flags], check=True
        )
    return folder


@pytest.fixture(scope="session")
def three_parts(built):
    return [
        str(path)
        for path in (built / "three_parts", SOURCES / "three_parts.cl", SOURCES / "three_parts.glsl")
    ]


@pytest.fixture(scope="session")
def simplegl(built):
    return [str(built / "simplegl"), str(ROOT / "examples/simplegl.cl")]


@pytest.fixture(scope="session")
def one_opencl():
    """The variable that leaves a program the best OpenCL driver alone."""
    return {"OCL_ICD_VENDORS": str(loader.driver_library(devices.candidates(None)[0].platform))}


@pytest.fixture(autouse=True)
def new_command():
    """A command remembers what its programs have shown, and each test stands for a new one."""
    child._habits.clear()
