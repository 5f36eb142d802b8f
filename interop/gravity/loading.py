"""Reading people's own bodies."""

from pathlib import Path

import numpy as np

from interop import tables
from interop.errors import UsageError
from interop.gravity.bodies import Bodies

_COLUMNS = {
    "mass": ("m", "masses"),
    **{axis: (f"pos{axis}", f"position{axis}", f"r{axis}", f"{axis}pos") for axis in "xyz"},
    **{f"v{axis}": (f"vel{axis}", f"velocity{axis}", f"{axis}vel") for axis in "xyz"},
}
_LARGEST = 1e60  # cubes of lengths, and energies, must stay within float64


def load(path: Path) -> Bodies:
    table = tables.parse(path, tables.text_of(path), _COLUMNS)
    values = np.array(table.numbers(list(_COLUMNS)))
    if len(negative := np.flatnonzero(values[0] < 0)):
        raise table.error(negative[0], f"the mass {values[0, negative[0]]:g} is negative.")
    if len(huge := np.flatnonzero(np.abs(values).max(axis=0) > _LARGEST)):
        raise table.error(huge[0], f"a value is beyond {_LARGEST:g}. Use larger units.")
    bodies = Bodies(values[0], values[1:4].T.copy(), values[4:].T.copy())
    if bodies.radius < 1 / _LARGEST or 0 < bodies.mass.sum() < 1 / _LARGEST:
        raise UsageError(f"{path}: the system's size or mass is below {1 / _LARGEST:g}. Use smaller units.")
    return bodies
