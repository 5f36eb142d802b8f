"""A captured launch as a folder that runs with no interop."""

from __future__ import annotations

import shutil
from pathlib import Path

from interop.gate.captures import records, replayer


def write(capture: Path, destination: Path) -> list[str]:
    """Copy the launch, with the replayer as the executable `run`, and return the names of the files."""
    destination.mkdir(parents=True, exist_ok=True)
    files = sorted(filter(Path.is_file, capture.iterdir()))
    if (capture / records.VARIES).exists():  # it would blame the driver for what the gate has excused
        files = [file for file in files if not file.name.startswith("expected")]
    for file in files:
        shutil.copyfile(file, destination / file.name)
    shutil.copyfile(replayer.SCRIPT, destination / "run")
    (destination / "run").chmod(0o755)
    return ["run", *(file.name for file in files)]
