"""Text tables of bodies, and the names of the other formats that people try to load."""

import functools
import itertools
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from interop.demo.gravity.bodies import Floats
from interop.demo.gravity.formats import columns, initial_conditions, table_units
from interop.demo.gravity.formats.initial_conditions import COLUMNS, InitialConditions
from interop.demo.gravity.model import Looks
from interop.errors import UsageError
from interop.system import encoding
from interop.system.tables import dialect
from interop.system.tables.dialect import TextFile, excerpt
from interop.system.tables.header import NoHeaderError
from interop.system.tables.table import SUMMARY_LABEL, Table

_TOTAL_TOLERANCE = 1e-3  # a spreadsheet may show a total with few digits
_ROUNDING_ERROR = 1e-12  # of a sum that should be 0
_FORMATS_READ = (
    "Bodies are read from a text table with a row for each, Tipsy, Gadget HDF5 and .npz from --save."
)
_SIGNATURE_BYTES = 2**16
_OTHER_FORMATS = {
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


def read(
    path: Path, data: bytes, max_bodies: int, columns_option: str | None, is_G_given: bool
) -> InitialConditions:
    try:
        file = TextFile.from_text(path, encoding.decode(path, data))
        table, description = columns.read_table(file, columns_option)
        initial_conditions.require_room(path, len(table), max_bodies)
        return _from_table(table, description, is_G_given)
    except UsageError as error:
        for signature, name in _OTHER_FORMATS.items():
            if re.search(signature, data[:_SIGNATURE_BYTES], re.MULTILINE):
                raise UsageError(f"{path} is {name}. That format is not read.\n{_FORMATS_READ}") from None
        if isinstance(error, NoHeaderError | encoding.NotTextError):
            raise UsageError(f"{error}\n{_FORMATS_READ}") from None
        raise


def _from_table(table: Table, description: str, is_G_given: bool) -> InitialConditions:
    _refuse_labelled_totals(table)
    layout, warnings = table.header.layout, list(table.warnings)
    values = dict(zip(layout, table.numbers(layout), strict=True))
    with np.errstate(over="ignore"):  # which checked_bodies names by its line
        values, units = table_units.convert(table, values, is_G_given, warnings)
    rows = np.column_stack([values.get(name, np.zeros(len(table))) for name in (layout[0], *COLUMNS[1:])])
    bodies = initial_conditions.checked_bodies(rows, f"{table.file.path}, line", table.line_numbers)
    G = table_units.gravitational_constant(table, units, is_G_given)
    _refuse_several_times(table, bodies.mass)
    _refuse_unlabelled_total(table, rows)
    _warn_of_shared_positions(table, bodies.position, warnings)
    looks = _read_looks(table, warnings)
    notes = table_units.describe(units)
    if left_out := table.left_out(table.indices(*layout, *table_units.UNIT_COLUMNS, *looks)):
        notes.append(f"Left out: {left_out}.")
    return InitialConditions(
        bodies,
        description if "z" in layout else f"{description}, in the plane z = 0",
        G=G,
        is_G_certain=True,
        length_and_time=table_units.length_and_time(units),
        looks=Looks(**looks),
        radius_unit_metres=table_units.radius_metres(table) if "radius" in looks else None,
        warnings=tuple(warnings),
        notes=tuple(notes),
    )


def _refuse_labelled_totals(table: Table) -> None:
    """Refuse a label such as Total among the names, or at the start of the first or the last row."""
    last_row = dialect.split(table.file.line(table.line_numbers[-1]), table.header.separator)
    labels = itertools.chain(
        [(0, table.first_rows[0][0])], ((-1, cell) for cell in last_row[:2]), enumerate(table.texts("name"))
    )
    for row, label in labels:
        if label and SUMMARY_LABEL.fullmatch(label) and len(table) > 1:
            problem = f"'{excerpt(label)}' looks like a summary of the other rows."
            raise table.error(f"{problem} Remove it, or rename it.", row)


def _refuse_unlabelled_total(table: Table, rows: Floats) -> None:
    # In a symmetric figure, a body may be the sum of the others by chance, but then most of its values are 0.
    if len(rows) < 3 or np.count_nonzero(rows[-1]) <= (3 if len(rows) == 3 else 2):
        return
    rounding = _ROUNDING_ERROR * np.abs(rows).max(axis=0)
    if np.isclose(rows[-1], rows[:-1].sum(axis=0), rtol=_TOTAL_TOLERANCE, atol=rounding).all():
        raise table.error(
            "this row is the sum of those above it. Remove it, or if it is a body, move it up.", -1
        )


def _refuse_several_times(table: Table, mass: Floats) -> None:
    """Refuse bodies at several times, which show in a column of times or in names and masses that come again."""
    times = table.texts("time")
    if len(set(times)) > 1:
        raise table.error(
            f"the table holds {len(set(times)):,} times or dates, by its column "
            f"'{excerpt(table.heading('time').text)}'. Keep the rows of one, or rename that column.",
            next(row for row, time in enumerate(times) if time != times[0]),
        )
    names = table.texts("id" if "id" in table else "name")
    period = names.index(names[0], 1) if names.count(names[0]) > 1 else 0
    if period > 1 and names[period:] == names[:-period] and (mass[period:] == mass[:-period]).all():
        problem = f"the same {period:,} names and masses come again."
        raise table.error(f"{problem} Keep the rows of one time, or rename the bodies.", period)


def _warn_of_shared_positions(table: Table, position: Floats, warnings: list[str]) -> None:
    if len(np.unique(position[:, 0])) == len(position):  # which spares most large tables the slow sort
        return
    order = np.lexsort(position.T)
    if pairs := np.flatnonzero((position[order[1:]] == position[order[:-1]]).all(axis=1)).tolist():
        first, second = (table.line_numbers[row] for row in order[pairs[0] : pairs[0] + 2])
        more = f", and so are {len(pairs) - 1:,} more" if len(pairs) > 1 else ""
        problem = f"the bodies in lines {first} and {second} are at one point{more}."
        warnings.append(f"{table.file.path}: {problem} Is a row repeated?")


def _read_looks(table: Table, warnings: list[str]) -> dict[str, Any]:
    """Return the names, radii and colours. They change no orbit, so a bad column costs only a warning."""
    looks: dict[str, Any] = {}
    if "name" in table:
        looks["name"] = np.array([excerpt(name) for name in table.texts("name")])
    for name, read_column in (("radius", _read_radii), ("color", _read_colors)):
        try:
            if name in table:
                looks[name] = read_column(table)
        except UsageError as error:
            warnings.append(f"{error} That column is not used.")
    return looks


def _read_radii(table: Table) -> Floats:
    (radii,) = table.numbers(["radius"])
    if (radii < 0).any():
        raise table.error("the radius is negative.", int(np.argmax(radii < 0)))
    return radii


def _read_colors(table: Table) -> NDArray[np.uint8]:
    from PIL import ImageColor

    to_rgb, colors = functools.cache(ImageColor.getrgb), []
    for row, text in enumerate(table.texts("color")):
        try:
            colors.append(to_rgb(text.replace(" ", "") or "white")[:3])
        except ValueError:
            raise table.error(f"'{excerpt(text)}' is not a colour such as gold or #ffd700.", row) from None
    return np.minimum(colors, 255).astype(np.uint8)
