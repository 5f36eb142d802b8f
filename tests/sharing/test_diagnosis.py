"""Machines that CI does not have are described to the code by a made-up sysfs tree and GPU lists."""

import pytest

from interop.sharing import diagnosis
from interop.sharing.cl import devices, quirks
from interop.sharing.gl import display, egl
from interop.sharing.gl.binding import Binding
from interop.sharing.transports import gl_sharing
from interop.system import hardware
from interop.system.drivers import fixes, loaded
from interop.system.hardware import Gpu

INTEL, NVIDIA, AMD = Gpu("Intel", "0000:00:02.0"), Gpu("NVIDIA", "0000:01:00.0"), Gpu("AMD", "0000:03:00.0")


@pytest.fixture(autouse=True)
def no_choices_made(monkeypatch):
    for name in [*loaded.variables()]:
        monkeypatch.delenv(name)


def test_gpus_are_read_from_the_pci_bus(tmp_path):
    cards = [(INTEL.pci, 0x8086, 0x030000), (NVIDIA.pci, 0x10DE, 0x030200)]
    for address, vendor, kind in [
        *cards,
        ("0000:01:00.1", 0x10DE, 0x040300),
        ("0000:02:00.0", 0x1A03, 0x030000),
    ]:
        (folder := tmp_path / "sys/bus/pci/devices" / address).mkdir(parents=True)
        (folder / "vendor").write_text(f"{vendor:#06x}\n")
        (folder / "class").write_text(f"{kind:#08x}\n")
    assert hardware.installed_gpus(tmp_path) == [INTEL, NVIDIA]


def test_gl_is_steered_to_opencls_gpu_unless_the_user_chose(monkeypatch):
    monkeypatch.setattr(loaded, "can_load", lambda name: True)
    vendor = {"__GLX_VENDOR_LIBRARY_NAME": "nvidia"}
    assert display.steering(NVIDIA, [NVIDIA], own_screen=False) == vendor
    assert display.steering(NVIDIA, [INTEL, NVIDIA], own_screen=True) == vendor
    assert display.steering(NVIDIA, [INTEL, NVIDIA], own_screen=False) == {
        **vendor,
        "__NV_PRIME_RENDER_OFFLOAD": "1",
    }
    assert display.steering(Gpu("AMD"), [INTEL, AMD], own_screen=False) == {"DRI_PRIME": "pci-0000_03_00_0"}
    assert (
        display.steering(AMD, [AMD], own_screen=False)
        == display.steering(None, [AMD], own_screen=False)
        == {}
    )
    monkeypatch.setenv("DRI_PRIME", "0")
    assert display.steering(AMD, [INTEL, AMD], own_screen=False) == {}


def test_egl_takes_opencls_gpu_then_other_hardware_then_software():
    second = Gpu("NVIDIA", uuid="bb")
    found = [
        egl.EglDevice(index, 0, gpu)
        for index, gpu in enumerate([None, INTEL, Gpu("NVIDIA", uuid="aa"), second])
    ]
    assert [device.index for device in egl.ranked(found, second)] == [3, 1, 2, 0]


def test_running_on_the_cpu_beside_a_gpu_names_the_packages(bridge, monkeypatch):
    if not all(map(quirks.is_cpu, devices.all_devices())) or bridge.calls.gpu():
        pytest.skip("this machine really has a GPU")
    monkeypatch.setattr(hardware, "installed_gpus", list)
    assert diagnosis.of_bridge(bridge.calls, bridge.device, chosen=False) == []
    monkeypatch.setattr(hardware, "installed_gpus", lambda: [INTEL, NVIDIA])
    gl, opencl = diagnosis.of_bridge(bridge.calls, bridge.device, chosen=False)
    assert "libglx-nvidia0" in gl
    assert "nvidia-opencl-icd" in opencl


def test_an_installed_driver_that_is_not_reached(monkeypatch, tmp_path):
    monkeypatch.setattr(loaded, "can_load", lambda name: True)
    monkeypatch.setattr(loaded, "ICD_FOLDER", tmp_path)
    assert "Mesa's libGL" in diagnosis.software_gl(NVIDIA)
    assert "no ICD file" in fixes.missing_opencl(NVIDIA)
    (tmp_path / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
    assert "kernel module" in fixes.missing_opencl(NVIDIA)
    monkeypatch.setenv("LIBGL_ALWAYS_SOFTWARE", "1")
    assert "Unset LIBGL_ALWAYS_SOFTWARE" in diagnosis.software_gl(NVIDIA)


def test_context_properties_for_the_bindings_that_cannot_run_here():
    assert gl_sharing.context_properties(Binding("wgl", 11, 22), 33) == [
        0x1084,
        33,
        0x2008,
        11,
        0x200B,
        22,
        0,
    ]
    assert gl_sharing.context_properties(Binding("cgl", 11, 22), 33) == [0x10000000, 22, 0]


@pytest.mark.parametrize(("gl_gpu", "found"), [(INTEL, True), (NVIDIA, False)])
def test_gl_and_opencl_on_different_gpus_are_named(bridge, monkeypatch, gl_gpu, found):
    monkeypatch.setattr(bridge.calls, "gpu", lambda: gl_gpu)
    monkeypatch.setattr(devices, "gpu_of", lambda device: NVIDIA)
    findings = " ".join(diagnosis.of_bridge(bridge.calls, bridge.device, chosen=False))
    assert ("different GPUs" in findings and "__NV_PRIME_RENDER_OFFLOAD=1" in findings) == found
