"""A machine with no OpenCL driver of its own. The system's PoCL stands in for the one from conda-forge."""

import os
import subprocess
import sys

import pytest
import typer

from interop.cli import drivers, main
from interop.sharing.cl import devices
from interop.system.drivers import fetched
from tests import commands
from tests.gate.drivers.test_installed import publish


@pytest.fixture(autouse=True)
def vendors(tmp_path, monkeypatch, system_pocl):
    (tmp_path / "vendors").mkdir()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "vendors"))
    return tmp_path / "vendors"


def test_it_gives_way_to_a_chosen_driver_and_to_the_systems_pocl(vendors, monkeypatch):
    (vendors / "rusticl.icd").write_text("libRusticlOpenCL.so.1")
    assert fetched.is_wanted()
    (vendors / "pocl.icd").write_text("libpocl.so.2")
    assert not fetched.is_wanted()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(vendors / "rusticl.icd"))
    assert not fetched.is_wanted()


def test_once_fetched_it_is_used_with_no_setting_and_leaves_none(vendors, system_pocl):
    folder = publish(fetched.NAME, source="conda-forge") / "files/lib"
    folder.mkdir(parents=True)
    (folder / "libpocl.so.2").symlink_to(system_pocl)
    code = (
        "import os; from interop.sharing.cl import devices, loader\n"
        "print(loader.driver_library(devices.candidates(None)[0].platform), os.environ['OCL_ICD_VENDORS'])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], env=commands.environment(), text=True)
    assert printed.split() == [str(system_pocl), str(vendors)]


@pytest.mark.parametrize(("has_terminal", "agrees"), [(True, True), (True, False), (False, True)])
def test_it_is_fetched_only_if_the_user_agrees(monkeypatch, capsys, has_terminal, agrees):
    done = []
    monkeypatch.setattr(devices, "all_devices", list)
    monkeypatch.setattr(main, "app", lambda **_: devices.candidates(None))
    monkeypatch.setattr(os, "isatty", lambda _: has_terminal)
    monkeypatch.setattr(typer, "confirm", lambda *_, **__: agrees)
    monkeypatch.setattr(drivers, "fetch", lambda: done.append("fetched"))
    monkeypatch.setattr(os, "execv", lambda *_: done.append("started again"))
    code = main._exit_code()
    if has_terminal and agrees:
        assert done == ["fetched", "started again"]
    else:
        assert (done, code) == ([], 4)
        assert capsys.readouterr().err.endswith("interop drivers fetch\n")
