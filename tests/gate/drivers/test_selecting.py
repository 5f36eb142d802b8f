"""Which files a prefix selects and a copy holds, on made-up trees."""

import json
import os
import sys
from pathlib import Path

import pytest

from interop.errors import MachineError
from interop.gate.drivers import in_use, installed, keeping, prefixes, profiles
from interop.gate.installing import Installer
from interop.gate.results.run import Setup
from interop.gate.targets.driver import NotLoadedError
from interop.system.drivers import loaded
from tests.gate.drivers.test_installed import publish

INSTALLER = Installer(Setup(), print, quiet=True)


def tree(root, contents):
    for name, text in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def test_a_prefix_is_selected_as_it_is_after_an_upgrade(tmp_path):
    icd = "etc/OpenCL/vendors/pocl.icd"
    prefix = tree(tmp_path / "prefix", {"lib/libpocl.so.2.13.0": "", icd: "libpocl.so.2.13.0"})
    prefixes.selecting(prefix, publish("stack", root=str(prefix), version=1))
    (prefix / "lib/libpocl.so.2.13.0").rename(prefix / "lib/libpocl.so.2.15.0")
    tree(prefix, {icd: "libpocl.so.2.15.0", "lib/libGLX_mesa.so.0": "", "lib/libvulkan_lvp.so": ""})

    profile = profiles.named("stack", None)
    assert loaded.opencl_libraries(profile.env["OCL_ICD_VENDORS"]) == [f"{prefix}/lib/libpocl.so.2.15.0"]
    vulkan = json.loads(Path(profile.env["VK_DRIVER_FILES"].split(os.pathsep)[-1]).read_text())
    assert vulkan["ICD"]["library_path"] == f"{prefix}/lib/libvulkan_lvp.so"
    assert profile.record.stray_library(["/usr/lib/libvulkan_lvp.so"])


def test_a_mesa_without_glvnd_answers_under_glvnds_names_too(tmp_path):
    prefix = tree(tmp_path / "prefix", {"lib/libGL.so.1": "Mesa's", "lib/libgallium-26.1.6.so": ""})
    env, _ = prefixes.selecting(prefix, tmp_path)
    aliases = Path(env["LD_LIBRARY_PATH"].split(os.pathsep)[-1])
    assert (aliases / "libGLX.so.0").read_text() == "Mesa's"
    by_hand = INSTALLER.ready(profiles.Profile("own", {"LD_LIBRARY_PATH": str(prefix / "lib")}))
    assert Path(by_hand.library_folders[0], "libOpenGL.so.0").read_text() == "Mesa's"
    assert not in_use.unused_gl(env, [prefix / "lib/libGL.so.1"], "softpipe", is_on_glx=True)
    assert in_use.unused_gl(env, [Path("/lib/libGLdispatch.so.0")], "NVIDIA", is_on_glx=True)


def test_a_library_path_is_refused_if_the_systems_mesa_runs_in_place_of_its_own(tmp_path):
    tree(tmp_path, {"libGL.so.1": "", "libgallium-26.1.6.so": ""})
    mapped = [tmp_path / "libGL.so.1", Path("/usr/lib/dri/swrast_dri.so")]
    assert "swrast_dri.so" in in_use.unused_folders([str(tmp_path)], mapped)
    assert not in_use.unused_folders([str(tmp_path)], [*mapped, tmp_path / "libgallium-26.1.6.so"])


def test_a_copy_holds_what_programs_link_and_only_the_drivers_part_of_a_vendors_folder(tmp_path):
    needed = {
        "rocm/libamdocl64.so": "\0libamd_comgr.so.2\0",
        "rocm/libamd_comgr.so.2": "\0helper\0rocblas_name\0",
        "rocm/libhelper.so": "",
        "rocm/builtins.rtl": "",
        "rocm/libmaths_avx2.so": "",  # the driver puts this name together, and has loaded it
        **{
            f"mesa/{name}": ""
            for name in ("libGL.so.1", "libOpenGL.so.0", "libGLESv2.so.2", "libvulkan_lvp.so")
        },
    }
    tree(tmp_path, {**needed, "rocm/librocblas.so.4": "", "rocm/libhip.a": ""})
    mapped = [tmp_path / "mesa/libGL.so.1", tmp_path / "rocm/libmaths_avx2.so"]
    contents = keeping.contents(mapped, tmp_path / "rocm/libamdocl64.so", {})
    assert {*contents.libraries, *contents.data} == {tmp_path / name for name in needed}


def test_a_copy_made_by_release_1_1_runs_as_it_did_and_serves_more_programs(monkeypatch):
    folder = publish("old", source="kept", version=1, own_libraries=keeping.DRIVER_LIBRARY)
    publish("new", source="kept")
    monkeypatch.setenv("GALLIVM_PERF", "nopt")  # that release would not have kept it
    old, new = profiles.named("old", None), profiles.named("new", None)
    assert "GALLIVM_PERF" in set(new.unset) - set(old.unset)
    assert not old.record.stray_library([f"{folder}/libGLdispatch.so.0", "/usr/lib/libOpenGL.so.0"])


@pytest.mark.parametrize("name", ["added", "by-icd", "by-library", "by-path"])
def test_a_driver_whose_files_are_gone_is_bad_input(tmp_path, name):
    publish("added", root=str(tmp_path / "gone"))
    (tmp_path / "left.icd").write_text(f"{tmp_path}/gone/libpocl.so")
    (tmp_path / "interop.toml").write_text(
        '[drivers]\nby-icd.env.OCL_ICD_VENDORS = "gone/pocl.icd"\n'
        'by-library.env.OCL_ICD_VENDORS = "left.icd"\nby-path.env.LD_LIBRARY_PATH = "gone/lib"'
    )
    with pytest.raises(NotLoadedError, match="gone"):
        INSTALLER.ready(profiles.named(name, None))


def test_drivers_are_added_only_on_linux(home, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(MachineError, match="only on Linux"):
        INSTALLER.add("new", ["mesalib=26.1"])
    with pytest.raises(MachineError, match="only on Linux"):
        INSTALLER.ready(profiles.named("mesalib=26.1", None))
    assert installed.names() == []
