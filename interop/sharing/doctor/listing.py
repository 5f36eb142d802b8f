"""Listing OpenCL's devices. One bad driver takes the loader down for all, so then each is asked alone."""

from __future__ import annotations

import concurrent.futures
import importlib.util
import os
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from interop.sharing.doctor import messages
from interop.sharing.doctor.facts import DeviceFacts
from interop.system.drivers import fixes, loaded


@dataclass(frozen=True)
class Listing:
    devices: list[DeviceFacts]
    libraries: list[str]
    loader_answered: bool = True  # with every driver in it
    findings: list[str] = field(default_factory=list)
    unanswered: list[str] = field(default_factory=list)


def list_devices(pool: concurrent.futures.Executor, deadline: float, patience_seconds: float) -> Listing:
    """List the devices. If the loader has not answered in `patience_seconds`, also ask each driver alone."""
    asked = pool.submit(_ask, deadline, {})
    is_prompt = bool(concurrent.futures.wait([asked], patience_seconds).done)
    asked_alone = {}
    if not is_prompt or isinstance(asked.result(), messages.Failure):
        asked_alone = {driver: pool.submit(_ask, deadline, _only(driver)) for driver in installed_drivers()}
    together = asked.result()
    if isinstance(together, messages.ListedDevices):
        return Listing(together.devices, together.libraries)

    devices, libraries, findings = [], [], []
    unanswered = [] if together.determined else ["OpenCL's devices"]
    for driver, future in asked_alone.items():
        alone = future.result()
        if isinstance(alone, messages.ListedDevices):
            devices += [replace(device, index=None) for device in alone.devices]
            libraries += alone.libraries
        elif alone.determined:
            findings.append(
                f"The OpenCL driver of {driver} {alone.detail}. Remove or reinstall it, or point OCL_ICD_VENDORS "
                "at another driver's .icd file."
            )
        else:
            unanswered.append(f"the OpenCL driver of {driver}")
    if together.determined and not findings:
        findings.append(f"Listing OpenCL's devices {together.detail}.")
    return Listing(devices, libraries, loader_answered=False, findings=findings, unanswered=unanswered)


def _ask(deadline: float, variables: dict[str, str]) -> messages.ListedDevices | messages.Failure:
    answer = messages.ask(messages.ListDevices(), deadline, variables)
    return answer.last(messages.ListedDevices) or messages.failure_of(answer)


def installed_drivers() -> list[Path]:
    """Return each OpenCL driver's .icd file, or else its library."""
    if fixes.system() != "linux":  # Windows lists its drivers in the registry, and macOS has only its own
        return []
    named = [Path(name) for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    vendors = Path(os.environ.get("OCL_ICD_VENDORS") or loaded.ICD_FOLDER)
    if not vendors.is_dir():
        return [*named, vendors]
    pyopencl = importlib.util.find_spec("pyopencl")
    bundled = Path(pyopencl.origin).parent.glob(".libs/libpocl*.so") if pyopencl and pyopencl.origin else ()
    return [*named, *sorted(vendors.glob("*.icd")), *bundled]


def _only(driver: Path) -> dict[str, str]:
    """Return the variables that load one driver and no other.

    ocl-icd takes a library in OCL_ICD_VENDORS, and Khronos's loader takes it in OCL_ICD_FILENAMES. While the second
    is set, pyopencl's ocl-icd ignores an .icd file in the first.
    """
    library = str(driver)
    if driver.suffix == ".icd" and os.access(driver, os.R_OK) and driver.is_file():
        library = os.fsdecode(driver.read_bytes()).strip()
    return {"OCL_ICD_VENDORS": library, "OCL_ICD_FILENAMES": library}
