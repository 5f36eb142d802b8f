"""`interop run`: its flags, its help and its printed result."""

import dataclasses
import inspect
import typing
from pathlib import Path
from typing import Annotated, Any

import typer
import typer.core

from interop.cli import options, terminal
from interop.demo.scenes import parameters, specs
from interop.demo.scenes.description import Description, Facts
from interop.demo.scenes.specs import BUILT_IN
from interop.sharing.checks import Status
from interop.system import files
from interop.video.settings import DEFAULT_CRF

_HEADINGS = {
    "Arguments": ("scene",),
    "Output": ("record", "screenshot", "log", "verify", "trace", "json", "quiet", "help"),
    "Length and picture": ("frames", "duration", "size", "fps", "seed"),
    "Directing": ("camera", "view", "pace", "caption"),
    "Window and browser": ("display", "uncapped", "overlay", "serve", "port", "host"),
    "Drivers": ("device", "transport", "driver", "config"),
    "Video": ("crf", "encoder", "encoder_preset"),
}
_FLAG_WIDTH = 25  # in characters. It is the same under every heading, so that the texts line up
_COMMON_PARAMETERS = ("seed",)  # which `run` takes for any scene
_METAVARS: dict[object, str] = {int: "N", float: "X", str: "TEXT", Path: "FILE", bool: "true|false"}


def _option(metavar: str, help: str) -> object:
    return typer.Option(metavar=metavar, help=help)


