"""The OpenCL driver that `interop drivers fetch` installs, on a machine that has none that works.

It needs no profile: it loads beside the system's drivers in each process that lists devices.
"""

from __future__ import annotations

import os
import platform
import sys
from pathlib import Path

import platformdirs

from interop.errors import MachineError
from interop.system import files
from interop.system.drivers import loaded

RECORD = "driver.json"  # in the folder of every installed driver: see gate/drivers/installed.py
NAME = "fetched"
PACKAGE = "pocl-cpu=7.1"  # earlier versions crash beside Debian 12's Mesa, if GL starts first
SIZE = "about 500 MB on disk"
ADVICE = "To fetch one for the CPU, which needs no root, run: interop drivers fetch"


class NeededError(MachineError):
    """No OpenCL driver works, and fetching one would mend that."""


def is_wanted() -> bool:
    """Return whether it would be loaded. It gives way to a chosen driver, and to a PoCL, beside which it crashes."""
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64"):
        return False
    chosen = os.environ.get("OCL_ICD_VENDORS")
    if (chosen and not Path(chosen).is_dir()) or "pocl" in os.environ.get("OCL_ICD_FILENAMES", ""):
        return False
    return not any("pocl" in library for library in loaded.opencl_libraries(loaded.icd_folder()))


def would_help() -> bool:
    return is_wanted() and not library()


def home() -> Path:
    """Return the folder of all drivers that the user has kept, added or fetched."""
    given = os.environ.get("INTEROP_DRIVERS_DIR")
    return (files.expanded(given) if given else platformdirs.user_data_path("interop") / "drivers").resolve()


def folder() -> Path:
    return home() / NAME


def library() -> Path | None:
    file = folder() / "files/lib/libpocl.so.2"
    return file.resolve() if os.path.isfile(folder() / RECORD) and file.exists() else None  # noqa: PTH113
