import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pyopencl as cl
import pytest
from hypothesis import settings

import interop
from interop.sharing.cl import devices
from interop.system.drivers import caches
from tests import commands, tools

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_trial_cache(tmp_path_factory):
    """Trials are run afresh for each test session; drivers keep their own kernel caches."""
    os.environ.setdefault("INTEROP_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
    os.environ.setdefault("POCL_KERNEL_CACHE", "1")  # in trials too, which saves seconds in each


@pytest.fixture(scope="session", autouse=True)
def quicker_processes(tmp_path_factory):
    """The tests start over a thousand. See startup/sitecustomize.py."""
    sys.path.append(str(Path(__file__).with_name("startup")))
    # Among interop's own caches, so that no run records it as a setting of the driver.
    shared = caches.variables("the tests", {})["XDG_CACHE_HOME"]
    os.environ["INTEROP_TEST_KERNEL_CACHE"] = f"{shared}/pocl"
    os.environ["INTEROP_TEST_DIGESTS"] = str(tmp_path_factory.mktemp("digests"))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting its threads costs a tenth of a second


@pytest.fixture
def separate_kernel_caches(monkeypatch):
    monkeypatch.delenv("INTEROP_TEST_KERNEL_CACHE")


@pytest.fixture(scope="session", autouse=True)
def private_drivers(tmp_path_factory):
    """No test sees or changes the drivers and the captures that the user has kept."""
    os.environ["INTEROP_CAPTURES_DIR"] = str(tmp_path_factory.mktemp("captures"))
    os.environ["INTEROP_DRIVERS_DIR"] = str(tmp_path_factory.mktemp("drivers"))


@pytest.fixture(scope="module")
def bridge():
    with interop.Bridge.headless() as bridge:
        yield bridge


@pytest.fixture(scope="module", params=devices.all_devices(), ids=lambda device: device.driver_version)
def queue(request):
    """One for each OpenCL device present."""
    tools.require_known_cpu(request.param)
    return devices.queue_on(cl.Context([request.param]))


@pytest.fixture
def outside_data():
    """Other people's files, which the project may not hold."""
    if "INTEROP_TEST_DATA" not in os.environ:
        pytest.skip("INTEROP_TEST_DATA names no folder of outside test data")
    return Path(os.environ["INTEROP_TEST_DATA"])


@pytest.fixture(scope="session")
def fault_layer(tmp_path_factory):
    tools.require("cc")
    headers = subprocess.run(["cc", "-E", "-"], input=b"#include <CL/cl_icd.h>", capture_output=True)
    if headers.returncode:
        tools.missing("not installed: the OpenCL headers (opencl-c-headers)")
    library = tmp_path_factory.mktemp("layer") / "libfaults.so"
    source = Path(__file__).parent / "faults/layer.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-o", library, source], check=True)
    return library


@pytest.fixture
def injected(fault_layer, tmp_path):
    """The environment in which the real driver has a fault injected: see faults/layer.c."""

    def variables(fault, kernel=None, device=None, amount=None, at=None):
        return {
            "OPENCL_LAYERS": fault_layer,
            "FAULT": fault,
            "FAULT_KERNEL": kernel,
            "FAULT_DEVICE": device,
            "FAULT_AMOUNT": amount,
            "FAULT_AT": at,
            "INTEROP_CACHE_DIR": tmp_path / "cache",
        }

    return variables


@pytest.fixture
def desktop():
    from tests.demo.app.desktop import running

    with running() as desktop:
        yield desktop


@pytest.fixture
def launch(desktop, tmp_path):
    """Starts the command on the desktop, and gives its process and its window."""
    with contextlib.ExitStack() as stack:

        def launch(*arguments):
            process = stack.enter_context(commands.start(*arguments, cwd=tmp_path, **desktop.variables))
            stack.callback(process.kill)
            return process, desktop.window(process)

        yield launch
