"""The `bridge` and `assert_fps` fixtures. pytest loads this in every project, so it imports nothing until used."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from interop.sharing.bridge import Bridge

_VERDICTS = pytest.StashKey[list[str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("interop").addoption
    add(
        "--interop-accept", action="store_true", help="Make what assert_fps measures this machine's baseline."
    )
    add("--interop-baseline", metavar="FILE", help="Default: interop-baseline.json, in the root directory.")
    add("--interop-store", metavar="FOLDER", help="Default: captures/runs, in the root directory.")
    add("--interop-on-inconclusive", choices=("fail", "pass"), default="fail")
    for name in ("display", "transport", "device", "machine"):
        add(f"--interop-{name}", metavar="NAME", help=f"As --{name} of `interop check`.")


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    if lines := config.stash.get(_VERDICTS, []):
        terminalreporter.section("interop")
        terminalreporter.line("\n".join(lines))


@pytest.fixture(scope="session")
def bridge(pytestconfig: pytest.Config) -> Iterator[Bridge]:
    """One headless interop.Bridge for the whole session."""
    import interop
    from interop.system.drivers import caches, loaded

    asked = {name: pytestconfig.getoption(f"interop_{name}") for name in ("display", "transport", "device")}
    with loaded.variables_set(caches.variables(caches.inherited(), {})):  # drivers read them as they start
        opened = interop.Bridge.headless(**{name: value for name, value in asked.items() if value})
    with opened:
        yield opened


@pytest.fixture
def assert_fps(request: pytest.FixtureRequest) -> Callable[..., None]:
    """assert_fps(SCENE or frame function) fails unless its FPS is as good as in this machine's baseline."""
    config, names = request.config, set[str | None]()

    def check(
        work: str | Callable[[], object],
        *,
        name: str | None = None,
        bridge: Bridge | None = None,
        threshold_percent: float | None = None,
        budget_seconds: float | None = None,
    ) -> None:
        __tracebackhide__ = True
        from pathlib import Path

        from interop.errors import InteropError
        from interop.gate import assertion
        from interop.gate.drivers.profiles import DEFAULT_STORE
        from interop.gate.measuring import host
        from interop.gate.measuring.session import Session
        from interop.gate.report import verdict
        from interop.gate.results import baseline, store

        def place(option: str, default: Path) -> Path:
            given = config.getoption(option)
            return config.invocation_params.dir / given if given else config.rootpath / default

        lenient = config.getoption("interop_on_inconclusive") == "pass"
        held_to = assertion.Baseline(
            place("interop_baseline", baseline.DEFAULT), config.getoption("interop_accept"), lenient
        )
        try:
            session = Session(
                store.Store(place("interop_store", DEFAULT_STORE), warnings.warn),
                host.this_machine(config.getoption("interop_machine")),
                lambda note: None,
                warnings.warn,
                budget_seconds=budget_seconds,
                threshold_percent=threshold_percent,
                **{each: config.getoption(f"interop_{each}") for each in ("display", "transport", "device")},
            )
            if name in names if callable(work) else name:
                pytest.fail(
                    "Give each function in a test a `name` of its own; a scene takes none.", pytrace=False
                )
            if callable(work):
                names.add(name)
                bridge = bridge or request.getfixturevalue("bridge")
                outcome = assertion.of_function(session, work, name or request.node.nodeid, bridge, held_to)
            else:
                outcome = assertion.of_scene(session, str(work), held_to)
        except InteropError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        comparison = outcome.comparison
        remarks = [f"  {remark}" for remark in verdict.notes(comparison).get("Remarks", [])]
        config.stash.setdefault(_VERDICTS, []).extend([verdict.verdict_line(comparison), *remarks])
        if not (comparison.verdict.is_good or (lenient and outcome.is_only_noisy)):
            pytest.fail("\n".join(verdict.comparison_lines(comparison)), pytrace=False)

    return check
