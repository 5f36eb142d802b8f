"""What a user's kernel leaves behind when it crashes the process."""

import mmap
import signal

import pyopencl as cl
import pytest

from interop.sharing.cl import crashes, quirks
from tests import commands

SCENE = """
import ctypes
import interop

SOURCE = '''
kernel void divide(global int *cells, int by) { cells[get_global_id(0)] = 7 / by; }
kernel void scatter(global int *cells, long far) { cells[get_global_id(0) + far] = 1; }
kernel void add(global int *cells) { cells[get_global_id(0)] += 1; }
'''

class Careless(interop.Scene):
    class Parameters:
        far: int = interop.parameter(0, live=True)
        draws_wrongly: bool = False

    def __init__(self, bridge, parameters):
        super().__init__(bridge, parameters)
        self.shared, self.program = [bridge.buffer(256)], bridge.program(SOURCE)

    def step(self, frame):
        launch = self.bridge.queue, (4,), None, self.shared[0]
        self.program.divide(*launch, 0)  # which OpenCL allows
        self.program.scatter(*launch, self.parameters.far)
        self.program.add(*launch)

    def draw(self, view):
        if self.parameters.draws_wrongly:
            ctypes.string_at(0)
"""
FAR = 2**42


@pytest.fixture
def folder(tmp_path, bridge):
    if not quirks.is_cpu(bridge.device):
        pytest.skip("A kernel crashes the process only on a CPU device.")
    (tmp_path / "careless.py").write_text(SCENE)
    return tmp_path


@pytest.mark.slow
def test_the_kernel_is_named_in_a_script(folder):
    script = f"import interop; p = interop.Player('careless.py'); p.step(3); p.set(far={FAR}); p.step()"
    done = commands.python(script, cwd=folder)
    assert done.returncode == -signal.SIGSEGV
    assert "crashed (Segmentation fault) while the kernel scatter was running" in done.stderr
    assert "oclgrind" in done.stderr


@pytest.mark.slow
def test_a_crash_elsewhere_shows_its_line_and_names_no_kernel(folder):
    done = commands.interop("run", "careless.py:draws_wrongly=yes", "--frames", 1, cwd=folder)
    assert done.returncode == -signal.SIGSEGV
    assert "in draw" in done.stderr
    assert "No kernel was running" in done.stderr


@pytest.mark.slow
def test_a_run_that_ends_well_says_nothing(folder):
    script = "import interop; p = interop.Player('careless.py'); p.step(3)"
    done = commands.python(script, cwd=folder, PYTHONWARNINGS="always::ResourceWarning")
    assert (done.returncode, done.stderr) == (0, "")


class Launched:
    """Stands for a kernel and for its event."""

    def __init__(self, name):
        self.function_name, self.waits = name, 0

    def wait(self):
        self.waits += 1


def test_waits_are_rationed_and_the_kernels_not_waited_for_are_all_named(monkeypatch):
    monkeypatch.setattr(crashes.time, "monotonic", lambda: 0)
    names, kernels = mmap.mmap(-1, 4096), [Launched("first"), Launched("second")]
    record = crashes.KernelRecord(names, may_wait=True)
    for kernel in kernels * 500:
        record.launch(lambda queue, kernel: kernel, None, kernel)
    assert sum(kernel.waits for kernel in kernels) == 64
    assert names.readline() == b"first second\n"


def test_a_kernel_that_the_program_holds_back_is_not_waited_for(bridge):
    record, held = crashes.KernelRecord(mmap.mmap(-1, 4096), may_wait=True), Launched("held")
    release = cl.UserEvent(bridge.context)
    record.launch(lambda *_, wait_for: held, None, held, wait_for=[release])
    record.launch(lambda *_: None, None, Launched("next"))
    release.set_status(cl.command_execution_status.COMPLETE)
    assert held.waits == 0
