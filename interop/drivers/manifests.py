"""The small files that tell each API's loader where a driver lies. Each function gives the variable to set."""

import json
import os
from collections.abc import Sequence
from pathlib import Path


def for_opencl(folder: Path, libraries: Sequence[Path]) -> dict[str, str]:
    vendors = folder / "vendors"
    vendors.mkdir()
    written = [vendors / f"{number}.icd" for number in range(len(libraries))]
    for file, library in zip(written, libraries, strict=True):
        file.write_bytes(os.fsencode(library) + b"\n")
    # Given a folder, pyopencl's loader adds the PoCL of its wheel.
    return {"OCL_ICD_VENDORS": str(written[0] if len(written) == 1 else vendors)}


def for_egl(folder: Path, library: Path) -> dict[str, str]:
    file = folder / "egl.json"
    file.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": {"library_path": str(library)}}))
    return {"__EGL_VENDOR_LIBRARY_FILENAMES": str(file)}


def for_vulkan(folder: Path, libraries: Sequence[Path]) -> dict[str, str]:
    written = [folder / f"vulkan-{number}.json" for number in range(len(libraries))]
    for file, library in zip(written, libraries, strict=True):
        driver = {"library_path": str(library), "api_version": "1.3.0"}
        file.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
    return {"VK_DRIVER_FILES": os.pathsep.join(map(str, written))}
