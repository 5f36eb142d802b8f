"""Building OpenCL programs from files, and building them again when the files change."""

from __future__ import annotations

import functools
import json
import re
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import pyopencl as cl

from interop.errors import BuildError, UsageError
from interop.sharing.cl import loader, quirks
from interop.sharing.cl.arguments import NUMPY_VALUES, VALUES, Argument
from interop.system import sources
from interop.system.inline import InlineSource

_BYTES = (bytes, *NUMPY_VALUES)
_ARGUMENT_INFO = "-cl-kernel-arg-info"
_UNNAMED_LOCATION = re.compile(r"<kernel>:(\d+)")


class _Build:
    """One version of a program's source, compiled."""

    def __init__(
        self, context: cl.Context, path: Path | InlineSource, source: sources.Source, options: list[str]
    ) -> None:
        self._context, self._path, self._source, self._options = context, path, source, options
        # Our own kernels get NumPy values of their exact types, which spares some drivers the second build.
        self.is_shipped = isinstance(path, Path) and path.parent == sources.kernel_folder()
        self.is_on_cpu = quirks.is_cpu(context.devices[0])
        self._needs_second_build = quirks.breaks_on_argument_info(context.devices[0])
        self.program = self._compile() if self._needs_second_build else self._compile(_ARGUMENT_INFO)
        self._extended: dict[str, cl.Program] = {}

    @functools.cached_property
    def with_argument_info(self) -> cl.Program:
        """A build whose kernels describe their arguments. It is a second one where that option is a risk."""
        return self._compile(_ARGUMENT_INFO) if self._needs_second_build else self.program

    def extended(self, more_source: str) -> cl.Program:
        if more_source not in self._extended:
            self._extended[more_source] = self._compile(more_source=more_source)
        return self._extended[more_source]

    def _compile(self, *further_options: str, more_source: str = "") -> cl.Program:
        # This skips pyopencl's own cache, which hides the log of a failed build; drivers have theirs.
        program = cl.Program(cl._cl._Program(self._context, self._source.text + more_source))  # noqa: SLF001
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", cl.CompilerWarning)
                return program.build([*self._options, *further_options])
        except cl.Error as error:
            log = program.get_build_info(self._context.devices[0], cl.program_build_info.LOG).strip()
            raise sources.build_error(self._path, _with_file_names(log, self._source) or str(error)) from None


