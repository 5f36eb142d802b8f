"""What a process uses of the machine, and the state of the GPU that it runs on."""

import contextlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from interop.gate.results.run import GpuState
from interop.system.hardware import Gpu

_NVML_THROTTLES = {
    0x4: "power cap",
    0x8: "hardware slowdown",
    0x20: "heat",
    0x40: "heat",
    0x80: "power brake",
}


def peak_memory_bytes(pid: int) -> int | None:
    """Return the most memory that has been resident at once. On macOS, the process must be this one."""
    if sys.platform == "win32":
        return psutil.Process(pid).memory_info().peak_wset
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return _status_bytes(pid, "VmHWM") or None


def held_by(pid: int) -> dict[str, int]:
    """Return what a process holds now, and would hold ever more of if it leaked."""
    process = psutil.Process(pid)
    # Pages of files do not count, since the system drops them and reads them again as it likes.
    memory_bytes = _status_bytes(pid, "RssAnon|RssShmem|VmSwap") or process.memory_info().rss
    return {
        "memory_bytes": memory_bytes,
        "descriptors": process.num_handles() if sys.platform == "win32" else process.num_fds(),
        "threads": process.num_threads(),
    }


def scheduled_seconds(pid: int) -> tuple[float, float]:
    """Return how long a process's threads have run, and how long they have waited for a core. Only Linux tells."""
    run_ns = wait_ns = 0
    with contextlib.suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(OSError):
                ran, waited, _ = map(int, (thread / "schedstat").read_bytes().split())
                run_ns, wait_ns = run_ns + ran, wait_ns + waited
    return run_ns / 1e9, wait_ns / 1e9


def _status_bytes(pid: int, fields_pattern: str) -> int:
    """Return the sum of these fields of Linux's status file, or 0 if it lacks them."""
    with contextlib.suppress(OSError):
        status = Path(f"/proc/{pid}/status").read_bytes()
        return 1024 * sum(map(int, re.findall(rf"(?:{fields_pattern}):\s*(\d+)".encode(), status)))
    return 0


def gpu_state(gpu: Gpu | None, root: Path = Path("/")) -> GpuState | None:
    """Return a GPU's clocks and throttling, where NVML or Linux's files tell them."""
    if gpu is None:
        return None
    return _from_nvml(gpu) if gpu.vendor == "NVIDIA" else _from_files(root / "sys/bus/pci/devices" / gpu.pci)


@contextlib.contextmanager
def nvml(gpu: Gpu) -> Iterator[tuple[Any, Any]]:
    """Give NVML's module and the GPU's handle, which is None if NVML does not reach it. Its errors end the block."""
    import pynvml

    with contextlib.ExitStack() as stack, contextlib.suppress(pynvml.NVMLError):
        handle = None
        with contextlib.suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            stack.callback(pynvml.nvmlShutdown)
            for index in range(pynvml.nvmlDeviceGetCount()):
                candidate = pynvml.nvmlDeviceGetHandleByIndex(index)
                if gpu.uuid in pynvml.nvmlDeviceGetUUID(candidate).replace("-", ""):
                    handle = candidate
                    break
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
