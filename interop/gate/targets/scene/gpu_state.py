"""A GPU's clocks and throttling, from NVML or from Linux's files, where either tells."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from interop.gate.results.run import GpuState
from interop.system.hardware import Gpu

_NVML_THROTTLES = {
    0x4: "power cap",
    0x8: "hardware slowdown",
    0x20: "heat",
    0x40: "heat",
    0x80: "power brake",
}


def read(gpu: Gpu | None, root: Path = Path("/")) -> GpuState | None:
    if gpu is None:
        return None
    return _from_nvml(gpu) if gpu.vendor == "NVIDIA" else _from_files(root / "sys/bus/pci/devices" / gpu.pci)


@contextlib.contextmanager
def nvml(gpu: Gpu) -> Iterator[tuple[Any, Any]]:
    """The module and the GPU's handle, which is None where NVML does not reach it. NVML's errors end the block."""
    import pynvml

    with contextlib.ExitStack() as stack, contextlib.suppress(pynvml.NVMLError):
        handle = None
        with contextlib.suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            stack.callback(pynvml.nvmlShutdown)
            handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            handle = next(
                (each for each in handles if gpu.uuid in pynvml.nvmlDeviceGetUUID(each).replace("-", "")),
                None,
            )
        yield pynvml, handle


def _from_nvml(gpu: Gpu) -> GpuState | None:
    with nvml(gpu) as (library, handle):
        if handle:
            reasons = library.nvmlDeviceGetCurrentClocksThrottleReasons(handle)
            return GpuState(
                library.nvmlDeviceGetClockInfo(handle, library.NVML_CLOCK_SM),
                library.nvmlDeviceGetClockInfo(handle, library.NVML_CLOCK_MEM),
                library.nvmlDeviceGetTemperature(handle, library.NVML_TEMPERATURE_GPU),
                sorted({why for bit, why in _NVML_THROTTLES.items() if reasons & bit}),
            )
    return None


def _from_files(device: Path) -> GpuState | None:
    def number(files: str, pattern: str) -> int | None:
        for file in device.glob(files):
            with contextlib.suppress(OSError):
                if found := re.search(pattern, file.read_text(), re.IGNORECASE):
                    return int(found[1])
        return None

    in_use = r"(\d+)Mhz \*"  # amdgpu lists its levels, and stars one
    state = GpuState(
        number("pp_dpm_sclk", in_use) or number("drm/card*/gt_act_freq_mhz", r"(\d+)"),
        number("pp_dpm_mclk", in_use),
        number("hwmon/hwmon*/temp1_input", r"(\d+)\d{3}"),
    )
    return state if state != GpuState() else None
