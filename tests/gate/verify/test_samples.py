"""The classic samples: their references, and how small a fault they notice."""

import numpy as np
import pytest
from scipy.stats import qmc

from interop.gate.verify.checks import algorithms, finance
from interop.gate.verify.checks.fixture import Fixture
from interop.sharing.cl import devices
from interop.system import sources
from tests.commands import interop_json

# For each, a slip in its kernel that leaves the results nearly right.
SLIPS = {
    finance.sobol: ("point >> 8", "point >> 8 | 1"),
    finance.asian_option: ("spot * exp", "1.00004f * spot * exp"),
    finance.black_scholes: ("0.5f * erfc", "0.50005f * erfc"),
    finance.binomial_option: ("level > 0", "level > 1"),
    algorithms.bitonic_sort: ("a > b", "a >> 12 > b >> 12"),
    algorithms.haar_transform: ("0.5f * (pair.x - pair.y)", "0.5000001f * (pair.x - pair.y)"),
    algorithms.floyd_warshall: ("detour <", "detour + 1 <"),
}


def test_sobols_points_are_scipys():
    expected = qmc.Sobol(8, scramble=False, bits=32).random_base2(16)
    np.testing.assert_array_equal(finance.sobol_points(2**16).T / 2**32, expected)


@pytest.mark.slow
@pytest.mark.parametrize("check", SLIPS)
def test_a_slip_injected_into_the_kernel_is_noticed(check, setup, tmp_path, monkeypatch):
    kernel = tmp_path / "slipped.cl"
    kernel.write_text(
        sources.kernel(f"verify/algorithms/{check.__name__}").read_text().replace(*SLIPS[check])
    )
    monkeypatch.setattr(sources, "kernel", lambda name: kernel)
    fixture = Fixture(devices.candidates(None)[0], setup)
    assert not all(part.passed for part in check(fixture))


@pytest.mark.slow
def test_they_pass_in_the_smallest_work_groups():
    """Only PoCL obeys the variable."""
    names = ",".join(check.__name__.replace("_", "-") for check in SLIPS)
    checks = interop_json("verify", "--only", names, POCL_MAX_WORK_GROUP_SIZE=1)["checks"]
    assert [check["status"] for check in checks] == ["pass"] * len(SLIPS)
