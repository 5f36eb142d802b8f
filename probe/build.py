"""Builds the probe with zig, which PyPI has, so that installing needs no compiler and no GL or OpenCL headers.

It is hatch's build hook. In a checkout, `python probe/build.py` builds the library in place.
"""

import platform
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FOLDER = Path(__file__).resolve().parent
LIBRARY = FOLDER.parent / "interop/gate/targets/program/libinterop-probe.so"
SOURCES = sorted(FOLDER.glob("*.c"))
FLAGS = [
    *("-std=gnu11", "-D_GNU_SOURCE", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-Bsymbolic"),
    *("-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror", "-ldl", "-lpthread"),
]
_MACHINES = ("x86_64", "aarch64")  # as in pyproject.toml's requirement of ziglang


def build() -> None:
    target = f"{platform.machine()}-linux-gnu.2.17"
    # A program that is running keeps the library that it has mapped.
    with tempfile.TemporaryDirectory(dir=LIBRARY.parent) as folder:
        built = Path(folder, LIBRARY.name)
        command = [sys.executable, "-m", "ziglang", "cc", "-target", target, "-s", "-o", built]
        subprocess.run([*command, *SOURCES, *FLAGS], check=True)
        built.replace(LIBRARY)


class ProbeHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if (
            sys.platform != "linux"
            or platform.machine() not in _MACHINES
            or platform.libc_ver()[0] != "glibc"
        ):
            return
        build()
        if version != "editable":
            build_data["artifacts"].append(f"/{LIBRARY.relative_to(FOLDER.parent)}")
            build_data["pure_python"] = False
            build_data["tag"] = f"py3-none-manylinux_2_17_{platform.machine()}"


if __name__ == "__main__":
    build()
