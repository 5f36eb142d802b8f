"""The classic samples from finance, against NumPy in float64.

Each tolerance is a worst case on a device that keeps OpenCL 1.2's limits: 0.5 ULP for a sum or a product, fused
or not, 2.5 for a quotient, 3 for sqrt, exp and log, 4 for cospi, and 16 for erfc. One ULP is at most 1.2e-7 of a value.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from interop.gate.verify.checks.fixture import Fixture
from interop.sharing.checks import Check

_RATE, _VOLATILITY = 0.02, 0.3  # a year
# Joe and Kuo's primitive polynomials, one bit a term, and first direction numbers, for dimensions 2 to 8.
_SOBOL_SEEDS = [
    (0b11, [1]),
    (0b111, [1, 3]),
    (0b1011, [1, 3, 1]),
    (0b1101, [1, 1, 1]),
    (0b10011, [1, 1, 3, 3]),
    (0b11001, [1, 3, 5, 13]),
    (0b100101, [1, 1, 5, 5, 17]),
]


def sobol_directions() -> NDArray[np.uint32]:
    """Return 32 binary fractions for each dimension."""
    rows = [[1] * 32]
    for polynomial, first_numbers in _SOBOL_SEEDS:
        numbers, degree = list(first_numbers), len(first_numbers)
        while len(numbers) < 32:
            number = numbers[-degree]
            for back in range(1, degree + 1):
                if polynomial >> (degree - back) & 1:
                    number ^= numbers[-back] << back
            numbers.append(number)
        rows.append(numbers)
    return np.array(rows, np.uint32) << np.arange(31, -1, -1, dtype=np.uint32)


def sobol_points(count: int) -> NDArray[np.uint32]:
    directions, index = sobol_directions(), np.arange(count)
    gray, points = index ^ index >> 1, np.zeros((len(directions), count), np.uint32)
    for bit in range(count.bit_length()):
        points[:, gray >> bit & 1 == 1] ^= directions[:, [bit]]
    return points


def sobol(fixture: Fixture) -> Iterator[Check]:
    items, run, directions = 1024, 37, sobol_directions()
    expected = sobol_points(items * run)
    points, fractions = np.zeros_like(expected), np.zeros(expected.shape, np.float32)
    kernel = fixture.program("verify/algorithms/sobol", RUN=run).sobol
    fixture.run(kernel, (items, len(directions)), (fixture.group_size, 1), directions, points, fractions)
    yield Check.compare("points", points, expected)
    yield Check.compare("fractions", fractions, (expected >> 8) / 2**24)


def asian_option(fixture: Fixture) -> Iterator[Check]:
    """The reference follows the same paths, so chance plays no part in the comparison."""
    items, steps, spot, strike = 2048, 32, np.float32(100), np.float32(95)
    drift = np.float32((_RATE - _VOLATILITY**2 / 2) / steps)
    spread = np.float32(_VOLATILITY / math.sqrt(steps))
    state = fixture.integers((items, 4))
    averages, payoff_sums = (
        np.zeros((items, 4), np.float32),
        np.zeros(items // fixture.group_size, np.float32),
    )
    kernel = fixture.program("verify/algorithms/asian_option", STEPS=steps).price_paths
    market = spot, strike, drift, spread
    fixture.run(kernel, (items,), (fixture.group_size,), state.copy(), *market, averages, payoff_sums)

    uniforms = []
    for _ in range(2 * steps):
        state = state * np.uint32(1664525) + np.uint32(1013904223)
        uniforms.append(((state >> 9) + 0.5) / 2**23)
    normals = np.sqrt(-2 * np.log(uniforms[::2])) * np.cos(2 * np.pi * np.array(uniforms[1::2]))
    expected = (spot * np.exp(np.cumsum(drift + spread * normals, axis=0))).mean(axis=0)
    # A step moves the logarithm by at most 0.31, with 10 ULP of error, and rounds a sum below 2: 4.9e-7 in all.
    # That is 1.6e-5 over the path, and exp, the average and the group's sum add 3.3e-6.
    tolerance = 2e-5 * expected
    yield Check.compare("average prices", averages, expected, tolerance)
    by_group = (len(payoff_sums), -1)
    payoffs = np.maximum(expected - strike, 0).reshape(by_group)
    yield Check.compare("payoffs", payoff_sums, payoffs.sum(axis=1), tolerance.reshape(by_group).sum(axis=1))


def _options(fixture: Fixture, count: int, **ranges: tuple[float, float]) -> NDArray[np.float64]:
    """Return a row of random values for each range."""
    return np.array([fixture.random.uniform(low, high, count) for low, high in ranges.values()])


def _normal_distribution(x: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in x])


def black_scholes(fixture: Fixture) -> Iterator[Check]:
    count = 4 * 4099
    options = _options(fixture, count, spot=(5, 50), strike=(5, 50), years=(0.25, 10)).astype(np.float32)
    calls, puts = np.zeros(count, np.float32), np.zeros(count, np.float32)
    kernel = fixture.program("verify/algorithms/black_scholes").black_scholes
    market = np.float32(_RATE), np.float32(_VOLATILITY)
    fixture.run(kernel, (count // 4,), None, *options.copy(), *market, calls, puts)

    spot, strike, years = options.astype(float)
    spread, discounted = _VOLATILITY * np.sqrt(years), strike * np.exp(-_RATE * years)
    d1 = np.log(spot / discounted) / spread + spread / 2
    expected = spot * _normal_distribution(d1) - discounted * _normal_distribution(d1 - spread)
    # The error of d1 and d2 is under 1e-5 where the slope is steepest, at 0.4. erfc and the rest add 3e-6.
    tolerance = 1e-5 * (spot + strike)
    yield Check.compare("calls", calls, expected, tolerance)
    yield Check.compare("puts", puts, expected - spot + discounted, tolerance)


def binomial_option(fixture: Fixture) -> Iterator[Check]:
    count, steps = 61, 254
    spot, strike, years = _options(fixture, count, spot=(20, 30), strike=(15, 35), years=(0.25, 2))
    log_move, growth = _VOLATILITY * np.sqrt(years / steps), np.exp(_RATE * years / steps)
    chance_of_up = (growth - np.exp(-log_move)) / (2 * np.sinh(log_move))
    weights = np.column_stack([1 - chance_of_up, chance_of_up]) / growth[:, None]
    given = [values.astype(np.float32) for values in (spot, strike, log_move, weights)]
    spot, strike, log_move, weights = (values.astype(float) for values in given)
    prices = np.zeros(count, np.float32)
    kernel = fixture.program("verify/algorithms/binomial_option", STEPS=steps).fold_lattice
    fixture.run(kernel, (count * fixture.group_size,), (fixture.group_size,), *given, prices)

    leaves = spot[:, None] * np.exp(np.outer(log_move, 2 * np.arange(steps + 1) - steps))
    values = np.maximum(leaves - strike[:, None], 0)
    for _ in range(steps):
        values = weights[:, :1] * values[:, :-1] + weights[:, 1:] * values[:, 1:]
    # No term is negative, so each step adds at most one ULP of the price. A leaf is off by 7 ULP of the share's.
    expected = values[:, 0]
    yield Check.compare("prices", prices, expected, 4e-5 * expected + 1e-6 * spot)
