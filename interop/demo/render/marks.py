"""What a scene may ask to have drawn over its picture."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Mark:
    """Of one body. Places are in the scene's coordinates."""

    position: NDArray[np.float64]
    color: tuple[float, float, float]  # display values
    size: float  # its radius, in thousandths of the picture's height
    label: str = ""
    trail: NDArray[np.float64] | None = None  # oldest first
