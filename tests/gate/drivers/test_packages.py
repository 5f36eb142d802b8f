"""Which packages a driver came from."""

import json

from interop.gate.drivers import packages
from interop.gate.drivers.installed import Record
from tests import tools
from tests.gate.drivers.test_selecting import tree


def test_debians_pocl_comes_with_the_package_of_its_icd_file(system_pocl):
    tools.require("dpkg-query")
    (command,) = packages.install_commands([system_pocl], system_pocl, None)
    names = {word.partition("=")[0] for word in command.split() if "=" in word}
    assert command.startswith("apt install libpocl2")
    assert "pocl-opencl-icd" in names


def test_a_conda_prefix_names_the_driver_and_its_plugin_and_not_the_loader(tmp_path):
    owners = {
        "core": "lib/libpocl.so.2",
        "cpu": "lib/pocl/libpocl-devices-cpu.so",
        "icd": "lib/libOpenCL.so.1",
    }
    for name, file in owners.items():
        metadata = {"name": name, "version": "7.1", "build": "h1", "files": [file]}
        tree(tmp_path, {file: "", f"conda-meta/{name}.json": json.dumps(metadata)})
    libraries = [tmp_path / file for file in owners.values()]
    command, selecting = packages.install_commands(libraries, libraries[0], None)
    assert command.endswith("-c conda-forge core=7.1=h1 cpu=7.1=h1")
    assert selecting.endswith("/cpu-7.1/etc/OpenCL/vendors")


def test_a_wheel_is_found_though_its_library_lies_outside_site_packages(tmp_path):
    info = "lib/python3.12/site-packages/some_rt-2.0.dist-info"
    files = {f"{info}/METADATA": "Name: some-rt\nVersion: 2.0\n", f"{info}/RECORD": "../../libsome.so,,\n"}
    library = tree(tmp_path, {**files, "lib/libsome.so": ""}) / "lib/libsome.so"
    assert packages.install_commands([], library, None) == ["pip install some-rt==2.0"]


def test_an_added_driver_gives_the_exact_versions_of_what_was_asked_for(tmp_path):
    record = Record(
        source="conda-forge",
        root=str(tmp_path),
        env={},
        own_libraries="",
        specs=["pocl-cpu>=7"],
        packages=["libgcc=15=h0", "pocl-cpu=7.1=h1"],
    )
    command, _ = packages.install_commands([], tmp_path / "libpocl.so.2", record)
    assert command.endswith("conda-forge pocl-cpu=7.1=h1")
