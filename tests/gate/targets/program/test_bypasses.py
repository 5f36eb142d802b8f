"""Programs that get past a preloaded library are measured where that is sound, and otherwise refused at once."""

import subprocess
import sys

import pytest

from interop.gate.targets.driver import DriverError
from interop.gate.targets.program import diagnosis
from interop.sharing.checks import Status
from tests import tools
from tests.gate.targets.program.conftest import SOURCES
from tests.gate.targets.program.test_probe import parts_of, started

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("probe")]


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(diagnosis, "_HELPER_SECONDS", 0.1)


def refusal_of(*command):
    with pytest.raises(DriverError) as raised, started(*command):
        pass
    assert raised.value.status == Status.ERROR  # and not TIMEOUT
    return raised.value.detail


def require_frames_by_the_frame_clock(*command):
    with started(*command, detail="frames") as running:
        assert parts_of(running.profile(4).profile)["call", "glClear"].count == 4
        assert running.picture()[0, :, 0].astype(bool).sum() == 8 + 4


def test_a_plugin_that_binds_deeply_is_measured(built, tmp_path):
    plugin, flags = tmp_path / "plugin.so", ["-shared", "-fPIC", "-lGL", "-lX11"]
    subprocess.run(["cc", SOURCES / "misbehaving.c", "-o", plugin, *flags], check=True)
    require_frames_by_the_frame_clock(built / "plugin_host", plugin)
    # ctypes also binds every function at once.
    script = f"import ctypes, os; ctypes.CDLL({str(plugin)!r}, os.RTLD_DEEPBIND).main(1, None)"
    require_frames_by_the_frame_clock(sys.executable, "-S", "-c", script)


def test_a_build_with_addresssanitizer_is_measured(tmp_path):
    tools.require("gcc")
    program = tmp_path / "sanitized"
    flags = ["-fsanitize=address", "-lGL", "-lX11"]
    subprocess.run(["gcc", SOURCES / "misbehaving.c", "-o", program, *flags], check=True)
    require_frames_by_the_frame_clock("env", "ASAN_OPTIONS=detect_leaks=0", program)


@pytest.mark.parametrize("variable", ["LD_PRELOAD", "INTEROP_PROBE_FOLDER"])
def test_a_wrapper_that_drops_the_probe_is_refused(built, variable):
    refusal = refusal_of("env", "-u", variable, built / "misbehaving")
    assert "misbehaving was started without" in refusal
    assert variable.removesuffix("FOLDER") in refusal


def test_a_program_that_shows_frames_with_vulkan_is_refused():
    tools.require("vkcube")
    assert "shows its frames with Vulkan" in refusal_of("vkcube", "--width", 32, "--height", 32)


def test_a_static_program_is_refused_unless_it_only_launches_another(built, tmp_path):
    source = b"""#include <dlfcn.h>
        #include <unistd.h>
        int main(int count, char **words) {
            if (count > 1) { sleep(1); execv(words[1], words + 1); }
            dlopen("libGL.so.1", RTLD_LAZY);
            pause();
        }"""
    subprocess.run(["cc", "-static", "-xc", "-", "-o", tmp_path / "static"], input=source, check=True)
    assert "static is linked statically" in refusal_of(tmp_path / "static")
    require_frames_by_the_frame_clock(tmp_path / "static", built / "misbehaving")


def test_a_slow_start_is_waited_for_with_vulkan_loaded_and_a_helper_that_lacks_the_probe(built):
    script = [
        "import ctypes, os, sys",
        "ctypes.CDLL('libvulkan.so.1')",
        "os.system(f'env -u LD_PRELOAD timeout 1 {sys.argv[1]} waits')",
        "os.execv(sys.argv[1], sys.argv[1:])",
    ]
    with started(sys.executable, "-S", "-c", "; ".join(script), built / "misbehaving") as running:
        assert running.frame == 1
