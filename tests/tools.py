"""Tools that only some tests need."""

import importlib.util
import os
import shutil

import pyopencl as cl
import pytest

from interop.errors import BuildError
from interop.sharing.cl import programs, quirks


def require(*programs, modules=()):
    """Ends the test, through `missing`, unless these programs and Python modules are installed."""
    absent = [name for name in programs if not shutil.which(name)]
    absent += [name for name in modules if not importlib.util.find_spec(name)]
    if absent:
        missing(f"not installed: {', '.join(absent)}")


def require_known_cpu(device):
    """Skips the test if the device is PoCL's wheel, on a CPU so new that its compiler builds nothing."""
    if quirks.is_bundled_pocl(device):
        try:
            programs.shipped(cl.Context([device]), "round_trip")
        except BuildError as error:
            if "unknown target CPU" not in str(error):
                raise
            pytest.skip("the compiler in PoCL's wheel does not know this CPU")


def missing(reason):
    """Skips the test; or fails it under scripts/test, which installs every tool and sets the variable."""
    if os.environ.get("INTEROP_TEST_REQUIRE"):
        pytest.fail(f"{reason}, and INTEROP_TEST_REQUIRE is set", pytrace=False)
    pytest.skip(reason, allow_module_level=True)
