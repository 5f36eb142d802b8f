"""The time series of `--log`: a row a frame, each on the disk before the next frame begins."""

from __future__ import annotations

import csv
import io
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO

from interop.errors import MachineError, UsageError
from interop.system import encoding, files, spreadsheets

_MISSING = "nan"


class FrameLog:
    """A fresh run replaces the file, and a resumed one adds to it. Neither touches it before the first row."""

    def __init__(self, path: Path, first_frame: int, warn: Callable[[str], None]) -> None:
        self._path, self._warn = files.writable(path), warn
        self._file: IO[str] | None = None
        self._columns, rows = _read(self._path) if first_frame > 1 and self._path.exists() else ([], [])
        self._earlier_rows = [row for row in rows if int(row[0]) < first_frame]
        self._last_dropped = max((int(row[0]) for row in rows if int(row[0]) >= first_frame), default=0)
        # A backup keeps the rows that this run drops, until it has made them again or, if it is fresh, has ended well.
        self._is_fresh = first_frame == 1
        self._backup: Path | None = None

    def add(self, frame: int, values: Mapping[str, float]) -> None:
        row = {
            spreadsheets.as_text(str(name)): _number(name, value)
            for name, value in {"frame": frame, **values}.items()
        }
        try:
            self._file = self._file or self._start(list(row))
            if added := [name for name in row if name not in self._columns]:
                raise UsageError(f"log_values() gives {added[0]!r}, which the first frame's did not.")
            _write(self._file, [[row.get(name, _MISSING) for name in self._columns]])
            if not self._is_fresh and frame >= self._last_dropped:
                self._remove_backup()
        except OSError as error:
            raise MachineError(f"Cannot write {self._path}: {error.strerror}.") from None

    def _start(self, columns: list[str]) -> IO[str]:
        self._columns += [name for name in columns if name not in self._columns]
        if self._last_dropped or (self._is_fresh and self._path.exists() and self._path.stat().st_size):
            self._backup = files.claim(self._path.with_suffix(".earlier.csv"))
            shutil.copyfile(self._path, self._backup)
        padded = [row + [_MISSING] * (len(self._columns) - len(row)) for row in self._earlier_rows]
        with (
            files.replacing(self._path) as temporary,
            temporary.open("w", encoding="utf-8", newline="") as file,
        ):
            _write(file, [self._columns, *padded])
        self._earlier_rows = []
        return self._path.open("a", encoding="utf-8", newline="", buffering=1)

    def complete(self) -> None:
        """Note that the run has reached its end."""
        if self._is_fresh:
            self._remove_backup()

    def _remove_backup(self) -> None:
        if self._backup:
            self._backup.unlink(missing_ok=True)
            self._backup = None

    def close(self) -> None:
        if self._file:
            self._file.close()
        if self._backup:
            self._warn(
                f"This run stopped short, so {self._path.name} as it was before is kept in {self._backup}."
            )


def _read(path: Path) -> tuple[list[str], list[list[str]]]:
    """Return the columns and the rows of an earlier log."""
    text = encoding.decode(path, files.read(path))
    refusal = UsageError(
        f"{path} is not as --log writes it, so this run cannot add to it. Name another file."
    )
    try:
        lines = [line for line in csv.reader(io.StringIO(text, newline="")) if any(line)]
    except csv.Error:
        raise refusal from None
    columns, *rows = lines or [["frame"]]
    if columns[0] != "frame" or not all(row[0].isdecimal() and len(row) <= len(columns) for row in rows):
        raise refusal
    return columns, rows


def _write(file: IO[str], rows: list[list[str]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(rows)


def _number(name: str, value: float) -> str:
    try:
        return f"{float(value):.15g}"
    except (TypeError, ValueError):
        raise UsageError(f"log_values() must give numbers, and {name!r} is {type(value).__name__}.") from None
