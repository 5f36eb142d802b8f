"""A stand-in for `ld`, so that PoCL's wheel works on a machine with no compiler and no root.

PoCL turns each kernel into one object file and has `ld` make a shared library of it, against libgcc.a
and libc.so, which come with development packages. The only linker on PyPI that is kept up (in ziglang)
takes 400 MB; link.py does just this one job.
"""

import os
import shutil
import sys
from pathlib import Path


def provide_if_missing() -> None:
    has_libraries = any(Path("/usr/lib/gcc").glob("*/*/libgcc.a")) and any(
        Path("/usr").glob("lib*/*/libc.so")
    )
    folder, path = str(Path(__file__).parent), os.environ.get("PATH", os.defpath)
    if not (shutil.which("ld") and has_libraries) and folder not in path.split(os.pathsep) and sys.executable:
        os.environ.update(PATH=folder + os.pathsep + path, INTEROP_PYTHON=sys.executable)