class Kernel(cl.Kernel):
    """A pyopencl kernel that follows its file when that is reloaded.

    It also converts numbers by value, takes shared objects themselves, and names an argument that is wrong.
    """

    def __init__(self, build: _Build, name: str) -> None:
        super().__init__(build.program, name)
        self._build = build
        self._newer: Kernel | None = None
        self._setter_calls: dict[object, tuple[str, tuple[Any, ...]]] = {}

    @property
    def latest(self) -> Kernel:
        """This kernel, as its file was last reloaded."""
        return self._newer or self

    def __call__(  # type: ignore[override]
        self, queue: Any, global_size: Any, local_size: Any, *arguments: Any, **options: Any
    ) -> cl.Event:
        kernel, arguments = self.latest, self._prepare(arguments)
        try:
            event = cl.Kernel.__call__(kernel, queue, global_size, local_size, *arguments, **options)
        except (cl.Error, TypeError):
            self._raise_for_wrong_argument(arguments)
            raise
        return self._report_launch(queue, event)

    def _set_arg_multi(self, indices_and_values: tuple[Any, ...]) -> None:  # type: ignore[override]
        for index, value in zip(indices_and_values[::2], indices_and_values[1::2], strict=True):
            _set_exactly(self, index, value)

    @functools.cached_property
    def _arguments(self) -> list[Argument] | None:
        """The arguments' declarations, or None if the driver does not report them."""
        try:
            kernel = cl.Kernel(self._build.with_argument_info, self.function_name)
            return Argument.of_kernel(kernel, self._build.extended)
        except (cl.Error, BuildError):
            return None

    def _prepare(self, values: tuple[Any, ...], first: int = 0) -> tuple[Any, ...]:
        """Convert numbers, unless the caller has set their types, and replace shared objects by their handles."""
        converts = "types" not in self._setter_calls
        return tuple(
            self._convert(index, value)
            if converts and isinstance(value, VALUES)
            else getattr(value, "cl", value)
            for index, value in enumerate(values, start=first)
        )

    def _convert(self, index: int, value: Any) -> Any:
        if isinstance(value, NUMPY_VALUES) and (self._build.is_shipped or self._arguments is None):
            return value
        if self._arguments is None:
            raise UsageError(
                f"This driver does not report the types of {self.function_name}'s arguments. Give numbers as NumPy "
                "scalars, such as np.float32(0.5)."
            )
        return self._arguments[index].convert(value) if index < len(self._arguments) else value

    def _raise_for_wrong_argument(self, values: tuple[Any, ...]) -> None:
        """Raise an error that names the wrong argument, if that is why a call failed."""
        if (arguments := self._arguments) is None:
            return
        if len(values) != len(arguments):
            names = ", ".join(argument.name for argument in arguments) or "none"
            raise UsageError(
                f"{self.function_name} takes {len(arguments)} arguments ({names}), and was given {len(values)}."
            )
        if "types" in self._setter_calls:
            return
        for index, (argument, value) in enumerate(zip(arguments, values, strict=True)):
            try:
                cl.Kernel.set_arg(self.latest, index, value)
            except (cl.Error, TypeError):
                raise argument.error_for(value) from None

    def enqueue(self, queue: cl.CommandQueue, global_size: Any, local_size: Any, *arguments: Any) -> None:
        """Launch quickly, with these arguments as they are, or else with those that are already set."""
        kernel = self.latest
        for index, value in enumerate(arguments):
            _set_exactly(kernel, index, value)
        # A trace, a CPU's crash report and the checks of ownership.py must each see the launch.
        is_watched = vars(queue).get("_on_launch") or self._build.is_on_cpu
        if is_watched or vars(kernel).get("_shared_arguments") or hasattr(queue, "_is_closed"):
            self._report_launch(queue, cl.enqueue_nd_range_kernel(queue, kernel, global_size, local_size))
        else:
            loader.launch_without_event(queue, kernel, global_size, local_size)

    def another(self) -> Kernel:
        """Return a second instance, which can hold other arguments. It does not follow a later reload."""
        return self._newer.another() if self._newer else Kernel(self._build, self.function_name)

    def _report_launch(self, queue: cl.CommandQueue, event: cl.Event) -> cl.Event:
        if listener := vars(queue).get("_on_launch"):
            listener(self.function_name, event)
        return event

    def set_args(self, *arguments: Any) -> None:
        arguments = self._prepare(arguments)
        try:
            self._set("all", "set_args", *arguments)
        except (cl.Error, TypeError):
            self._raise_for_wrong_argument(arguments)
            raise

    def set_arg(self, index: int, argument: Any) -> None:  # type: ignore[override]
        self._set(index, "set_arg", index, *self._prepare((argument,), index))

    def set_scalar_arg_dtypes(self, dtypes: Any) -> None:  # type: ignore[override]
        self._set("types", "set_arg_types", tuple(dtypes))

    set_arg_types = set_scalar_arg_dtypes  # type: ignore[assignment]

    def _set(self, key: object, method: str, *arguments: Any) -> None:
        """Call a setter, and remember it for a reload. That also keeps buffers alive, which OpenCL does not."""
        getattr(cl.Kernel, method)(self, *arguments)
        if self._newer:
            getattr(cl.Kernel, method)(self._newer, *arguments)
        self._setter_calls.pop(key, None)
        self._setter_calls[key] = method, arguments

    def replace_with(self, newer: Kernel) -> None:
        self._newer = newer
        for method, arguments in self._setter_calls.values():
            getattr(cl.Kernel, method)(newer, *arguments)

    def has_same_arguments_as(self, other: Kernel) -> bool:
        if self._arguments is None or other._arguments is None:
            return self.num_args == other.num_args
        ours, theirs = (
            [(argument.type_name, argument.code, argument.count) for argument in arguments]
            for arguments in (self._arguments, other._arguments)
        )
        return ours == theirs


