"""The flags of the commands that measure."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from interop.cli import options, terminal
from interop.demo.scenes.parameters import value_of
from interop.demo.scenes.specs import OTHER_BENCHMARKS, names_a_scene
from interop.errors import UsageError
from interop.gate.drivers import profiles
from interop.sharing import choices
from interop.system import files

if TYPE_CHECKING:
    from interop.gate.options import Options
    from interop.gate.targets.catalog import Catalog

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


@dataclasses.dataclass(frozen=True)
class MeasuringFlags:
    program: Annotated[
        list[str] | None,
        typer.Option(metavar="COMMAND", help="Measure this program, as it is. Linux only. Repeatable."),
    ] = None
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="REGEX", help="Judge the number that the program prints, as in 'Score: (\\d+)'."
        ),
    ] = None
    better: Annotated[
        str | None,
        typer.Option(metavar="higher|lower", help="Which way --metric is better. Default: higher."),
    ] = None
    budget: Annotated[
        str | None, typer.Option(metavar="SECONDS", help="Wall time for measuring, in all.")
    ] = None
    size: Annotated[str | None, typer.Option(metavar="WxH", help="Default: by the kind of device.")] = None
    frames: Annotated[
        str | None, typer.Option(metavar="N", help="In a round, which is repeated: 8 to 60.")
    ] = None
    watch: Annotated[
        str | None,
        typer.Option(
            metavar="SECONDS", help="How long to watch a program for phases and late hitches (default 15)."
        ),
    ] = None
    timeout: Annotated[str, typer.Option(metavar="SECONDS", help="For each answer of a worker.")] = "90"
    display: options.Display = "auto"
    transport: options.Transport = "auto"
    device: options.Device = None
    machine: options.Machine = None
    store: options.Store = profiles.DEFAULT_STORE
    config: options.Config = None
    json: options.Json = False
    quiet: options.Quiet = False

    def protect_inputs(
        self, outputs: Mapping[str, Path | None], scenes: Sequence[str] | None, more: Mapping[str, Path] = {}
    ) -> None:
        """Refuse an output that would overwrite an input or another output."""
        files.require_separate(
            outputs, {**more, **options.inputs(self.config, scenes), "--store": self.store}
        )

    def profile(self, name: str | None, scenes: Sequence[str] | None) -> profiles.Profile:
        """Return the profile of --driver, for a command that uses no other."""
        if name is None and all(map(names_a_scene, scenes or ())):
            options.warn_unused("no driver profile is named", config=self.config)
        return profiles.named(name, self.config)

    def warn_if_given(self, reason: str, *flags: str) -> None:
        given = {
            flag: value for flag in flags if (value := getattr(self, flag)) != getattr(MeasuringFlags, flag)
        }
        options.warn_unused(reason, **given)

    def catalog(self, scenes: Sequence[str] | None) -> Catalog:
        from interop.gate.targets.catalog import Catalog, name_of
        from interop.gate.targets.program import metric
        from interop.gate.targets.program.definition import Better

        if self.metric is not None:
            metric.require_valid(self.metric, "--metric")
        if self.better not in (None, *Better):
            raise UsageError(f"--better is higher or lower, not {self.better!r}.")
        scenes, commands = scenes or [], self.program or []
        catalog = Catalog(
            config=self.config,
            display=self.display,
            size=None if self.size is None else options.picture_size(self.size),
            round_frames=options.number("frames", self.frames, int, 1, 100_000),
            watch_seconds=options.number("watch", self.watch, float, 0, 86_400),
            metric=self.metric,
            better=Better(self.better) if self.better else None,
        ).with_arguments(scenes, commands)
        if len(commands) > 1 and not self.quiet:
            called = ", ".join(map(name_of, catalog.specs[len(scenes) :]))
            terminal.say(f"In the order given, the programs are called {called}.")
        if catalog.chooses_its_own_device:
            self.warn_if_given("a program makes its own choice", "size", "transport", "device")
        return catalog

    def gate_options(self, label: str | None = None) -> Options:
        from interop.gate.measuring import host
        from interop.gate.options import Log, Options
        from interop.gate.results.store import Store

        choices.displays_to_try(self.display)  # these two refuse an unknown name
        choices.transports_to_try(self.transport)
        return Options(
            Store(self.store, terminal.warn),
            host.this_machine(options.name("--machine", self.machine)),
            Log(terminal.Terminal(self.quiet).note, terminal.warn, self.quiet),
            device=self.device,
            display=None if self.display == "auto" else self.display,
            transport=None if self.transport == "auto" else self.transport,
            budget_seconds=options.number("budget", self.budget, float, 0.1, 10**6),
            timeout_seconds=value_of("--timeout", self.timeout, float, 1, 86400),
            label=options.name("--label", label),
        )
