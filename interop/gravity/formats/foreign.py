"""Naming the files that hold bodies in a format that is not read."""

from __future__ import annotations

import re
import struct
from pathlib import Path

from interop import tables
from interop.errors import UsageError

FORMATS_READ = "Bodies are read from a text table with a row a body, Tipsy, Gadget HDF5 and .npz from --save."
_SAMPLE_BYTES = 2**16
_GADGET_HEADER_BYTES = 256
_NEMO_LINES = 5  # that are enough to tell its ASCII snapshots by
_SIGNATURES = {
    b"PK\x03\x04": "a ZIP archive, such as an Excel workbook or a .npz under another name",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x93NUMPY": "a NumPy array",
    b"SIMPLE  =": "a FITS file",
    b"PAR1": "a Parquet file",
    b"MATLAB 5": "a MATLAB file",
    b"REBOUND Binary": "a REBOUND archive",
    b"\x92\x09": "a NEMO binary snapshot",
    b"\x92\x0b": "a NEMO binary snapshot",
    b"\x1f\x8b": "packed with gzip, under a name that does not end in .gz",
    b"BZh9": "packed with bzip2",
    b"\xfd7zXZ": "packed with xz",
    b"\x28\xb5\x2f\xfd": "packed with Zstandard",
}
_TEXT_SIGNS = {
    r"^\$\$SOE": "a JPL Horizons ephemeris, which follows one body over time",
    r"^\s*set SnapShot": "a NEMO snapshot, as tsf prints it",
    r"^ITEM: (TIMESTEP|ATOMS)": "a LAMMPS dump",
    r"^\(Particle": "a Starlab snapshot",
    r"\A\s*+(\{\s*+\"|\[\s*+[\[{])": "JSON",
    r"\A\s*+<[?!a-zA-Z]": "XML or HTML",
}


def refuse_binary(path: Path, data: bytes) -> None:
    what = next((what for start, what in _SIGNATURES.items() if data.startswith(start)), None)
    for order in "<>":
        # Fortran's records have their length before and after them.
        length = struct.pack(f"{order}i", _GADGET_HEADER_BYTES)
        if data.startswith(length) and data.startswith(length, len(length) + _GADGET_HEADER_BYTES):
            what = "a Gadget binary snapshot (format 1)"
        elif data.startswith(struct.pack(f"{order}i4s", 8, b"HEAD")):
            what = "a Gadget binary snapshot (format 2)"
    if what:
        raise _refusal(path, what)


def refuse_text(path: Path, text: str) -> None:
    """Refuse a file that could not be read as a table, if its format has a name."""
    start = text[:_SAMPLE_BYTES]
    if start.count("\0") > len(start) / 100:
        raise _refusal(path, "binary")
    for sign, what in _TEXT_SIGNS.items():
        if re.search(sign, start, re.MULTILINE):
            raise _refusal(path, what)
    if _is_nemo_ascii(start):
        raise _refusal(
            path, "a NEMO ASCII snapshot, with masses, positions and velocities in separate blocks"
        )


def _is_nemo_ascii(start: str) -> bool:
    """Look for the count, the dimensions and the time, and then the masses, each on a line of its own."""
    lines = [line.split() for line in start.splitlines()[:_NEMO_LINES]]
    if len(lines) < _NEMO_LINES or not all(len(words) == 1 and tables.is_number(words[0]) for words in lines):
        return False
    (count,), (dimensions,) = lines[:2]
    return count.isdigit() and dimensions in ("2", "3")


def _refusal(path: Path, what: str) -> UsageError:
    return UsageError(f"{path} is {what}. That format is not read.\n{FORMATS_READ}")
