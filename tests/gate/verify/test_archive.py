"""`verify --archive`, and the scripts in it, run as a driver's maker would run them."""

import functools
import json
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest

from interop.gate.results.outcomes import Result
from interop.gate.verify import archive, catalog
from interop.gate.verify.checks.fixture import MemoryLimits
from interop.gate.verify.checks.gl_fixture import Transports
from interop.gate.verify.messages import Setup
from interop.gate.verify.runner import Options, Verification
from interop.sharing.checks import Status
from interop.sharing.cl import devices
from tests import tools
from tests.commands import ROOT, assert_refused, environment, interop, interop_json

pytestmark = pytest.mark.slow

# Runs a script as if nothing were installed but these packages and what they depend on.
BARE_PYTHON = """
import os, runpy, sys
script = os.path.abspath(sys.argv.pop(1))
installed = {"numpy", "pyopencl", "pytools", "platformdirs", "siphash24", "typing_extensions", *sys.argv.pop(1).split()}

class Uninstaller:
    def find_spec(self, name, path, target=None):
        if name == "interop" and "moderngl" in installed:
            from importlib.machinery import PathFinder
            return PathFinder.find_spec(name, [os.path.dirname(script)]) or sys.exit("no copy of interop")
        if path is None and not (name in installed or name in sys.stdlib_module_names or name.startswith("_")):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Uninstaller())
runpy.run_path(script, run_name="__main__")
"""


def run_script(script, *arguments, **variables):
    needs_gl = script.name.startswith(("sharing", "images", "scenes")) or "texture" in script.name
    packages = "moderngl glcontext" if needs_gl else ""
    command = [sys.executable, "-P", "-c", BARE_PYTHON, script, packages, *arguments]
    return subprocess.run(command, env=environment(**variables), capture_output=True, text=True)


def archived(folder, *arguments, **variables):
    """The folder into which the archive has been unpacked."""
    report = interop_json("verify", *arguments, "--archive", folder / "a.zip", code=1, **variables)
    shutil.unpack_archive(report["archive"], folder / "vendor")
    return folder / "vendor"


def assert_shows_fault(script, fault, words="FAIL", **options):
    faulty, sound = run_script(script, **fault, **options), run_script(script, **options)
    assert faulty.returncode not in (0, 77), faulty.stdout + faulty.stderr
    assert words in faulty.stdout + faulty.stderr
    assert sound.returncode == 0, sound.stdout + sound.stderr
    assert "pass" in sound.stdout


def test_it_holds_the_failed_checks_kernel_and_script_and_no_more(injected, tmp_path):
    fault = injected("corrupt", "black_scholes")
    vendor = archived(tmp_path, "--only", "black-scholes,sobol", **fault)
    assert sorted(zipfile.ZipFile(tmp_path / "a.zip").namelist()) == [
        "README.md",
        "algorithms-black-scholes.py",
        "kernels/verify/algorithms/black_scholes.cl",
    ]
    assert "calls: 1 of 16,396 values are wrong" in (vendor / "README.md").read_text()
    assert_shows_fault(vendor / "algorithms-black-scholes.py", fault, "calls: 1 of 16,396 values are wrong")
    assert run_script(vendor / "algorithms-black-scholes.py", "voodoo").returncode == 77


def test_a_users_scene_is_reproduced_from_its_copy(injected, tmp_path):
    for name in ("attractor.py", "attractor.cl"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    fault = injected("crash", "flow")
    scene = (
        "--scene",
        tmp_path / "attractor.py",
        "--only",
        "picture",
        "--transport",
        "copy",
        "--display",
        "egl",
    )
    vendor = archived(tmp_path, *scene, **fault)
    (tmp_path / "attractor.cl").unlink()
    assert_shows_fault(vendor / "scenes-1-picture.py", fault, words="OpenCL")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    """A made-up verification in which every check failed, which spares running them."""

    def unpack(display="egl", limit_seconds=120):
        verification = Verification(Options(display=display, transport="copy", limit_seconds=limit_seconds))
        verification.facts = {"cl_device": devices.describe(devices.candidates(None)[0])}
        transports = Transports({"copy": display}, ["copy"], "copy", "copy")
        verification.setup = Setup(
            device_index=0, transports=transports, limits=MemoryLimits(2**24, 2**30), users_scenes=[]
        )
        folder = tmp_path_factory.mktemp("vendor")
        failures = [Result(name, Status.ERROR, "made up") for name in verification.names]
        archive.write(folder / "a.zip", verification, failures)
        shutil.unpack_archive(folder / "a.zip", folder)
        return folder

    return functools.cache(unpack)


def test_no_script_uses_a_name_that_it_lacks(unpacked):
    tools.require(modules=["ruff"])
    scripts = list(unpacked().glob("*.py"))
    assert len(scripts) == len(catalog.checks(["copy"], []))
    linted = subprocess.run(
        [sys.executable, "-m", "ruff", "check", "--isolated", "--select=F821", *scripts],
        capture_output=True,
        text=True,
    )
    assert linted.returncode == 0, linted.stdout


@pytest.mark.parametrize(
    "name",
    [
        "sharing-copy-trial",
        "sharing-copy-texture-sizes",
        "scenes-nbody-numbers",
        "scenes-simplegl-picture",
        "algorithms-radix-sort",
        "resources-allocation",
    ],
)
def test_a_script_fails_only_while_an_injected_fault_drops_all_work(unpacked, injected, name):
    assert_shows_fault(unpacked() / f"{name}.py", injected("drop"))


@pytest.mark.parametrize(
    ("fault", "words"), [("crash", ""), ("build", "injected by the fault layer"), ("hang", "Timeout")]
)
def test_a_script_shows_an_injected_crash_build_error_or_hang(unpacked, injected, fault, words):
    folder = unpacked(limit_seconds=2) if fault == "hang" else unpacked()
    done = run_script(folder / "algorithms-histogram.py", **injected(fault))
    assert done.returncode not in (0, 77)
    assert words in done.stderr
    assert (done.returncode == -signal.SIGSEGV) == (fault == "crash")


def test_a_script_that_had_a_window_runs_on_any_x_server(unpacked, injected, desktop):
    script = unpacked("virtual") / "sharing-copy-cl-to-gl.py"
    assert_shows_fault(script, injected("drop"), **desktop.variables)


def test_with_no_failure_nothing_is_written_and_an_old_archive_is_pointed_out(tmp_path):
    (tmp_path / "a.zip").write_text("old")
    done = interop("verify", "--only", "vload3", "--archive", "a.zip", "--json", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["archive"]) == (0, None)
    assert "is from before" in done.stderr
    assert (tmp_path / "a.zip").read_text() == "old"


def test_bad_input(tmp_path):
    assert_refused(interop("verify", "--archive", "a.tar", cwd=tmp_path), 2, ".zip")
