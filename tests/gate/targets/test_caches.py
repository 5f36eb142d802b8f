import os
from pathlib import Path

import pytest

from interop.gate.drivers.profiles import Profile
from interop.gate.results.run import Setup
from interop.gate.targets.contract import Purpose
from interop.gate.targets.driver import Driver
from interop.gate.targets.scene import process
from interop.gate.targets.scene.pinned import pinned
from interop.gate.targets.scene.target import SceneTarget
from interop.system.drivers import caches


@pytest.fixture(autouse=True)
def cache_home(tmp_path, monkeypatch, separate_kernel_caches):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.mark.slow
def test_each_setting_has_its_own_warm_caches_which_the_real_driver_uses(tmp_path, monkeypatch):
    def identified(**env):
        return process.identify(Driver(Profile("same-name", env), Setup(display="egl"), 120))

    plain, again, narrow = identified(), identified(), identified(LP_NATIVE_VECTOR_WIDTH="128")
    folders = [
        {name: value for name, value in driver.variables.items() if value.startswith(str(tmp_path))}
        for driver in (plain, again, narrow)
    ]
    assert folders[0] == folders[1]
    assert {"MESA_SHADER_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME"} < set(folders[0])
    assert not set(folders[0].values()) & set(folders[2].values())
    assert str(tmp_path) not in str(narrow.environment.variables)

    target = SceneTarget(pinned("simplegl:mesh=4", narrow.environment, (8, 8), 1))
    with target.start(narrow, Purpose.TIMING) as running:
        running.start_up()
    assert any(names for _, _, names in os.walk(folders[2]["XDG_CACHE_HOME"]))

    monkeypatch.setenv("LP_PERF", "no_tex")  # a change of settings between two stored runs
    assert plain.variables["MESA_SHADER_CACHE_DIR"] != folders[0]["MESA_SHADER_CACHE_DIR"]


def test_a_place_that_the_user_chose_holds_the_caches_and_is_what_a_run_records(tmp_path):
    chosen = {"POCL_CACHE_DIR": str(tmp_path / "mine")}
    first, second = (caches.variables(settings, chosen) for settings in "ab")
    assert first["POCL_CACHE_DIR"] != second["POCL_CACHE_DIR"]
    assert first["POCL_CACHE_DIR"].startswith(chosen["POCL_CACHE_DIR"])
    assert caches.as_given(first) == {**chosen, "XDG_CACHE_HOME": str(tmp_path)}
    assert caches.variables("b", first) == second


def test_the_caches_used_longest_ago_are_deleted_but_none_in_use_and_nothing_else(tmp_path, monkeypatch):
    root = tmp_path / "disk"
    (root / "photos").mkdir(parents=True)
    (root / "photos/cat.jpg").write_bytes(bytes(5000))
    os.utime(root / "photos", (0, 0))
    (tmp_path / "interop-driver-caches").symlink_to(root)
    folders = {}
    for name, used_at in [("oldest", 1), ("old", 2), ("idle", 3), ("in-use", None)]:
        folders[name] = Path(caches.variables(name, {})["XDG_CACHE_HOME"])
        (folders[name] / "code").write_bytes(bytes(100_000))
        if used_at:
            os.utime(folders[name], (used_at, used_at))

    for most_bytes, left in [(290_000, ["idle", "in-use"]), (0, ["in-use"])]:
        monkeypatch.setattr(caches, "MAX_BYTES", most_bytes)
        caches.trim(root)
        assert [name for name, folder in folders.items() if folder.exists()] == left
    assert (root / "photos/cat.jpg").exists()
