"""Finding kernels and shaders, and reading them with their includes."""

import contextlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from interop.errors import BuildError, UsageError
from interop.system import encoding
from interop.system.inline import InlineSource

_PACKAGE = Path(__file__).parent.parent
_INCLUDE = re.compile(r'\s*#\s*include\s+"([^"]+)"')
_FUNCTION_BODY = re.compile(r"\)\s*\{|\n.*\{", re.DOTALL)
_LINE_END = re.compile(r"\r\n|\r|\n")
_END_OF_BRANCH = re.compile(r"\s*#\s*(else|elif|endif)\b.*(?<!\\)$")


def kernel_folder() -> Path:
    return _shipped("kernels")


def kernel(name: str) -> Path:
    return kernel_folder() / f"{name}.cl"


def shader(name: str) -> Path:
    return _shipped("shaders") / f"{name}.glsl"


def _shipped(folder: str) -> Path:
    # It is inside the package in a wheel, and beside it in a checkout.
    return _PACKAGE / folder if (_PACKAGE / folder).is_dir() else _PACKAGE.parent / folder


@dataclass(frozen=True)
class Source:
    text: str
    files: tuple[Path, ...]
    origins: tuple[tuple[Path, int], ...]  # the file and the line that each line of the text came from


class Watch:
    """Notices that a file has been saved since it was read."""

    def __init__(self) -> None:
        self._last_seen: dict[Path, tuple[int, int] | None] = {}

    def note(self, file: Path) -> None:
        self._last_seen[file] = _time_and_size(file)

    def changed(self) -> bool:
        # An editor that saves by renaming leaves no file for a moment, and one that truncates, an empty one.
        return any(
            (now := _time_and_size(file)) and now[1] and now != then for file, then in self._last_seen.items()
        )

    def settle(self) -> None:
        for file in self._last_seen:
            self.note(file)


def _time_and_size(file: Path) -> tuple[int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def file_or_text(given: str | os.PathLike[str]) -> Path | InlineSource:
    """Tell source text from a file's name. Any kernel or shader has a function's body, as hardly any name does."""
    is_text = isinstance(given, str) and _FUNCTION_BODY.search(given) and not os.path.exists(given)  # noqa: PTH110 (pathlib's raises for a long name)
    return InlineSource.from_caller(str(given)) if is_text else Path(given)


def build_error(path: Path | InlineSource, log: str) -> BuildError:
    return BuildError(
        path.failure_message(log)
        if isinstance(path, InlineSource)
        else f"{path.name} did not compile:\n{log}"
    )


def read(
    path: Path | InlineSource, marker: Callable[[int, int, Path], str], watch: Watch | None = None
) -> Source:
    """Return a file's text with each `#include "name"` replaced by that file, once.

    GLSL has no includes, and OpenCL's `-I` breaks on paths with spaces. `marker(line, file number, file)`
    gives the `#line` directive that keeps the compiler's messages pointing at the right place.
    """
    files: list[Path] = []
    lines: list[str] = []
    origins: list[tuple[Path, int]] = []

    def add(line: str, file: Path, row: int) -> None:
        lines.append(line)
        origins.append((file, row))

    def expand(file: Path, text: str | None = None) -> None:
        number = len(files)
        files.append(file)
        if watch:
            watch.note(file)
        add(marker(1, number, file), file, 1)
        has_included = False
        for row, line in enumerate(_LINE_END.split(text or _text_of(file)), start=1):
            if include := _INCLUDE.match(line):
                included = (file.parent / include[1]).resolve()
                if not included.is_file():
                    raise BuildError(f"{file}:{row}: there is no {include[1]} to include.")
                if included not in files:
                    expand(included)
                has_included = True
            else:
                add(line, file, row)
            # In a branch that is skipped, the compiler counts an include's lines and ignores its markers.
            if include or (has_included and _END_OF_BRANCH.match(line)):
                add(marker(row + 1, number, file), file, row)

    try:
        if isinstance(path, InlineSource):
            expand(Path(path.name), path.text)
        else:
            expand(path.resolve())
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}.") from None
    # moderngl strips a shader's last line end, and NVIDIA refuses a `#line` that has none.
    while len(lines) > 1 and (not lines[-1].strip() or lines[-1].startswith("#line ")):
        lines.pop()
        origins.pop()
    return Source("\n".join(lines) + "\n", tuple(files), tuple(origins))


def files_of(path: Path) -> tuple[Path, ...]:
    """Return the file and all that it includes."""
    return read(path, lambda *_: "").files


def _text_of(file: Path) -> str:
    data = file.read_bytes()
    # The decoder is slow to import, and verify's stand-alone scripts lack it. UTF-16 has zero bytes.
    if b"\0" not in data:
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    return encoding.decode(file, data)
