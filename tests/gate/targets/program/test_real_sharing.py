"""The example in C on a driver's own cl_khr_gl_sharing. In CI, scripts/test-emulated-gpu supplies one."""

import os

import pytest

from interop.gate.drivers.profiles import Profile
from interop.gate.results.run import Setup
from interop.gate.targets.driver import Driver
from interop.gate.targets.program import breakdown, environment, process
from interop.gate.targets.program.definition import Clock, Program
from tests.commands import ROOT


@pytest.mark.slow
def test_the_example_is_seen_to_share(request):
    # The emulated machine has no compiler.
    executable = os.environ.get("INTEROP_TEST_SIMPLEGL") or request.getfixturevalue("simplegl")[0]
    program = Program("wave", (executable, str(ROOT / "examples/simplegl.cl"), "32"), display="virtual")
    with process.start(Driver(Profile(), Setup(), 300), program, Clock.FRAME) as running:
        running.wait_for_first_frame()
        if environment.describe(running).transport != "gl-sharing":
            assert "gl-sharing/virtual" not in os.environ.get("INTEROP_TEST_REQUIRE", "")
            pytest.skip("no OpenCL driver here shares with GLX")
        first = running.picture()
        turn = running.profile(2)
        parts = {
            part.name: part for part in breakdown.profile(2, sum(turn.frame_ns), [turn.profile], {}).parts
        }
        assert parts["clEnqueueAcquireGLObjects"].size_bytes == 32 * 32 * 16
        assert parts["wave"].count == parts["clEnqueueReleaseGLObjects"].count == 1
        sweep = running.sweep(2**16)
        assert sweep.acquire_ns
        assert sweep.release_ns

        running.advance(2)
        last = running.picture()
        assert last.any(axis=2).sum() > 32 * 32 / 2  # the kernel has spread the points
        assert (first != last).any()
