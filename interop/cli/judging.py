"""The flags of the commands that give a verdict: what a driver is held to, and how the verdict is reported."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from interop.cli import options, terminal
from interop.demo.scenes.parameters import value_of
from interop.errors import UsageError
from interop.gate.analysis.criteria import Criteria, MetricName, OnChangedPicture
from interop.system import files

if TYPE_CHECKING:
    from interop.gate.options import Options
    from interop.gate.pipeline import Outcome

_LARGEST_GROWTH_PERCENT = 10_000


@dataclasses.dataclass(frozen=True)
class CriteriaFlags:
    threshold: Annotated[
        str | None, typer.Option(metavar="PERCENT", help="The loss of speed that counts as a regression.")
    ] = None
    limit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=PERCENT",
            help="Fail if low_1, first_frame, build or memory gets worse by this much. Repeatable.",
        ),
    ] = None
    picture_tolerance: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[SCENE=]PERCENT",
            help="How much of a frame may plainly differ. Default: 0.5. Repeatable.",
        ),
    ] = None
    on_changed_picture: Annotated[
        str, typer.Option(metavar="auto|fail|report", help="auto: fail if both sides ran the same code.")
    ] = "auto"

    @property
    def given(self) -> dict[str, object]:
        return {flag: value for flag, value in vars(self).items() if value and value != "auto"}

    def applied_to(self, gate_options: Options) -> Options:
        from interop.gate.targets.catalog import name_of

        limits, tolerances = {}, {}
        for text in self.limit or ():
            name, equals, percent = map(str.strip, text.partition("="))
            if not equals or name not in list(MetricName):
                raise UsageError(
                    f"--limit is NAME=PERCENT with one of {', '.join(MetricName)}, not {text!r}."
                )
            most = 99 if name == MetricName.LOW_1 else _LARGEST_GROWTH_PERCENT
            limits[MetricName(name)] = value_of(f"--limit {name}", percent.rstrip("% "), float, 0.01, most)
        for text in self.picture_tolerance or ():
            scene, _, percent = map(str.strip, text.rpartition("="))
            tolerances[name_of(scene)] = value_of("--picture-tolerance", percent.rstrip("% "), float, 0, 100)
        if self.on_changed_picture not in list(OnChangedPicture):
            raise UsageError(
                f"--on-changed-picture is auto, fail or report, not {self.on_changed_picture!r}."
            )
        criteria = Criteria(limits, tolerances, OnChangedPicture(self.on_changed_picture))
        return dataclasses.replace(
            gate_options, threshold_percent=options.percent(self.threshold), criteria=criteria
        )


@dataclasses.dataclass(frozen=True)
class ReportFlags:
    on_inconclusive: Annotated[
        str, typer.Option(metavar="fail|pass", help="pass: exit 0, not 3, when the verdict is inconclusive.")
    ] = "fail"
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the result as JUnit XML.")] = None
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a Markdown summary.")] = None
    html: options.Html = None

    def __post_init__(self) -> None:
        if self.on_inconclusive not in ("fail", "pass"):
            raise UsageError(f"--on-inconclusive is fail or pass, not {self.on_inconclusive!r}.")
        for path in filter(None, self.outputs.values()):
            files.writable(path)

    @property
    def forgives_noise(self) -> bool:
        return self.on_inconclusive == "pass"

    @property
    def outputs(self) -> dict[str, Path | None]:
        return {"--junit": self.junit, "--markdown": self.markdown, "--html": self.html}

    def conclude(
        self, command: str, outcome: Outcome, gate_options: Options, json: bool, **more: object
    ) -> int:
        """Write the reports, print the verdict with `more` in its JSON, and return the exit code."""
        from interop.gate.report import junit, markdown, verdict
        from interop.gate.results.outcomes import Verdict

        comparison, results = outcome.with_remarks(gate_options.log.remarks).comparison, outcome.results
        is_forgiven = False
        if self.forgives_noise and comparison.verdict == Verdict.INCONCLUSIVE:
            is_forgiven = outcome.is_only_noisy
            if not is_forgiven:
                terminal.warn(
                    "--on-inconclusive pass does not apply, since something was not compared at all."
                )
        if self.junit:
            tests = verdict.as_tests(comparison, results.run, is_forgiven)
            junit.write(files.writable(self.junit), f"interop: {comparison.after}", tests)
        if self.markdown:
            files.write_text(files.writable(self.markdown), markdown.document(comparison))
        if self.html:
            from interop.gate.report import html

            page = html.of_comparison(command, comparison, results.before, results.run, gate_options.store)
            files.write_text(files.writable(self.html), page)
        if json:
            facts = {"runs": results.paths, "interrupted": results.interrupted, **more}
            terminal.print_json(dataclasses.asdict(comparison) | facts)
        elif gate_options.log.quiet:
            terminal.show(verdict.verdict_line(comparison))
        else:
            lines = list(verdict.comparison_lines(comparison))
            if results.run.scenes and not results.before:
                lines += ["", *verdict.run_lines(results.run)]
            terminal.show("\n".join(lines))
        if results.interrupted:
            return terminal.INTERRUPTED
        return 0 if is_forgiven else comparison.verdict.exit_code
