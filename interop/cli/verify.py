"""`interop verify`"""

import collections
import dataclasses
import re
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from interop.cli import options, terminal
from interop.cli.measuring import Label, MeasuringFlags
from interop.demo.scenes.parameters import value_of
from interop.errors import MachineError, UsageError
from interop.gate.results.outcomes import Result
from interop.sharing.checks import Status
from interop.system import files
from interop.system.drivers import caches

if TYPE_CHECKING:
    from interop.gate.verify import runner

_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


def verify(
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="TEXT", help="Checks whose names hold this, or match it with *. Repeatable."),
    ] = None,
    scene: Annotated[
        list[str] | None,
        typer.Option("--scene", metavar="SCENE", help="In place of the built-in ones. Repeatable."),
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the results as JUnit XML.")
    ] = None,
    archive: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.zip", help="For each failed check, its kernel and a script that shows the fault."
        ),
    ] = None,
    max_memory: Annotated[
        str,
        typer.Option(metavar="SIZE", help="The most to allocate, such as 512M or 8G; a bare number is MiB."),
    ] = "2G",
    timeout: Annotated[str, typer.Option(metavar="SECONDS", help="For each check.")] = "90",
    extras: Annotated[
        bool, typer.Option("--all", help="Also the checks that some current drivers fail.")
    ] = False,
    list_only: Annotated[bool, typer.Option("--list", help="Name the checks and run none.")] = False,
    display: options.Display = "auto",
    transport: Annotated[str, typer.Option(metavar="NAME", help="Check this transport alone.")] = "auto",
    device: options.Device = None,
    store: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Keep the results there, for history.")
    ] = None,
    label: Label = None,
    machine: options.Machine = None,
    driver: options.Driver = None,
    config: options.Config = None,
    json: options.Json = False,
    quiet: Annotated[bool, typer.Option("--quiet", "-q", help="Only failures and the totals.")] = False,
) -> int:
    """Check that a driver computes, shares and draws correctly."""
    files.require_separate(
        {"--junit": junit, "--archive": archive}, {**options.inputs(config, scene), "--store": store}
    )
    options.enter_profile(driver, config)
    from interop.gate.verify import runner

    if driver is None:
        options.warn_unused("no profile is named with --driver", config=config)
    if list_only:
        options.warn_unused("--list runs nothing", junit=junit, archive=archive, store=store)
    if store is None:
        options.warn_unused("nothing is stored without --store", label=label, machine=machine)
    junit_path = files.writable(junit) if junit else None
    archive_path = files.writable(archive, ".zip") if archive else None
    asked = runner.Options(
        only=[part.strip() for patterns in only or () for part in patterns.split(",") if part.strip()],
        scenes=scene or [],
        device=device,
        display=display,
        transport=transport,
        max_memory_bytes=_bytes_in(max_memory),
        limit_seconds=value_of("--timeout", timeout, float, 1, 86400),
        extras=extras,
        variables=None if caches.are_set() else caches.variables(caches.inherited(), {}),
    )
    for spec in asked.scenes:
        from interop.demo.scenes.catalog import choose

        with terminal.reserved_for_json(json):  # a user's scene may print as it is imported
            choose(spec)
    if list_only:
        names = list(runner.selected_checks(asked))
        if json:
            terminal.print_json({"names": names})
        else:
            terminal.show("\n".join(names))
        return 0

    def print_result(result: Result) -> None:
        if result.failed or not quiet:
            (terminal.say if json else terminal.show)(_line(result))

    report = runner.run(asked, terminal.Terminal(quiet).note, print_result)
    if store and report.results:
        from interop.gate.pipeline import store_checks

        flags = MeasuringFlags(display=display, device=device, machine=machine, store=store, quiet=True)
        store_checks(flags.gate_options(label), report.results)
    if junit_path:
        _write_junit(junit_path, report)
    written = {"archive": _write_archive(archive_path, asked, report)} if archive_path else {}
    if json:
        checks = [dataclasses.asdict(result) for result in report.results]
        terminal.print_json({**report.facts, **written, "interrupted": report.interrupted, "checks": checks})
    else:
        counts = collections.Counter(result.status for result in report.results)
        totals = ", ".join(f"{count} {status}" for status, count in counts.most_common())
        terminal.show(f"\n{totals or 'Nothing ran'}")
    if report.interrupted:
        return terminal.INTERRUPTED
    if any(result.failed for result in report.results):
        return 1
    if report.unchecked:
        raise MachineError(report.unchecked)
    return 0


def _write_junit(path: Path, report: "runner.Report") -> None:
    from interop.gate.report import junit

    results = list(report.results)
    if reason := "It was interrupted." if report.interrupted else report.unchecked:
        results.append(Result("verify/finished", Status.ERROR, reason))
    junit.write(path, f"interop verify: {report.facts['cl_device']}", results)


def _write_archive(path: Path, asked: "runner.Options", report: "runner.Report") -> str | None:
    """Write the archive if a check failed, and return its path."""
    from interop.gate.verify import archive

    if any(result.failed for result in report.results):
        archive.write(path, asked, report)
        terminal.say(f"For the driver's maker: {path}")
        return str(path)
    if path.exists():
        terminal.warn(f"No check failed, so nothing was archived. {path} is from before.")
    return None


def _line(result: Result) -> str:
    head = f"{result.status:<16} {result.name}"
    if result.failed:
        return f"{head}\n{textwrap.indent(result.detail, ' ' * 19)}"
    return f"{head}: {result.detail[:150]}" if result.status is Status.SKIP else head


def _bytes_in(text: str) -> int:
    size = re.fullmatch(r"(\d{1,12}(?:\.\d+)?) *(?:([kmgt])i?b?)?", text.strip().lower())
    size_bytes = int(float(size[1]) * _UNITS[size[2] or "m"]) if size else 0
    if size_bytes < _UNITS["m"]:
        raise UsageError(f"--max-memory must be a size of 1M or more, such as 512M or 8G, not {text!r}.")
    return size_bytes
