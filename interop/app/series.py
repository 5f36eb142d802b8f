"""The time series of `--log`: a row a frame, each on the disk before the next frame begins."""

from __future__ import annotations

import csv
import math
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from interop.errors import MachineError, UsageError
from interop.system import files, spreadsheets


class Series:
    """The file is replaced by the first row, so a run that fails to start leaves the old one."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: IO[str] | None = None
        self._columns: list[str] = []

    def add(self, frame: int, values: Mapping[str, float]) -> None:
        row = {"frame": frame, **values}
        try:
            if not self._file:
                self._columns = list(row)
                self._file = files.writable(self._path).open("w", encoding="utf-8", newline="", buffering=1)
                self._write(self._file, [spreadsheets.as_text(str(name)) for name in row])
            if added := [name for name in row if name not in self._columns]:
                raise UsageError(f"log_values() gives {added[0]!r}, which the first frame's did not.")
            self._write(self._file, [_number(name, row.get(name, math.nan)) for name in self._columns])
        except OSError as error:
            raise MachineError(f"Cannot write {self._path}: {error.strerror}.") from None

    @staticmethod
    def _write(file: IO[str], cells: list[str]) -> None:
        csv.writer(file, lineterminator="\n").writerow(cells)

    def close(self) -> None:
        if self._file:
            self._file.close()


def _number(name: str, value: float) -> str:
    try:
        return f"{float(value):.15g}"
    except (TypeError, ValueError):
        raise UsageError(f"log_values() must give numbers, and {name!r} is {type(value).__name__}.") from None
