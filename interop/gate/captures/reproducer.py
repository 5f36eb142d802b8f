"""A captured launch as a folder that runs with no interop."""

from __future__ import annotations

import shutil
from pathlib import Path

from interop.gate.captures import replayer


def write(capture: Path, destination: Path) -> list[str]:
    """Copy the launch, with the replayer as the executable `run`, and return the names of the files."""
    destination.mkdir(parents=True, exist_ok=True)
    files = sorted(filter(Path.is_file, capture.iterdir()))
    for file in files:
        shutil.copyfile(file, destination / file.name)
    shutil.copyfile(replayer.SCRIPT, destination / "run")
    (destination / "run").chmod(0o755)
    return ["run", *(file.name for file in files)]
