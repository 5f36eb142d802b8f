"""Naming the files that hold bodies in a format that is not read."""

from __future__ import annotations

import re
from pathlib import Path

from interop.errors import UsageError

FORMATS_READ = "Bodies are read from a text table with a row a body, Tipsy, Gadget HDF5 and .npz from --save."
_SAMPLE_BYTES = 2**16
_SIGNS = {
    rb"\APK\x03\x04": "a ZIP archive, such as an Excel workbook or a .npz under another name",
    rb"\A\xd0\xcf\x11\xe0": "an Excel workbook",
    rb"\A\x93NUMPY": "a NumPy array",
    rb"\ASIMPLE  =": "a FITS file",
    rb"\APAR1": "a Parquet file",
    rb"\AMATLAB 5": "a MATLAB file",
    rb"\AREBOUND Binary": "a REBOUND archive",
    rb"\A\x92[\x09\x0b]": "a NEMO binary snapshot",
    rb"\A\x1f\x8b": "packed with gzip, under a name that does not end in .gz",
    rb"\A(BZh9|\xfd7zXZ|\x28\xb5\x2f\xfd)": "packed with bzip2, xz or Zstandard",
    # Fortran's records have their length before and after them.
    rb"\A(\0\x01\0\0|\0\0\x01\0)[\s\S]{256}\1": "a Gadget binary snapshot (format 1)",
    rb"\A(\x08\0\0\0|\0\0\0\x08)HEAD": "a Gadget binary snapshot (format 2)",
    rb"\0{6}": "binary",
    rb"^\$\$SOE": "a JPL Horizons ephemeris, which follows one body over time",
    rb"^[ \t]*+set SnapShot": "a NEMO snapshot, as tsf prints it",
    rb"\A\s*+\d++\s++[23]\s*?\n([ \t]*+[-+.\deE]++\s*?\n){3}": "a NEMO ASCII snapshot, with its values in blocks",
    rb"^ITEM: (TIMESTEP|ATOMS)": "a LAMMPS dump",
    rb"^\(Particle": "a Starlab snapshot",
    rb"\A\s*+(\{\s*+\"|\[\s*+[\[{])": "JSON",
    rb"\A\s*+<[?!a-zA-Z]": "XML or HTML",
}


def refuse(path: Path, data: bytes) -> None:
    """Refuse a file that could not be read as a table, if its format has a name."""
    for sign, what in _SIGNS.items():
        if re.search(sign, data[:_SAMPLE_BYTES], re.MULTILINE):
            raise UsageError(f"{path} is {what}. That format is not read.\n{FORMATS_READ}")
