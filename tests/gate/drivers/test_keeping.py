"""`check --accept --keep` and the checks after it, on the system's Mesa and PoCL."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from msgspec.structs import replace

from interop.gate import check, installing
from interop.gate.drivers import installed, profiles
from interop.gate.options import Log
from interop.gate.results import baseline, pictures
from interop.gate.results.run import Setup
from interop.gate.targets.driver import Driver
from interop.gate.targets.scene import process
from tests.commands import interop_json

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("separate_kernel_caches")]

SCENE = ("simplegl:mesh=16", "--size", "64x36", "--frames", 2, "--display", "egl")


def test_a_check_compares_with_the_kept_driver_and_says_why_when_it_cannot(
    home, tmp_path, pocl_tree, system_pocl, injected, monkeypatch
):
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", "/usr/share/glvnd/egl_vendor.d/50_mesa.json")
    movable = pocl_tree / system_pocl.relative_to("/")
    accepted = interop_json("check", *SCENE, "--budget", 1, "--accept", "--keep", OCL_ICD_VENDORS=movable)
    (name,) = installed.names()
    assert name in accepted["remarks"][0]
    (run,) = baseline.read(tmp_path / "interop-baseline.json")
    assert run.kept == name

    # As if the scene's code had changed since, which only the baseline's own pictures can show.
    white = [pictures.for_run(0, np.full((36, 64, 3), 255, np.uint8))]
    earlier = replace(run, scenes=[replace(run.scenes[0], pictures=white)])
    baseline.accept(tmp_path / "interop-baseline.json", earlier)

    # The upgrade: the old files go, and the new driver is many times slower.
    shutil.rmtree(pocl_tree)
    upgraded = {**injected("wait", kernel="wave", amount=30), "OCL_ICD_VENDORS": system_pocl}
    criteria = ("--limit", "memory=900", "--picture-tolerance", 2, "--on-changed-picture", "fail")
    checked = interop_json("check", "--budget", 1, *criteria, code=1, **upgraded)
    assert checked["verdict"] == "broken"
    assert "differs from the baseline with the kept drivers too" in checked["reason"]
    (scene,) = checked["scenes"]
    assert (scene["picture"], scene["picture_detail"]["tolerance_percent"]) == ("same", 2)
    assert {metric["name"]: metric["limit_percent"] for metric in scene["metrics"]}["memory"] == 900
    assert (scene["verdict"], scene["threshold_percent"], scene["cause"]["stage"]) == (
        "regressed",
        10,
        "compute",
    )
    old, new = (json.loads((tmp_path / path).read_text()) for path in checked["runs"])
    assert old["pairing"] == new["pairing"] != ""
    assert old["scenes"][0]["workload"]["size"] == [64, 36]
    assert "OPENCL_LAYERS" not in old["environment"]["variables"]
    libraries = [path for path in old["environment"]["libraries"] if "libOpenCL" not in path]
    assert any("libLLVM" in path for path in libraries)
    assert all(f"/{name}/files/" in path for path in libraries if "nvidia" not in path)

    def fall_back_warning():
        with pytest.raises(check.UnusableCopyError) as raised:
            check.identify_kept(Log(print, print), [run], Driver(profiles.Profile(), Setup(), 90))
        return str(raised.value)

    # The dynamic linker passes over a library of the wrong kind in silence, and takes the system's.
    llvm = next(path for path in (home / name).rglob("libLLVM*") if not path.is_symlink())
    with llvm.open("r+b") as file:
        file.write(b"\x7fELF\x01")
    assert f"{llvm.name} was loaded, which is not one of its files" in fall_back_warning()
    next((home / name).rglob("share/pocl/*.bc")).unlink()
    assert ".bc is missing" in fall_back_warning()


def test_a_copy_that_does_not_work_is_not_published(home, system_pocl, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(system_pocl))
    monkeypatch.setenv("__EGL_VENDOR_LIBRARY_FILENAMES", "/usr/share/glvnd/egl_vendor.d/50_mesa.json")
    driver = process.identify(Driver(profiles.Profile(), Setup(display="egl"), 90))
    without_gl = [file for file in driver.mapped_files if "pocl" in file]
    with pytest.raises(installing.CannotKeepError, match="not one of its files"):
        installing.keep(dataclasses.replace(driver, mapped_files=without_gl), "old")
    assert not (home / "old").exists()
