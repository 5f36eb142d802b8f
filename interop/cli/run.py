"""`interop run`"""

import dataclasses
import inspect
import typing
from pathlib import Path
from typing import Annotated, Any

import typer

from interop.cli import options, terminal
from interop.scenes import parameters
from interop.scenes.builtin import BUILT_IN
from interop.scenes.description import Description, Facts
from interop.system import files
from interop.video.settings import DEFAULT_CRF


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def run(
    scene: Annotated[
        str,
        typer.Argument(
            metavar="SCENE", help=f"{', '.join(BUILT_IN)} or FILE.py; add :key=value,… to set parameters."
        ),
    ],
    record: Annotated[Path | None, _option("FILE.mp4", "Write an H.264 video.")] = None,
    screenshot: Annotated[Path | None, _option("FILE.png", "Write the last frame.")] = None,
    frames: Annotated[str | None, _option("N", "Stop after this many frames.")] = None,
    duration: Annotated[str | None, _option("SECONDS", "Stop after this much video.")] = None,
    size: Annotated[str | None, _option("WxH", "In pixels. The default suits the device.")] = None,
    fps: Annotated[str | None, _option("N", "Smoothness, not speed of motion: 30, or 60 on a GPU.")] = None,
    camera: Annotated[str | None, _option("MOVE", "still, orbit, follow or fly-by.")] = None,
    seed: Annotated[str | None, _option("N", "Another random start.")] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Check the results against float64 NumPy.")
    ] = False,
    uncapped: Annotated[bool, typer.Option("--uncapped", help="Run a window as fast as it goes.")] = False,
    overlay: Annotated[
        bool, typer.Option("--overlay", help="Show the overlay, in videos and stills too.")
    ] = False,
    display: options.Display = "auto",
    transport: options.Transport = "auto",
    device: options.Device = None,
    driver: options.Driver = None,
    config: options.Config = None,
    trace: options.Trace = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
    crf: Annotated[
        int | None, _option("N", f"Quality: 0 is lossless, 51 the smallest. Default: {DEFAULT_CRF}.")
    ] = None,
    encoder: Annotated[
        str | None, _option("NAME", "libx264 by default, or a hardware one such as h264_nvenc.")
    ] = None,
    encoder_preset: Annotated[
        str | None, _option("NAME", "For libx264: faster, or on few cores superfast.")
    ] = None,
    **scene_flags: str | bool | None,
) -> int:
    """Show a scene in a window, or record it."""
    options.enter_profile(driver, config)
    from interop.app import run as running
    from interop.app.job import Job
    from interop.report import trace as trace_report
    from interop.scenes import catalog

    given = {name: str(value) for name, value in scene_flags.items() if value not in (None, False)}
    with terminal.reserved_for_json(json):
        choice = catalog.choose(scene, given, options.number("seed", seed, int, 0, 2**64))
    job = Job(
        choice,
        record=record,
        screenshot=screenshot,
        frames=options.number("frames", frames, int, 1, 10**12),
        duration_seconds=options.number("duration", duration, float, 0.001, 10**9),
        size=None if size is None else options.picture_size(size),
        fps=options.number("fps", fps, float, 1, 1000),
        camera=camera,
        verify=verify,
        display=display,
        transport=transport,
        device=device,
        uncapped=uncapped,
        overlay=overlay,
        trace=trace,
        driver=driver,
        config=config,
        crf=crf,
        encoder=encoder,
        encoder_preset=encoder_preset,
    )
    with terminal.reserved_for_json(json):
        outcome = running.run(job, terminal.Terminal(quiet))
    if trace:
        trace_report.write(files.writable(trace), {choice.name: outcome.spans})
    checks = [
        {"name": check.name, "status": "pass" if check.passed else "wrong-result", "detail": check.detail}
        for check in outcome.checks
    ]
    if json:
        terminal.print_json({**outcome.facts, "interrupted": outcome.interrupted, "checks": checks})
    else:
        lines = _summary(outcome.facts, choice.description)
        lines += ["{status}: {name}: {detail}".format(**each) for each in checks]
        terminal.show("\n".join(lines))
    return 130 if outcome.interrupted else int(not all(check.passed for check in outcome.checks))


def _summary(facts: Facts, description: Description | None) -> list[str]:
    lines = ["{scene}: {frames:,} frames of {size[0]}x{size[1]} at {fps:,.1f} FPS".format(**facts)]
    if transports := facts["transports_in_use"]:
        lines[0] += f", transport {' and '.join(transports)}"
    if description and description.summary:
        lines += description.summary(facts)
    return lines + [f"Wrote {facts[name]}" for name in ("record", "screenshot", "save") if facts.get(name)]


def _scene_flags() -> list[inspect.Parameter]:
    """A flag for each parameter of a built-in scene. Values stay text: one parser serves every spelling."""
    kinds: dict[str, Any] = {}
    helps: dict[str, str] = {}
    for scene, description in BUILT_IN.items():
        declared = description.parameters
        kinds |= parameters.kinds(declared)
        for field in dataclasses.fields(declared):
            default = "" if field.default in (None, False) else f" Default: {field.default}."
            earlier, text = helps.get(field.name, ""), f"{scene}: {field.metadata['help']}{default}"
            is_same = earlier.partition(": ")[2] == text.partition(": ")[2]
            helps[field.name] = (
                f"{earlier.partition(': ')[0]}, {text}" if is_same else f"{earlier} {text}".strip()
            )

    def flag(name: str, kind: Any) -> inspect.Parameter:
        spelt = f"--{name.replace('_', '-')}"
        annotation: Any = Annotated[bool, typer.Option(spelt, help=helps[name])]
        if kind is not bool:
            metavar = "|".join(typing.get_args(kind)) or {int: "N", float: "X", str: "TEXT"}.get(kind, "FILE")
            annotation = Annotated[str | None, typer.Option(spelt, metavar=metavar, help=helps[name])]
        default = False if kind is bool else None
        return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)

    return [flag(name, kind) for name, kind in kinds.items() if name != "seed"]


def with_scene_flags() -> Any:
    """`run`, with the signature that Typer should see."""

    def command(**values: Any) -> int:
        return run(**values)

    fixed = list(inspect.signature(run).parameters.values())[:-1]
    return options.with_signature(command, run, [*fixed, *_scene_flags()])
