"""What the commands that measure and judge have in common: their options, and how they end."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from interop.cli import options, terminal
from interop.demo.scenes.builtin import OTHER_BENCHMARKS
from interop.demo.scenes.parameters import value_of
from interop.demo.scenes.specs import names_a_scene
from interop.errors import UsageError
from interop.gate.analysis.criteria import USUAL, Criteria
from interop.gate.drivers.profiles import DEFAULT_STORE
from interop.sharing.gl import kinds
from interop.sharing.transports import names
from interop.system import files

if TYPE_CHECKING:
    from interop.gate.measuring.session import Session
    from interop.gate.outcome import Outcome

Scenes = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[SCENE]...",
        help=f"As for run, or {', '.join(OTHER_BENCHMARKS)}, a program in interop.toml or a .trace file. "
        "Default: the suite.",
    ),
]
Scene = Annotated[
    list[str] | None, typer.Option("--scene", metavar="SCENE", help="In place of the suite. Repeatable.")
]
Label = Annotated[
    str | None, typer.Option(metavar="TEXT", help="The run's name. Default: its driver versions.")
]
Threshold = Annotated[
    str | None, typer.Option(metavar="PERCENT", help="The loss of FPS that counts as a regression.")
]
Junit = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the result as JUnit XML.")]
Markdown = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the result as Markdown.")]
OnInconclusive = Annotated[
    str, typer.Option(metavar="fail|pass", help="pass: exit 0, not 3, when the verdict is inconclusive.")
]


@dataclasses.dataclass(frozen=True)
class Measuring:
    program: Annotated[
        list[str] | None,
        typer.Option(metavar="COMMAND", help="Measure this program, as it is. Linux only. Repeatable."),
    ] = None
    budget: Annotated[
        str | None, typer.Option(metavar="SECONDS", help="Wall time for measuring, in all.")
    ] = None
    size: Annotated[str | None, typer.Option(metavar="WxH", help="Default: by the kind of device.")] = None
    frames: Annotated[
        str | None, typer.Option(metavar="N", help="In a round, which is repeated: 8 to 60.")
    ] = None
    timeout: Annotated[str, typer.Option(metavar="SECONDS", help="For each answer of a worker.")] = "90"
    display: options.Display = "auto"
    transport: options.Transport = "auto"
    device: options.Device = None
    machine: options.Machine = None
    store: options.Store = DEFAULT_STORE
    config: options.Config = None
    json: options.Json = False
    quiet: options.Quiet = False

    def inputs(self, scenes: Sequence[str] | None) -> dict[str, Path | None]:
        return {**options.inputs(self.config, scenes), "--store": self.store}

    def warn_of_unused_config(self, reason: str, scenes: Sequence[str] | None) -> None:
        if all(map(names_a_scene, scenes or ())):
            options.warn_unused(reason, config=self.config)

    def given_for_drivers(self) -> dict[str, object]:
        """The options that only measuring uses, where they are not at their defaults."""
        names = ("budget", "size", "frames", "timeout", "display", "transport", "device")
        return {
            name: getattr(self, name) for name in names if getattr(self, name) != getattr(Measuring, name)
        }

    def specs(self, session: Session, scenes: Sequence[str] | None) -> list[str]:
        """The workloads that the command line names."""
        from interop.gate.results.run import PROGRAM_PREFIX
        from interop.gate.targets.names import scenes_among

        found = session.programs.specs(scenes or [], self.program or [])
        if len(self.program or ()) > 1:
            called = [spec.removeprefix(PROGRAM_PREFIX) for spec in found[len(scenes or ()) :]]
            session.note(f"In the order given, the programs are called {', '.join(called)}.")
        if found and not scenes_among(found):
            given = self.given_for_drivers()
            unused = {name: given.get(name) for name in ("size", "transport", "device")}
            options.warn_unused("a program makes its own choice", **unused)
        return found

    def session(
        self, threshold: str | None = None, label: str | None = None, criteria: Criteria = USUAL
    ) -> Session:
        from interop.gate.measuring import host
        from interop.gate.measuring.session import Session
        from interop.gate.results.store import Store
        from interop.gate.targets.program.catalog import Catalog

        kinds.to_try(self.display)
        names.to_try(self.transport)
        listener = terminal.Terminal(self.quiet)
        frames = options.number("frames", self.frames, int, 1, 100_000)
        return Session(
            Store(self.store, listener.warn),
            host.this_machine(options.name("--machine", self.machine)),
            listener.note,
            listener.warn,
            device=self.device,
            display=None if self.display == "auto" else self.display,
            transport=None if self.transport == "auto" else self.transport,
            size=None if self.size is None else options.picture_size(self.size),
            round_frames=frames,
            budget_seconds=options.number("budget", self.budget, float, 0.1, 10**6),
            threshold_percent=options.percent(threshold),
            criteria=criteria,
            limit_seconds=value_of("--timeout", self.timeout, float, 1, 86400),
            label=options.name("--label", label),
            quiet=self.quiet,
            programs=Catalog(self.config, self.display, frames),
        )


@dataclasses.dataclass(frozen=True)
class Judging:
    threshold: Threshold = None
    on_inconclusive: OnInconclusive = "fail"
    junit: Junit = None
    markdown: Markdown = None
    html: options.Html = None

    def __post_init__(self) -> None:
        if self.on_inconclusive not in ("fail", "pass"):
            raise UsageError(f"--on-inconclusive is fail or pass, not {self.on_inconclusive!r}.")
        for path in filter(None, (self.junit, self.markdown, self.html)):
            files.writable(path)

    @property
    def outputs(self) -> dict[str, Path | None]:
        return {"--junit": self.junit, "--markdown": self.markdown, "--html": self.html}

    def conclude(
        self, command: str, outcome: Outcome, session: Session, measuring: Measuring, **more: object
    ) -> int:
        """Write the reports, print the verdict, and give the exit code."""
        from interop.gate.report import junit, markdown, verdict
        from interop.gate.results.outcomes import Verdict

        remarks = [*outcome.comparison.remarks, *session.warnings]
        comparison = dataclasses.replace(outcome.comparison, remarks=remarks)
        lenient = self.on_inconclusive == "pass" and outcome.is_only_noisy
        if self.on_inconclusive == "pass" and comparison.verdict == Verdict.INCONCLUSIVE and not lenient:
            terminal.warn("--on-inconclusive pass does not apply, since something was not compared at all.")
        if self.junit:
            junit.write(
                files.writable(self.junit),
                f"interop: {comparison.after}",
                verdict.as_tests(comparison, outcome.after, lenient),
            )
        if self.markdown:
            files.write_text(files.writable(self.markdown), markdown.document(comparison))
        if self.html:
            from interop.gate.report import html

            page = html.of_comparison(command, comparison, outcome.before, outcome.after, session.store)
            files.write_text(files.writable(self.html), page)
        if measuring.json:
            stored = [str(path) for path in session.stored]
            terminal.print_json(
                {**dataclasses.asdict(comparison), "runs": stored, "interrupted": session.interrupted, **more}
            )
        elif measuring.quiet:
            terminal.show(verdict.verdict_line(comparison))
        else:
            lines = list(verdict.comparison_lines(comparison))
            if outcome.after.scenes and not outcome.before:
                lines += ["", *verdict.run_lines(outcome.after)]
            terminal.show("\n".join(lines))
        if session.interrupted:
            return terminal.INTERRUPTED
        return 0 if lenient else comparison.verdict.exit_code
