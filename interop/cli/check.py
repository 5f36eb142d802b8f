"""`interop check`"""

from pathlib import Path
from typing import Annotated

import typer

from interop.cli import options, terminal
from interop.cli.criteria import Holding
from interop.cli.measuring import Judging, Label, Measuring, Scenes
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
    archive: Annotated[
        Path | None,
        typer.Option(metavar="FILE.zip", help="On a failure, for the driver's maker. Default: in the store."),
    ] = None,
    label: Label = None,
    driver: options.Driver = None,
    *,
    judging: Judging,
    holding: Holding,
    measuring: Measuring,
) -> int:
    """The CI gate: verify, measure, and compare with a baseline or another driver."""
    from interop.gate import check as gate
    from interop.gate.measuring.driver import NotLoadedError
    from interop.gate.report import archive as archive_report
    from interop.gate.report import verdict
    from interop.gate.results.baseline import DEFAULT
    from interop.gate.results.outcomes import Verdict

    if against is not None and (accept or baseline):
        raise UsageError("--against compares live, with no baseline. Leave out --accept and --baseline.")
    if keep and not accept:
        raise UsageError("--keep goes with --accept. Later checks use the kept drivers without being told.")
    if git_bisect and against is None:
        raise UsageError("--git-bisect needs --against, with a driver that is known to be good.")
    archive = archive and files.writable(archive, ".zip")
    baseline_path = files.expanded(baseline or DEFAULT)
    inputs = {**measuring.inputs(scenes), "the baseline": baseline_path}
    files.require_separate({**judging.outputs, "--archive": archive}, inputs)
    if accept:
        options.warn_unused("--accept compares nothing", threshold=judging.threshold, **holding.given)
    if driver is None and against is None:
        measuring.warn_of_unused_config("no profile is named with --driver or --against", scenes)
    session, profile = (
        measuring.session(judging.threshold, label, holding.criteria()),
        profiles.named(driver, measuring.config),
    )
    given = measuring.specs(session, scenes)
    if against is not None:
        reference = profiles.named(against, measuring.config)
        try:
            outcome = gate.against_profile(session, given, reference, profile)
        except NotLoadedError as error:
            if git_bisect and error.profile_name != against:
                error.exit_code = _GIT_SKIPS
            raise
    elif accept:
        even_if_busy = judging.on_inconclusive == "pass"
        outcome = gate.accept(session, given, baseline_path, profile, even_if_busy=even_if_busy, keeps=keep)
    else:
        outcome = gate.against_baseline(session, given, baseline_path, profile)

    if accept:
        for warning in verdict.run_warnings(outcome.after):
            terminal.warn(warning)
    if not outcome.comparison.verdict.is_bad:
        archive = None
    else:
        archive = archive or session.store.path_of(outcome.after).with_suffix(".zip")
        in_config = (
            session.programs.in_config()
            if any(scene.is_program for run in outcome.before for scene in run.scenes)
            else {}
        )
        archive_report.write(archive, outcome.comparison, outcome.before, outcome.after, in_config)
        terminal.say(f"For the driver's maker: {archive}")
    code = judging.conclude("check", outcome, session, measuring, archive=archive)
    if git_bisect and (outcome.after.failure or code == Verdict.INCONCLUSIVE.exit_code):
        return _GIT_SKIPS
    return code
