"""The colour, brightness and size of each star."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from interop.demo.gravity import galaxy, orbits, stepping
from interop.demo.gravity.galaxy import Stars
from interop.demo.gravity.model import Looks, Model

_GOLD = np.array([1.0, 0.52, 0.2])
_CREAM = np.array([1.0, 0.74, 0.48])
_BLUE = np.array([0.3, 0.55, 1.0])
_NEBULA = np.array([1.0, 0.16, 0.36])
_VIOLET = np.array([0.3, 0.12, 0.62])
# Old and young outskirts for each galaxy. They differ, so that the eye can follow whose stars are whose.
_OUTSKIRTS = np.array([[(0.22, 0.44, 1.0), (0.07, 0.36, 1.0)], [(1.0, 0.42, 0.3), (0.42, 0.22, 1.0)]])
_SMOOTH_OUTSKIRTS = np.array([[(0.4, 0.66, 1.35), (0.2, 0.58, 1.6)], [(1.4, 0.8, 0.48), (0.85, 0.66, 1.0)]])
_BULGE = np.array([1.0, 0.62, 0.3])
SHARPEST_SIZE = 1.3
CLUSTER_LIGHT = 7.0  # in the stars' light, were every cluster at its peak
_MAX_BRIGHT_CLUSTERS = 700
_STAR_SIZE, _FEW_STARS = 1.6, 2000
_LARGEST_SIZE, _WIDEST_RATIO = 15, 2.8
_SWARM_LIGHT = 0.025
_PALENESS = 0.14  # or black would not show, and pure blue hardly
_DISTINCT = np.array(
    [
        (1, 0.7, 0.2),
        (0.15, 0.45, 1),
        (1, 0.2, 0.25),
        (0.15, 0.9, 0.4),
        (0.65, 0.3, 1),
        (0.1, 0.85, 0.9),
        (1, 0.4, 0.7),
    ]
)


def model_styles(model: Model, shining: int, is_demo: bool, is_smoothed: bool) -> NDArray[np.float32]:
    """Return rows of linear RGB and size: the bodies', then the tracers'."""
    parts = [(number, part) for kind in (model.live, model.tracers) for number, part in enumerate(kind)]
    has_stars = any((part.population != galaxy.DARK).any() for _, part in parts)
    with ThreadPoolExecutor() as pool:
        styled = [
            pool.submit(_smooth_styles, part, number, max(1, shining / len(model.bodies) / 2))
            if is_smoothed
            else pool.submit(_point_styles, part, number, shining, has_stars, is_demo)
            for number, part in parts
        ]
    return np.concatenate([future.result() for future in styled])


def cluster_styles(count: int, stars: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the peak light and the size of the cluster that each parcel of gas may form.

    As in real galaxies, they follow a power law, so a few knots stand out among many faint ones.
    """
    light = (
        1 + np.random.default_rng(0).permutation(count) / min(3 * count**0.5, _MAX_BRIGHT_CLUSTERS)
    ) ** -1.8
    size = SHARPEST_SIZE * (1 + 0.8 * np.sqrt(light))
    light *= CLUSTER_LIGHT * stars[:, :3].sum(dtype=float) / 3 / light.sum()
    return np.column_stack([light, light, light, size]).astype(np.float32)


