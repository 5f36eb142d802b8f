"""Systems that CI does not have. Each device is made up, with the answers that its driver's source gives."""

import contextlib
import ctypes
import struct
from types import SimpleNamespace

import pyopencl as cl
import pytest

from interop.errors import MachineError
from interop.sharing import diagnosis, selection
from interop.sharing.cl import devices, loader, quirks, watchdog
from interop.sharing.gl.binding import Binding
from interop.system import hardware
from interop.system.drivers import fixes, loaded
from interop.system.hardware import Gpu

AMD, INTEL, NVIDIA = 0x1002, 0x8086, 0x10DE
ROCM = "AMD Accelerated Parallel Processing"


class MadeUpDevice(SimpleNamespace):
    __hash__ = object.__hash__


def made_up(name, platform, vendor_id, units, mhz, unified=False, extensions="", info=None):
    return MadeUpDevice(
        name=name,
        platform=SimpleNamespace(name=platform, version="OpenCL 3.0"),
        driver_version="1",
        type=cl.device_type.GPU,
        vendor_id=vendor_id,
        vendor="",
        max_compute_units=units,
        max_clock_frequency=mhz,
        host_unified_memory=unified,
        extensions=extensions,
        info=info,
    )


def on_rocm(bus):
    topology = struct.pack("I17x3B", 1, bus, 0, 0)
    extensions = "cl_amd_device_attribute_query cl_khr_gl_sharing"
    return made_up("gfx1100", ROCM, AMD, 48, 2500, extensions=extensions, info=topology)


def gl_on(gpu, api="glx"):
    gl = SimpleNamespace(info={"GL_RENDERER": "made up"})
    return SimpleNamespace(gpu=lambda: gpu, binding=Binding(api, 1), gl=gl)


def mesa_on(domain, bus):
    return hardware.gpu_with_uuid("AMD", struct.pack("4I", domain, bus, 0, 0).hex())


UHD = made_up("Intel(R) UHD Graphics 620", "Intel(R) OpenCL Graphics", INTEL, 24, 1100, unified=True)
GEFORCE = made_up("GeForce RTX 4060", "made up", NVIDIA, 24, 2370)


@pytest.fixture(autouse=True)
def nothing_real(monkeypatch):
    for name in [*loaded.variables()]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(loader, "device_info", lambda device, name, size_bytes: device.info)
    monkeypatch.setattr(hardware, "installed_gpus", list)


@pytest.mark.parametrize("domain", [0, 2])
def test_two_amd_gpus_are_told_apart_by_pci_address(monkeypatch, domain):
    first, second = on_rocm(0x03), on_rocm(0xC1)
    installed = [Gpu("AMD", f"{domain:04x}:{bus}:00.0") for bus in ("03", "c1")]
    monkeypatch.setattr(hardware, "installed_gpus", lambda: installed)
    monkeypatch.setattr(devices, "all_devices", lambda: [first, second])
    gl_gpu = mesa_on(domain, 0xC1)
    assert devices.candidates(None, near=gl_gpu)[0] is second
    assert diagnosis.of_bridge(gl_on(gl_gpu), second, chosen=False) == []
    (finding,) = diagnosis.of_bridge(gl_on(gl_gpu), first, chosen=True)
    assert f"DRI_PRIME=pci-{domain:04x}_03_00_0" in finding


@pytest.mark.parametrize("uuid", ["", "00" * 16, "9f" * 16])
def test_a_uuid_that_is_no_address_gives_none(uuid):
    assert hardware.gpu_with_uuid("AMD", uuid) == Gpu("AMD", "", uuid)


@pytest.mark.parametrize(
    ("name", "discrete"),
    [
        ("AMD Radeon 780M (radeonsi, phoenix, LLVM 19.1.7, DRM 3.61, 6.12.107)", False),
        ("AMD Radeon Graphics (renoir, LLVM 15.0.6, DRM 3.49, 6.1.0-18-amd64)", False),
        ("AMD Radeon Graphics (radeonsi, gfx1103_r1, LLVM 17.0.6, DRM 3.57)", False),
        ("AMD Radeon RX 7900 XTX (radeonsi, navi31, LLVM 19.1.7, DRM 3.61)", True),
    ],
)
def test_an_apu_on_rusticl_is_not_discrete(name, discrete):
    assert quirks.is_discrete(made_up(name, "rusticl", AMD, 12, 2700)) == discrete


