"""The colour, brightness and size of each star."""

import numpy as np
from numpy.typing import NDArray

from interop.gravity import galaxy
from interop.gravity.galaxy import Stars

_GOLD = np.array([1.0, 0.52, 0.2])
_CREAM = np.array([1.0, 0.74, 0.48])
_NEBULA = np.array([1.0, 0.16, 0.36])
# Old and young outskirts for each galaxy. They differ, so that the eye can follow whose stars are whose.
_OUTSKIRTS = np.array([[(0.3, 0.5, 1.0), (0.1, 0.36, 1.0)], [(1.0, 0.5, 0.42), (0.36, 0.3, 1.0)]])
_STAR_SIZE, _FEW = 1.6, 2000


def styles(stars: Stars, number: int, count_in_all: int) -> NDArray[np.float32]:
    """Rows of linear RGB and size, for the stars of galaxy `number`."""
    random = np.random.default_rng(number)
    count, radius = len(stars.population), stars.home_radius[:, None]
    old, young = _OUTSKIRTS[number % 2]
    outward = radius**2 / (radius**2 + 1.9**2)
    color = (_CREAM + (old - _CREAM) * outward) * (0.55 + 0.45 * outward)
    is_young, is_bulge = stars.population == galaxy.YOUNG, stars.population == galaxy.BULGE
    color[is_young] = young * 1.5
    color[is_bulge] = _GOLD * 2.6
    size = np.full(count, _STAR_SIZE * max(1, _FEW / count_in_all) ** 0.3)

    # The same few hundred giants and nebulae stand out however many stars there are.
    lot = random.random(count) * count_in_all
    giant, nebula = is_young & (lot < 2200), is_young & (lot >= 2200) & (lot < 3600) & (radius[:, 0] > 1.2)
    boost = max(1, count_in_all / 22_000) * random.lognormal(0, 0.6, (count, 1))
    color[giant] = (young * 0.6 + 0.4) * boost[giant]
    color[nebula] = _NEBULA * 2.2 * boost[nebula]
    size[nebula] *= 1.7
    return np.column_stack([color, size]).astype(np.float32)