def loaded_styles(model: Model, looks: Looks, shining: int) -> tuple[NDArray[np.float32], bool]:
    """Return the same for a loaded system, in which nothing is random, and whether a few bodies stand out in it.

    Sizes follow the file's radii, or else the cube root of the mass, compressed until the largest is at most a few
    times the smallest. A larger body is also a little brighter for its area. A swarm of massless bodies is faint.
    """
    (stars,) = model.live
    count, sources = len(stars.bodies), stepping.sources_among(stars.bodies.mass)
    has_swarm = count > orbits.FEW_BODIES and 0 < len(sources) <= orbits.FEW_BODIES
    in_swarm = np.full(count, has_swarm)
    in_swarm[sources] = False
    radius = stars.bodies.mass ** (1 / 3) if looks.radius is None else looks.radius
    radius = np.where(in_swarm, 0, radius)
    is_dark = (stars.population == galaxy.DARK) & (stars.population != galaxy.DARK).any()
    known = radius[(radius > 0) & ~is_dark]
    relative = np.ones(count)
    if len(known):
        logs = np.log(np.clip(radius, known.min(), known.max()) / np.median(known))
        relative = np.exp(logs * min(1, math.log(_WIDEST_RATIO) / (np.ptp(logs) or 1)))
    prominent = len(sources) if has_swarm else shining
    size = relative * min(_size_among(prominent), _LARGEST_SIZE / relative.max())

    has_few = has_swarm or count <= orbits.FEW_BODIES
    color = np.tile(_CREAM, (count, 1))
    if looks.color is not None:
        color = (looks.color / 255) ** 2.2 * (1 - _PALENESS) + _PALENESS
    elif has_few:  # so that each trail can be told from the others
        rank_by_size = np.argsort(np.argsort(-radius[~in_swarm], kind="stable"))
        color[~in_swarm] = _DISTINCT[rank_by_size % len(_DISTINCT)]
    color *= np.where(in_swarm, _SWARM_LIGHT * min(1, _FEW_STARS / shining) ** 0.5, relative**2.5)[:, None]
    size[in_swarm] = _size_among(shining)
    color[is_dark], size[is_dark] = _VIOLET, 2 * _STAR_SIZE
    return np.column_stack([color, size]).astype(np.float32), has_few


def _size_among(count: int) -> float:
    return float(_STAR_SIZE * max(1, _FEW_STARS / count) ** 0.3)


def _smooth_styles(stars: Stars, number: int, dark_gain: float) -> NDArray[np.float32]:
    """Return the styles of stars that blend together. `dark_gain` keeps tracers from outshining the halo."""
    old, young = _SMOOTH_OUTSKIRTS[number % 2]
    by_population = {galaxy.DARK: _VIOLET * dark_gain, galaxy.BULGE: _BULGE * 2.2, galaxy.YOUNG: young}
    outward = (stars.home_radius**2 / (stars.home_radius**2 + 2.2**2)).astype(np.float32)[:, None]
    styles = np.full((len(outward), 4), SHARPEST_SIZE, np.float32)
    styles[:, :3] = (_CREAM + (old - _CREAM) * outward) * 0.75
    for population, color in by_population.items():
        styles[stars.population == population, :3] = color
    return styles


def _point_styles(
    stars: Stars, number: int, shining: int, has_stars: bool, is_demo: bool
) -> NDArray[np.float32]:
    random = np.random.default_rng(number)
    count, radius = len(stars.population), stars.home_radius[:, None]
    old, young = _OUTSKIRTS[number % 2]
    outward = radius**2 / (radius**2 + 1.9**2)
    color = (_CREAM + (old - _CREAM) * outward) * (0.55 + 0.45 * outward)
    is_young, is_bulge = stars.population == galaxy.YOUNG, stars.population == galaxy.BULGE
    color[stars.population == galaxy.DUSTY] *= 0.3
    color[is_young] = young * 1.5
    color[is_bulge] = _GOLD * 3
    size = np.full(count, _size_among(shining))
    if has_stars:
        is_dark = stars.population == galaxy.DARK
        color[is_dark], size[is_dark] = _VIOLET, size[is_dark] * 2

    # The same few hundred giants stand out however many stars there are.
    rank = random.random(count) * shining
    giant = is_young & (rank < 2200)
    boost = max(1, shining / 22_000)
    color[giant] = (young * 0.6 + 0.4) * boost * random.lognormal(0, 0.6, (giant.sum(), 1))
    if not is_demo:  # baselines hold pictures with these
        nebula = is_young & (rank >= 2200) & (rank < 3600) & (radius[:, 0] > 1.2)
        color[nebula] = _NEBULA * 2.2 * boost * random.lognormal(0, 0.6, (nebula.sum(), 1))
        size[nebula] *= 1.7
    if (
        not is_young.any() and shining > _FEW_STARS // 10
    ):  # an old cluster: mostly dwarfs, with red and blue giants
        is_old = stars.population == galaxy.DISC
        color[is_old] *= random.lognormal(-0.9, 0.8, (is_old.sum(), 1))
        giant = is_old & (rank < min(900, shining / 12))
        tints = np.array([_GOLD, _GOLD, _BLUE])[random.integers(0, 3, giant.sum())]
        color[giant] = tints * 3 * boost * random.lognormal(0, 0.7, (giant.sum(), 1))
    return np.column_stack([color, size]).astype(np.float32)
