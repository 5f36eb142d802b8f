"""What a file says of its bodies beyond their motion."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Looks:
    """Each has a row for every body, or is None."""

    name: NDArray[np.str_] | None = None
    radius: NDArray[np.float64] | None = None  # in any unit
    color: NDArray[np.uint8] | None = None  # sRGB
