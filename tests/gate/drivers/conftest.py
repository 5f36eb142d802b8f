import shutil
from pathlib import Path

import pytest

from interop.sharing.cl import devices, loader, quirks
from tests import tools


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The folder of kept and added drivers. Each test has its own, and works beside it."""
    monkeypatch.setenv("INTEROP_DRIVERS_DIR", str(tmp_path / "drivers"))
    monkeypatch.chdir(tmp_path)
    yield tmp_path / "drivers"
    # pytest keeps its last folders, and these are large.
    shutil.rmtree(tmp_path / "drivers", ignore_errors=True)


@pytest.fixture(scope="session")
def system_pocl():
    if not quirks.is_cpu(devices.candidates(None)[0]):
        pytest.skip("it moves PoCL and Mesa's software GL about, and this machine's drivers are a GPU's")
    for device in devices.all_devices():
        library = loader.driver_library(device.platform)
        if library and library.name.startswith("libpocl.") and not quirks.is_bundled_pocl(device):
            return library
    return tools.missing("not installed: the system's PoCL (pocl-opencl-icd)")


@pytest.fixture
def pocl_tree(tmp_path, system_pocl):
    """The system's PoCL in another folder, laid out as its package is."""
    tree = tmp_path / "tree"
    folder = tree / system_pocl.parent.relative_to("/")
    shutil.copytree(system_pocl.parent / "pocl", folder / "pocl")
    shutil.copy(system_pocl, folder)
    (tree / "usr/share").mkdir()
    (tree / "usr/share/pocl").symlink_to("/usr/share/pocl")
    icd = Path(tree, "etc/OpenCL/vendors/pocl.icd")
    icd.parent.mkdir(parents=True)
    icd.write_text(system_pocl.name)
    return tree
