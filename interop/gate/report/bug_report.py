"""The draft of a bug report for a driver's maintainers, in Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from interop.gate.analysis.causes import Cause
from interop.gate.analysis.comparison import Comparison
from interop.gate.analysis.scene import SceneVerdict
from interop.gate.report import markdown, verdict
from interop.gate.results import variables
from interop.gate.results.outcomes import Verdict
from interop.gate.results.run import Environment, Run

_MAX_MNEMONICS = 6
_VSYNC = ("vblank_mode", "__GL_SYNC_TO_VBLANK")  # the gate sets them for every program


@dataclass(frozen=True)
class Reproducer:
    """What the archive holds to show one scene's or program's failure, and what the gate saw it do."""

    scene: str
    detail: str  # in sentences: whether it shows the fault, or why there is none
    shows_fault: bool = False  # it was run under both drivers, and did
    command: str = ""  # in the unpacked archive. Empty if there is no reproducer
    needs: str = ""
    contents: str = ""  # in sentences
    outputs: Mapping[str, str] = field(default_factory=dict)  # of the command, `before` and `after`


@dataclass(frozen=True)
class Side:
    run: Run
    environment: Environment  # of the work that failed
    install_commands: Sequence[str] = ()


def draft(comparison: Comparison, sides: Mapping[str, Side], reproducers: Sequence[Reproducer]) -> str:
    """Return the report. `sides` has `after`, and `before` unless there was no baseline."""
    judged, after = comparison.headline_scene, sides["after"]
    lines = [f"# {markdown.text(_title(judged, sides))}", "", markdown.text(comparison.reason), ""]
    lines += ["## To reproduce it", ""]
    for reproducer in reproducers:
        if len(reproducers) > 1:
            lines += [f"### {markdown.text(reproducer.scene)}", ""]
        lines += _steps(reproducer, sides)
    lines += ["README.md in the attached archive says how to repeat the whole measurement.", ""]
    if judged and judged.cause:
        lines += _compilers(judged.cause)
    lines += ["## Drivers", "", *_driver_table(sides)]
    for role, side in sides.items():
        if side.install_commands:
            lines += [
                f"{role.title()}, the driver came from these packages:",
                "",
                *_code("\n".join(side.install_commands)),
            ]
        else:
            lines += [f"{role.title()}, the driver's packages are not known.", ""]
    system = after.environment.software.get("system", "")
    lines += ["## Machine", "", markdown.text(f"{_hardware(after.run)}; {system}".strip("; ")), ""]
    return "\n".join(lines)


def _title(judged: SceneVerdict | None, sides: Mapping[str, Side]) -> str:
    before, after = (sides[role].run.label if role in sides else "" for role in ("before", "after"))
    if not (judged and before):
        return f"Failure with {after}" + (f", and not with {before}" if before else "")
    culprit = judged.cause and judged.cause.culprit
    subject = f"The {culprit.title}" if culprit else judged.scene
    if judged.verdict == Verdict.BROKEN:
        return f"{subject} goes wrong with {after}, and works with {before}"
    if culprit and culprit.before_ms:
        return f"{subject} takes {culprit.after_ms / culprit.before_ms:.1f} times as long with {after} as with {before}"
    return f"{subject} regressed from {before} to {after}"


def _steps(reproducer: Reproducer, sides: Mapping[str, Side]) -> Iterator[str]:
    if reproducer.command:
        yield f"Unpack the archive, and run this in it under each driver. It needs only {reproducer.needs}."
        yield from ("", *_code(reproducer.command))
    yield from (markdown.text(f"{reproducer.detail} {reproducer.contents}"), "")
    for role, output in reproducer.outputs.items():
        yield from (f"{role.title()}, with {markdown.text(sides[role].run.label)}:", "", *_code(output))


def _code(text: str) -> list[str]:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return [fence, text.strip(), fence, ""]


def _compilers(cause: Cause) -> Iterator[str]:
    if not (cause.compiler and (section := verdict.compiler_section(cause))):
        return
    commonest = [
        ", ".join([f"{name} ({count})" for name, count in compiled.commonest.items()][:_MAX_MNEMONICS])
        for compiled in (cause.compiler.before, cause.compiler.after)
    ]
    rows = [*section.rows, ["Commonest instructions", *commonest]] if any(commonest) else section.rows
    yield from (f"## {markdown.text(section.heading)}", "")
    yield from markdown.table(rows, text_columns=3)


def _driver_table(sides: Mapping[str, Side]) -> Iterator[str]:
    columns = [_described(side.environment) for side in sides.values()]
    names = dict.fromkeys(name for column in columns for name, value in column.items() if value)
    rows = [[name, *(column.get(name, "") for column in columns)] for name in names]
    return markdown.table([["", *map(str.title, sides)], *rows], text_columns=3)


def _described(found: Environment) -> dict[str, str]:
    settings = {
        name: value
        for name, value in found.variables.items()
        if not variables.is_hidden(value) and (found.gl_renderer or name not in _VSYNC)
    }
    return {
        "OpenCL platform": found.cl_version,
        "OpenCL driver": found.cl_driver,
        "OpenCL device": found.cl_device,
        "GL version": found.gl_version,
        "GL renderer": found.gl_renderer,
        **settings,
    }


def _hardware(run: Run) -> str:
    return ", ".join([run.machine.cpu, f"{run.machine.cores} cores", *run.machine.gpus])