def test_an_intel_gpu_has_the_same_peak_on_rusticl_as_on_intels_driver():
    on_rusticl = made_up("Mesa Intel(R) UHD Graphics 620", "rusticl", INTEL, 3, 400, unified=True)
    assert devices.peak_gflops(on_rusticl) == devices.peak_gflops(UHD) == pytest.approx(422.4)


def test_an_intel_card_on_rusticl_is_not_taken_for_the_integrated_gpu():
    address = struct.pack("4I", 0, 0, 2, 0)
    arc = made_up("Mesa Intel(R) Arc", "rusticl", INTEL, 32, 400, False, "cl_khr_pci_bus_info", address)
    assert devices.gpu_of(arc) == Gpu("Intel")


def test_a_small_gpu_gets_short_launches():
    all_pairs_flops = 20 * 2**40
    for double, gflops in [(False, 422.4), (True, 422.4 / 4)]:
        launches = watchdog.launches_for(UHD, all_pairs_flops, double)
        assert all_pairs_flops / launches / (gflops * 1e9) <= 0.2
    assert watchdog.launches_for(UHD, 20 * 32_768**2, double=False) == 1


def test_headless_rocm_is_given_a_cause():
    reason = selection.explained("gl-sharing", "its trial crashed", gl_on(mesa_on(0, 3), "egl"), on_rocm(3))
    assert "ROCm shares with GLX and not with EGL" in reason


@pytest.mark.parametrize(("system", "first"), [("linux", GEFORCE), ("windows", UHD), ("macos", UHD)])
def test_opencl_follows_gl_where_gl_cannot_be_steered(monkeypatch, system, first):
    monkeypatch.setattr(fixes, "system", lambda: system)
    monkeypatch.setattr(devices, "all_devices", lambda: [UHD, GEFORCE])
    monkeypatch.setattr(selection, "Display", lambda kind: contextlib.nullcontext(SimpleNamespace(gl=None)))
    monkeypatch.setattr(selection, "Calls", lambda gl: gl_on(Gpu("Intel")))
    assert selection.candidates(None)[0] is first
    assert selection.candidates("geforce") == [GEFORCE]
    findings = " ".join(diagnosis.of_bridge(gl_on(Gpu("Intel")), UHD, chosen=False))
    assert ("High performance" in findings) == (system == "windows")


@pytest.mark.parametrize("system", ["windows", "macos"])
@pytest.mark.parametrize("vendor", ["NVIDIA", "AMD", "Intel"])
def test_advice_is_not_for_linux_elsewhere(monkeypatch, system, vendor):
    monkeypatch.setattr(fixes, "system", lambda: system)
    monkeypatch.setattr(devices, "all_devices", list)
    with pytest.raises(MachineError) as no_device:
        devices.candidates(None)
    advice = [
        str(no_device.value),
        str(selection.NoGlError("made up")),
        fixes.missing_opencl(Gpu(vendor)),
        diagnosis.software_gl(Gpu(vendor)),
        diagnosis.different_gpus("one", "another", Gpu(vendor)),
    ]
    for word in ("Debian", "Ubuntu", "-icd", "PRIME", "egl", "/dev/dri", "libgl"):
        assert word not in " ".join(advice)


def test_apples_event_times_are_mach_ticks(monkeypatch):
    def mach_timebase_info(timebase):
        timebase[:] = 125, 3

    monkeypatch.setattr(ctypes, "CDLL", lambda name: SimpleNamespace(mach_timebase_info=mach_timebase_info))
    assert quirks.event_tick_ns(made_up("Apple M1", "Apple", 0, 8, 1000)) == pytest.approx(41.667, abs=1e-3)
    assert quirks.event_tick_ns(UHD) == 1
