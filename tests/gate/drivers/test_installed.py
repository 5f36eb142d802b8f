"""The folder of drivers, and what is refused before any driver starts."""

import pytest

from interop.errors import UsageError
from interop.gate import installing
from interop.gate.drivers import conda, installed, keeping, profiles
from interop.gate.results.run import Environment, Setup
from interop.gate.targets.driver import Driver

NOT_NAMES = ["", ".", "..", "../x", "/tmp", "a/b", ".hidden", "-x", "a b", "a\n", "a\0", "$HOME", "x" * 300]


def publish(name, source="prefix", **fields):
    with installed.locked(), installed.making(name) as folder:
        fields = {"root": str(folder), "env": {}, "own_libraries": "libpocl", **fields}
        installed.publish(name, installed.Record(source=source, **fields))
    return folder


@pytest.mark.parametrize("name", NOT_NAMES)
def test_a_name_is_never_a_path(home, name):
    publish("real")
    for act in (installed.remove, installed.require_free, installed.read):
        with pytest.raises(UsageError, match="cannot be a driver's name"):
            act(name)
    assert installed.names() == ["real"]


def test_only_what_interop_made_is_deleted(home, tmp_path):
    theirs = tmp_path / "theirs"
    theirs.mkdir()
    (theirs / "file").write_text("precious")
    ours = publish("ours", root=str(theirs))
    (ours / "files").mkdir()
    (ours / "files/link").symlink_to(theirs)
    (ours / "link").symlink_to(theirs)
    (home / "foreign").mkdir()
    (home / "foreign/file").touch()
    (home / "alias").symlink_to(publish("other"))

    for name in ("foreign", "alias"):
        with pytest.raises(UsageError, match="did not make"):
            installed.remove(name)
    with pytest.raises(UsageError, match="did not make"):
        installed.require_free("foreign")
    installed.remove("ours")
    assert not ours.exists()
    assert (theirs / "file").read_text() == "precious"
    assert (home / "foreign/file").exists()
    assert installed.exists("other")


def test_a_taken_name_is_refused_and_its_driver_stays():
    publish("old")
    with pytest.raises(UsageError, match="already a driver"):
        publish("old", source="deb")
    assert installed.read("old").source == "prefix"


def test_a_record_of_a_later_release_is_not_guessed_at():
    publish("new", version=3)
    with pytest.raises(UsageError, match="Upgrade interop"):
        profiles.named("new", None)


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"\xff", b'{"format": "interop-driver"}'])
def test_a_damaged_record_is_named_and_can_be_removed(content):
    (publish("old") / "driver.json").write_bytes(content)
    with pytest.raises(UsageError, match="interop drivers remove old"):
        profiles.named("old", None)
    installed.remove("old")
    assert installed.names() == []


@pytest.mark.parametrize(
    "library",
    [
        "libLLVM-15.so.1",
        "libclang-cpp.so.15",
        "libglapi.so.0",
        "libgallium-26.2.3.so",
        "dri/swrast_dri.so",
        "libEGL_mesa.so.0",
        "libGLX_mesa.so.0",
        "pocl/libpocl-devices-pthread.so",
    ],
)
def test_a_kept_driver_may_take_no_driver_library_from_elsewhere(tmp_path, library):
    record = installed.Record(source="kept", root=str(tmp_path), env={}, own_libraries=keeping.DRIVER_LIBRARY)
    others = ["/usr/lib/libc.so.6", "/usr/lib/libGLX_nvidia.so.0", "/venv/libOpenCL-a5a9c2e2.so.1"]
    assert not record.stray_library([*others, str(tmp_path / library)])
    assert f"/usr/lib/{library}" in record.stray_library([*others, f"/usr/lib/{library}"])


def test_a_kept_driver_has_the_settings_of_its_day(monkeypatch):
    publish("old", source="kept", env={"LP_NUM_THREADS": "1"})
    monkeypatch.setenv("LP_NUM_THREADS", "2")
    monkeypatch.setenv("LP_PERF", "no_tex")
    variables = Driver(profiles.named("old", None), Setup(), 1).variables
    assert (variables["LP_NUM_THREADS"], variables["LP_PERF"]) == ("1", None)


@pytest.mark.parametrize(
    "value", ['"mesalib"', "[1]", '["other::mesalib"]', '["https://x/a.conda"]', '["../a"]']
)
def test_packages_can_only_be_conda_forges(tmp_path, value):
    (tmp_path / "interop.toml").write_text(f"[drivers.a]\npackages = {value}")
    with pytest.raises(UsageError, match=r"drivers\.a\.packages"):
        profiles.read(None)


def test_a_version_stands_for_a_profile_and_a_mistyped_name_does_not():
    assert profiles.named("mesalib=26.1", None).packages == ("mesalib=26.1",)
    assert conda.driver_name(["mesalib=26.1"]) != conda.driver_name(["mesalib>=26.1"])
    with pytest.raises(UsageError, match="no driver profile"):
        profiles.named("mesalib", None)


def test_a_made_up_nvidia_driver_is_not_kept(home):
    driver = Driver(profiles.Profile(), Setup(), 1, Environment(cl_platform="NVIDIA CUDA"))
    with pytest.raises(installing.CannotKeepError, match="kernel module"):
        installing.keep(driver, "old")
    assert not home.exists()
