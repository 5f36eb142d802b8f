"""Building OpenCL programs from files."""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path

import pyopencl as cl

from interop import sources
from interop.errors import BuildError


class Program:
    """The kernels of one .cl file, as attributes. Unlike pyopencl's, each is made once."""

    def __init__(self, context: cl.Context, path: Path, defines: Mapping[str, object] | None = None) -> None:
        self._context, self._path = context, path
        # Warnings are off because PoCL prints their count straight to the terminal.
        self._options = ["-w"] + [f"-D{name}={value}" for name, value in (defines or {}).items()]
        self._built = self._build()

    def _build(self) -> cl.Program:
        source = sources.read(self._path, lambda line, _, file: f"#line {line} {json.dumps(str(file))}")
        # This skips pyopencl's own cache, which hides the log of a failed build; drivers have theirs.
        program = cl.Program(cl._cl._Program(self._context, source.text))
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", cl.CompilerWarning)
                return program.build(self._options)
        except cl.Error as error:
            log = program.get_build_info(self._context.devices[0], cl.program_build_info.LOG).strip()
            raise BuildError(f"{self._path.name} did not compile:\n{log or error}") from None

    def __getattr__(self, name: str) -> cl.Kernel:
        if name.startswith("_"):
            raise AttributeError(name)
        names = str(self._built.get_info(cl.program_info.KERNEL_NAMES)).split(";")
        if name not in names:
            raise AttributeError(f"{self._path.name} has no kernel {name!r}; it has {', '.join(names)}.")
        kernel = cl.Kernel(self._built, name)
        setattr(self, name, kernel)
        return kernel


def shipped(context: cl.Context, name: str, **defines: object) -> Program:
    return Program(context, sources.kernel(name), defines)
