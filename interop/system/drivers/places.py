"""Where kept and added drivers lie. Stand-alone scripts import this, so it needs only what pyopencl does."""

import os
from pathlib import Path

import platformdirs

from interop.system import files

RECORD = "driver.json"


def home() -> Path:
    given = os.environ.get("INTEROP_DRIVERS_DIR")
    return (files.expanded(given) if given else platformdirs.user_data_path("interop") / "drivers").resolve()
