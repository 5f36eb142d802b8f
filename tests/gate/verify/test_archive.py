"""`verify --archive`, and the scripts in it, run as a driver's maker would run them."""

import dataclasses
import functools
import json
import shutil
import signal
import subprocess
import sys

import pytest

from interop.gate.results.outcomes import Result
from interop.gate.verify import archive, runner
from interop.sharing.checks import Status
from interop.sharing.cl import devices
from tests.cli import in_process
from tests.commands import ROOT, environment, interop_json

pytestmark = pytest.mark.slow

# Runs a script as if nothing were installed but these packages and what they depend on.
BARE_PYTHON = """
import os, runpy, sys
script = os.path.abspath(sys.argv.pop(1))
installed = {"numpy", "pyopencl", "pytools", "platformdirs", "siphash24", "typing_extensions", *sys.argv.pop(1).split()}

class Uninstaller:
    def find_spec(self, name, path, target=None):
        if name == "interop":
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


def test_it_holds_the_failed_checks_kernel_and_script(injected, tmp_path):
    fault = injected("corrupt", "black_scholes")
    vendor = archived(tmp_path, "--only", "black-scholes,sobol", **fault)
    assert [script.name for script in vendor.glob("*.py")] == ["algorithms-black-scholes.py"]
    assert "def black_scholes" in (vendor / "algorithms-black-scholes.py").read_text()
    assert (vendor / "kernels/verify/algorithms/black_scholes.cl").exists()
    assert "calls: 1 of 16,396 values are wrong" in (vendor / "README.md").read_text()
    assert_shows_fault(vendor / "algorithms-black-scholes.py", fault, "calls: 1 of 16,396 values are wrong")
    assert run_script(vendor / "algorithms-black-scholes.py", "voodoo").returncode == 77


def test_a_users_scene_is_reproduced_from_its_copy(injected, tmp_path):
    for name in ("attractor.py", "attractor.cl"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    fault = injected("crash", "flow")
    only = "--only", "picture", "--transport", "copy", "--display", "egl"
    vendor = archived(tmp_path, "--scene", tmp_path / "attractor.py", *only, **fault)
    (tmp_path / "attractor.cl").unlink()
    assert_shows_fault(vendor / "scenes-1-picture.py", fault, words="OpenCL")


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory, setup):
    """The archive of a made-up verification in which every check failed, which spares running them."""

    def unpack(display="egl", limit_seconds=120):
        options = runner.Options(transport="copy", limit_seconds=limit_seconds)
        report = runner.Report(
            [Result(name, Status.ERROR, "made up") for name in runner.selected_checks(options)],
            {"cl_device": devices.describe(devices.candidates(None)[0])},
            dataclasses.replace(setup, displays={"copy": display}),
        )
        folder = tmp_path_factory.mktemp("vendor")
        archive.write(folder / "a.zip", options, report)
        shutil.unpack_archive(folder / "a.zip", folder)
        return folder

    return functools.cache(unpack)


@pytest.mark.parametrize("name", ["sharing-copy-trial", "scenes-nbody-numbers", "resources-allocation"])
def test_a_script_fails_only_while_an_injected_fault_drops_all_work(unpacked, injected, name):
    assert_shows_fault(unpacked() / f"{name}.py", injected("drop"))


@pytest.mark.parametrize(
    ("fault", "words"), [("crash", ""), ("build", "injected by the fault layer"), ("hang", "Timeout")]
)
def test_a_script_shows_an_injected_crash_build_error_or_hang(unpacked, injected, fault, words):
    folder = unpacked(limit_seconds=1) if fault == "hang" else unpacked()
    done = run_script(folder / "algorithms-histogram.py", **injected(fault))
    assert done.returncode not in (0, 77)
    assert words in done.stderr
    assert (done.returncode == -signal.SIGSEGV) == (fault == "crash")


def test_a_script_that_had_a_window_runs_on_any_x_server(unpacked, injected, desktop):
    script = unpacked("virtual") / "sharing-copy-cl-to-gl.py"
    assert_shows_fault(script, injected("drop"), **desktop.variables)


def test_with_no_failure_nothing_is_written_and_an_old_archive_is_pointed_out(tmp_path):
    (tmp_path / "a.zip").write_text("old")
    done = in_process.interop("verify", "--only", "vload3", "--archive", "a.zip", "--json", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["archive"]) == (0, None)
    assert "is from before" in done.stderr
    assert (tmp_path / "a.zip").read_text() == "old"