def _set_exactly(kernel: Any, index: int, value: Any) -> None:
    # pyopencl tries each value as a memory object first, which costs 10 µs for a number.
    if isinstance(value, _BYTES):
        kernel._set_arg_buf(index, value)  # noqa: SLF001
    else:
        cl.Kernel.set_arg(kernel, index, value)


def on_launch(queue: cl.CommandQueue, listener: Callable[[str, cl.Event], None] | None) -> None:
    """Have `listener` called with the name and the event of each `Kernel` that is launched on this queue."""
    vars(queue)["_on_launch"] = listener


class ProgramFile:
    """A .cl file that has been built, and can be built again."""

    process_build_seconds: ClassVar[float] = 0  # of all first builds in this process

    def __init__(
        self, context: cl.Context, path: Path | InlineSource, defines: Mapping[str, object] | None = None
    ) -> None:
        self._context, self.path = context, path.absolute()
        # Warnings are off because PoCL prints their count straight to the terminal.
        self._options = ["-w", *(f"-D{name}={value}" for name, value in (defines or {}).items())]
        self._kernels: dict[str, Kernel] = {}
        self.watch = sources.Watch()
        self.files: tuple[Path, ...] = ()  # the file and its includes
        started = time.perf_counter()
        self._built = self._build()
        ProgramFile.process_build_seconds += time.perf_counter() - started

    def _build(self) -> _Build:
        source = sources.read(self.path, _line_directive, self.watch)
        self.files = source.files
        return _Build(self._context, self.path, source, self._options)

    def kernel(self, name: str) -> Kernel:
        if name not in self._kernels:
            self._kernels[name] = self._new_kernel(self._built, name, AttributeError)
        return self._kernels[name]

    def _new_kernel(self, built: _Build, name: str, error: Callable[[str], Exception]) -> Kernel:
        names = str(built.program.get_info(cl.program_info.KERNEL_NAMES)).split(";")
        if name not in names:
            raise error(f"{self.path.name} has no kernel {name!r}; it has {', '.join(names) or 'none'}.")
        return Kernel(built, name)

    def reload(self) -> None:
        """Build the file again. Either all kernels change, or none does and this raises BuildError."""
        built = self._build()
        newer = {name: self._new_kernel(built, name, BuildError) for name in self._kernels}
        for name, kernel in self._kernels.items():
            if not kernel.has_same_arguments_as(newer[name]):
                raise BuildError(
                    f"{self.path.name}: the arguments of {name} have changed. Start the scene again."
                )
        self._built = built
        for name, kernel in self._kernels.items():
            kernel.replace_with(newer[name])


class Program:
    """The kernels of one .cl file, as attributes. Unlike pyopencl's, each is made once.

    It has no other public member, since a kernel may have any name.
    """

    def __init__(self, file: ProgramFile) -> None:
        self._file = file

    def __getattr__(self, name: str) -> Kernel:
        if name.startswith("_"):
            raise AttributeError(name)
        kernel = self._file.kernel(name)
        setattr(self, name, kernel)  # so that later frames find it at once
        return kernel


def _line_directive(line: int, number: int, file: Path) -> str:
    return f"#line {line} {json.dumps(str(file), ensure_ascii=False)}"


def _with_file_names(log: str, source: sources.Source) -> str:
    """Put files and lines into a log of NVIDIA's, which ignores `#line` and counts the lines it was given."""

    def origin(match: re.Match[str]) -> str:
        file, line = source.origins[min(int(match[1]), len(source.origins)) - 1]
        return f"{file}:{line}"

    return _UNNAMED_LOCATION.sub(origin, log)


def shipped(context: cl.Context, name: str, **defines: object) -> Program:
    return Program(ProgramFile(context, sources.kernel(name), defines))
