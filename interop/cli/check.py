"""`interop check`"""

from pathlib import Path
from typing import Annotated

import typer

from interop.cli import archiving, options, terminal
from interop.cli.judging import CriteriaFlags, ReportFlags
from interop.cli.measuring import Label, MeasuringFlags, Scenes
from interop.errors import UsageError
from interop.gate.drivers import profiles
from interop.system import files

_GIT_SKIPS = 125  # the exit code with which `git bisect run` steps over a commit


def check(
    scenes: Scenes = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: interop-baseline.json.")
    ] = None,
    accept: Annotated[bool, typer.Option("--accept", help="Make this run this machine's baseline.")] = False,
    keep: Annotated[
        bool, typer.Option("--keep", help="With --accept: keep a copy of the drivers, to compare with live.")
    ] = False,
    against: Annotated[
        str | None,
        typer.Option(metavar="PROFILE", help="Compare live with this driver, not with a baseline."),
    ] = None,
    git_bisect: Annotated[
        bool,
        typer.Option(
            "--git-bisect", help="With --against: exit 125 if --driver cannot start, or on no verdict."
        ),
    ] = False,
    archive: archiving.Archive = None,
    label: Label = None,
    driver: options.Driver = None,
    *,
    criteria: CriteriaFlags,
    report: ReportFlags,
    measuring: MeasuringFlags,
) -> int:
    """The CI gate: verify, measure, and compare with a baseline or another driver."""
    from interop.gate import check as gate
    from interop.gate.accept import accept as accept_baseline
    from interop.gate.archiving import write as write_archive
    from interop.gate.report import verdict
    from interop.gate.results.baseline import DEFAULT
    from interop.gate.results.outcomes import Verdict
    from interop.gate.targets.driver import NotLoadedError

    if against is not None and (accept or baseline):
        raise UsageError("--against compares live, with no baseline. Leave out --accept and --baseline.")
    if keep and not accept:
        raise UsageError("--keep goes with --accept. Later checks use the kept drivers without being told.")
    if git_bisect and against is None:
        raise UsageError("--git-bisect needs --against, with a driver that is known to be good.")
    archive = archive and files.writable(archive, ".zip")
    baseline_path = files.expanded(baseline or DEFAULT)
    measuring.protect_inputs(
        {**report.outputs, "--archive": archive}, scenes, {"the baseline": baseline_path}
    )
    if accept:
        options.warn_unused("--accept compares nothing", **criteria.given)
    gate_options, catalog = criteria.applied_to(measuring.gate_options(label)), measuring.catalog(scenes)
    profile = profiles.named(driver, measuring.config) if against else measuring.profile(driver, scenes)

    if against is not None:
        reference = profiles.named(against, measuring.config)
        try:
            outcome = gate.against_profile(gate_options, catalog, reference, profile)
        except NotLoadedError as error:
            if git_bisect and error.profile_name != against:
                error.exit_code = _GIT_SKIPS
            raise
    elif accept:
        outcome = accept_baseline(
            gate_options, catalog, baseline_path, profile, keep=keep, even_if_busy=report.forgives_noise
        )
        for warning in verdict.run_warnings(outcome.results.run):
            terminal.warn(warning)
    else:
        outcome = gate.against_baseline(gate_options, catalog, baseline_path, profile)

    is_bad = outcome.comparison.verdict.is_bad
    written = write_archive(archive, gate_options, catalog, outcome) if is_bad else None
    code = archiving.conclude("check", outcome, written, report, gate_options, measuring.json)
    has_no_verdict = outcome.results.run.failure or code == Verdict.INCONCLUSIVE.exit_code
    return _GIT_SKIPS if git_bisect and has_no_verdict else code
