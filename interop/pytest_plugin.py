"""The `bridge` and `assert_fps` fixtures. pytest loads this in every project, so it imports nothing until used."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from interop.gate.assertion import FpsGate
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
    """Provide one headless interop.Bridge for the whole session."""
    import interop
    from interop.system.drivers import caches, loaded

    with loaded.variables_set(caches.variables(caches.inherited(), {})):  # drivers read them as they start
        opened = interop.Bridge.headless(**_setup(pytestconfig))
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
        from interop.errors import InteropError
        from interop.gate.report import verdict

        is_misnamed = name in names if callable(work) else name is not None
        if is_misnamed:
            pytest.fail(
                "Give each function in a test a `name` of its own; a scene takes none.", pytrace=False
            )
        try:
            gate = _gate(config, budget_seconds, threshold_percent)
            if callable(work):
                names.add(name)
                bridge = bridge or request.getfixturevalue("bridge")
                outcome = gate.judge_function(work, name or request.node.nodeid, bridge)
            else:
                outcome = gate.judge_scene(str(work))
        except InteropError as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        comparison = outcome.comparison
        remarks = [f"  {remark}" for remark in verdict.remarks(comparison)]
        config.stash.setdefault(_VERDICTS, []).extend([verdict.verdict_line(comparison), *remarks])
        if not (comparison.verdict.is_good or (gate.forgives_noise and outcome.is_only_noisy)):
            pytest.fail("\n".join(verdict.comparison_lines(comparison)), pytrace=False)

    return check


def _gate(config: pytest.Config, budget_seconds: float | None, threshold_percent: float | None) -> FpsGate:
    from interop.gate.assertion import FpsGate
    from interop.gate.drivers.profiles import DEFAULT_STORE
    from interop.gate.measuring import host
    from interop.gate.options import Log, Options
    from interop.gate.results import baseline, store

    def path_of(option: str, default: Path) -> Path:
        given = config.getoption(option)
        return config.invocation_params.dir / given if given else config.rootpath / default

    options = Options(
        store.Store(path_of("interop_store", DEFAULT_STORE), warnings.warn),
        host.this_machine(config.getoption("interop_machine")),
        Log(lambda note: None, warnings.warn),
        budget_seconds=budget_seconds,
        threshold_percent=threshold_percent,
        **_setup(config),
    )
    path, accepts = path_of("interop_baseline", baseline.DEFAULT), config.getoption("interop_accept")
    return FpsGate(options, path, accepts, config.getoption("interop_on_inconclusive") == "pass")


def _setup(config: pytest.Config) -> dict[str, Any]:
    given = {name: config.getoption(f"interop_{name}") for name in ("display", "transport", "device")}
    return {name: value for name, value in given.items() if value}