def run(
    scene: Annotated[
        str,
        typer.Argument(
            metavar="SCENE", help=f"{', '.join(BUILT_IN)} or FILE.py; add :key=value,… to set parameters."
        ),
    ],
    record: Annotated[
        Path | None, _option("FILE", "Write a video: .mp4 (H.264), .webm, .gif or NAME_{frame}.png.")
    ] = None,
    screenshot: Annotated[Path | None, _option("FILE.png", "Write the last frame.")] = None,
    log: Annotated[Path | None, _option("FILE.csv", "Write a row for each frame.")] = None,
    frames: Annotated[str | None, _option("N", "Stop after this many frames.")] = None,
    duration: Annotated[str | None, _option("SECONDS", "Stop after this much video.")] = None,
    size: Annotated[str | None, _option("WxH", "In pixels. The default suits the device.")] = None,
    fps: Annotated[
        str | None,
        _option("N", "Frames a second: 30, or 60 on a GPU. The speed of the action stays the same."),
    ] = None,
    camera: Annotated[
        str | None, _option("MOVE", "still, orbit, follow, fly-by, or a .toml file of keyframes.")
    ] = None,
    view: Annotated[
        str | None,
        _option("KEY=VALUE,…", "Where the camera starts: azimuth, elevation, zoom or distance, and target."),
    ] = None,
    pace: Annotated[str | None, _option("X", "Slow or fast motion: 0.25 is four times as slow.")] = None,
    caption: Annotated[
        str | None, _option("TEXT", "On the picture. {time} and {frame} are filled in.")
    ] = None,
    serve: Annotated[bool, typer.Option("--serve", help="Show the live demo in a browser.")] = False,
    port: Annotated[str | None, _option("N", "For --serve. Default: any that is free.")] = None,
    host: Annotated[str | None, _option("ADDRESS", "For --serve. Default: 127.0.0.1.")] = None,
    seed: Annotated[str | None, _option("N", "Start from other random numbers.")] = None,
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
    """Show a scene in a window or a browser, or record it."""
    options.enter_profile(driver, config)
    from interop.demo.app import run as demo_run
    from interop.demo.app.options import MAX_PACE, MIN_PACE, DemoOptions, RunOptions
    from interop.demo.app.outputs import Console
    from interop.demo.scenes import catalog
    from interop.gate.report import trace as trace_report

    given = {name: str(value) for name, value in scene_flags.items() if value is not None}
    demo = DemoOptions.parse(camera, view, options.number("pace", pace, float, MIN_PACE, MAX_PACE), caption)
    with terminal.reserved_for_json(json):
        choice = catalog.choose(scene, given, options.number("seed", seed, int, 0, 2**64))
    run_options = RunOptions(
        choice,
        demo,
        record=record,
        screenshot=screenshot,
        frames=options.number("frames", frames, int, 1, 10**12),
        duration_seconds=options.number("duration", duration, float, 0.001, 10**9),
        size=None if size is None else options.picture_size(size),
        fps=options.number("fps", fps, float, 1, 1000),
        log=log,
        serve=serve,
        host=options.name("--host", host),
        port=options.number("port", port, int, 0, 65535),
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
    warnings: list[str] = []

    def warn(text: str) -> None:
        terminal.warn(text)
        warnings.append(text)

    screen = terminal.Terminal(quiet)
    with terminal.reserved_for_json(json):
        result = demo_run.run(run_options, Console(screen.note, terminal.say, warn, screen.progress))
    if trace:
        trace_report.write(files.writable(trace), {choice.name: result.spans})
    statuses = {True: Status.PASS.value, False: Status.WRONG_RESULT.value}
    checks = [
        {"name": check.name, "status": statuses[bool(check.passed)], "detail": check.detail}
        for check in result.checks
    ]
    if json:
        terminal.print_json(
            result.facts | {"warnings": warnings, "interrupted": result.interrupted, "checks": checks}
        )
    else:
        lines = _summary(result.facts, choice.description)
        lines += ["{status}: {name}: {detail}".format(**check) for check in checks]
        terminal.show("\n".join(lines))
    if result.interrupted:
        return terminal.INTERRUPTED
    return 0 if all(check.passed for check in result.checks) else 1


def _summary(facts: Facts, description: Description | None) -> list[str]:
    length = "1 frame" if facts["frames"] == 1 else f"{facts['frames']:,} frames"
    width, height = facts["size"]
    lines = [f"{facts['scene']}: {length} of {width}x{height} at {facts['fps']:,.1f} FPS"]
    if transports := facts["transports_in_use"]:
        lines[0] += f", transport {' and '.join(transports)}"
    if description and description.summary:
        lines += description.summary(facts)
    return lines + [
        f"Wrote {facts[name]}" for name in ("record", "screenshot", "log", "save") if facts.get(name)
    ]


def _scene_flags() -> list[inspect.Parameter]:
    """Return a flag for each parameter of a built-in scene. Values stay text, for the one parser of parameters."""
    kinds: dict[str, object] = {}
    for description in BUILT_IN.values():
        kinds |= parameters.types_of(description.parameters)
    return [_scene_flag(name, kind) for name, kind in kinds.items() if name not in _COMMON_PARAMETERS]


def _scene_flag(name: str, kind: object) -> inspect.Parameter:
    spelling = f"--{name.replace('_', '-')}"
    annotation: object
    if kind is bool:
        annotation = Annotated[bool | None, typer.Option(f"{spelling}/--no-{spelling[2:]}")]
    else:
        annotation = Annotated[str | None, typer.Option(spelling, metavar=_metavar(kind))]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _scene_helps(description: Description) -> dict[str, str]:
    """Return the help by parameter. Two scenes may share a flag, and each has its own words for it."""
    helps = {}
    for field in dataclasses.fields(description.parameters):
        if field.name not in _COMMON_PARAMETERS:
            default = "" if field.default in (None, False) else f" Default: {field.default}."
            helps[field.name] = field.metadata["help"] + default
    return helps


def _script_rows(script: Path) -> list[tuple[str, str]]:
    """Return a row of help for each parameter of the scene in a user's file."""
    from interop.demo.scenes import scripts

    declared, rows = scripts.load(script).Parameters, []
    with scripts.blamed(script):
        kinds = parameters.types_of(declared)
    for field in dataclasses.fields(declared):
        if not field.init:
            continue
        kind, least, most = kinds[field.name], field.metadata.get("minimum"), field.metadata.get("maximum")
        is_required = field.default is field.default_factory is dataclasses.MISSING
        default = None if is_required else parameters.parse(script.name, declared, field.name, None)
        sentences = [
            field.metadata.get("help"),
            is_required and "Required.",
            default is not None and f"Default: {default}.",
            least is not None and f"At least {least:,}.",
            most is not None and f"At most {most:,}.",
            field.metadata.get("live") and "Live.",
        ]
        rows.append(
            (f"{field.name}={_metavar(kind)}", " ".join(sentence for sentence in sentences if sentence))
        )
    return rows or [("", "It has no parameters.")]


def _metavar(kind: object) -> str:
    if typing.get_origin(kind) is typing.Literal:
        return "|".join(map(str, typing.get_args(kind)))
    return _METAVARS.get(kind, "VALUE")


class Command(typer.core.TyperCommand):
    """Lists the options under headings. Typer does that only through Rich, which is slow to import."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:  # Typer does not export the types
        ctx.meta["words"] = list(args)  # --help is handled before the scene is parsed
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        records = {flag.name: flag.get_help_record(ctx) or ("", "") for flag in self.get_params(ctx)}
        sections = {heading: [records[name] for name in names] for heading, names in _HEADINGS.items()}
        spec = self.make_parser(ctx).parse_args(list(ctx.meta.get("words", ())))[0].get("scene")
        if script := isinstance(spec, str) and specs.script_of(spec):
            sections[f"The scene's parameters, as in {script.name}:key=value,…"] = _script_rows(script)
        else:
            for scene, description in BUILT_IN.items():
                helps = _scene_helps(description)
                sections[f"The scene {scene}"] = [(records[name][0], text) for name, text in helps.items()]
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl([(flag.ljust(_FLAG_WIDTH), text) for flag, text in rows], _FLAG_WIDTH)


def with_scene_flags() -> Any:
    """Return `run`, with the signature that Typer should see."""

    def command(**values: Any) -> int:
        return run(**values)

    fixed = [flag for flag in inspect.signature(run).parameters.values() if flag.kind is not flag.VAR_KEYWORD]
    return options.with_signature(command, run, [*fixed, *_scene_flags()])
