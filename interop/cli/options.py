"""Options that several commands share."""

import dataclasses
import functools
import inspect
import os
import re
import subprocess
import sys
import typing
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from interop.cli import terminal
from interop.demo.scenes import specs
from interop.demo.scenes.parameters import value_of
from interop.errors import UsageError
from interop.gate.drivers import profiles
from interop.video.settings import LARGEST_SIDE

Number = TypeVar("Number", int, float)

Json = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
Quiet = Annotated[
    bool, typer.Option("--quiet", "-q", help="No progress or notes; only warnings and the result.")
]
Display = Annotated[
    str, typer.Option(metavar="KIND", help="auto, window, hidden, virtual (a private Xvfb) or egl.")
]
Transport = Annotated[
    str, typer.Option(metavar="NAME", help="auto, gl-sharing, external-memory, mapped or copy.")
]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="An OpenCL device: its index, or part of its name.")
]
Driver = Annotated[
    str | None, typer.Option(metavar="PROFILE", help="A driver profile: see `interop drivers list`.")
]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The driver profiles. Default: interop.toml.")
]
Store = Annotated[Path, typer.Option(metavar="FOLDER", help="Where runs are kept.")]
Machine = Annotated[
    str | None, typer.Option(metavar="NAME", help="A name for the machine, in place of its hardware.")
]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a report that needs no network.")]
Trace = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write host, OpenCL and GL spans for Perfetto.")
]


def with_groups(command: Callable[..., int]) -> Callable[..., int]:
    """Let a command take a dataclass of flags as one parameter. Typer sees each field as an option."""
    # Older releases of Typer ignore the annotations of a made-up signature if they are strings.
    own = inspect.signature(command, eval_str=True).parameters.values()
    groups: dict[str, Any] = {
        parameter.name: parameter.annotation
        for parameter in own
        if dataclasses.is_dataclass(parameter.annotation)
    }
    flat = [parameter for parameter in own if parameter.name not in groups]
    for group in groups.values():
        hints = typing.get_type_hints(group, include_extras=True)
        for field in inspect.signature(group).parameters.values():
            flat.append(field.replace(kind=field.KEYWORD_ONLY, annotation=hints[field.name]))

    def gathered(**values: Any) -> int:
        for name, group in groups.items():
            values[name] = group(
                **{field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            )
        return command(**values)

    return with_signature(gathered, command, flat)


def with_signature(wrapper: Any, command: Callable[..., int], parameters: list[inspect.Parameter]) -> Any:
    """Return the wrapper with the command's name and help, and with these parameters for Typer to read."""
    functools.update_wrapper(wrapper, command, ("__name__", "__doc__"))
    wrapper.__signature__ = inspect.Signature(parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def enter_profile(name: str | None, path: Path | None, *, checked: bool = True) -> None:
    """Start this command again with the profile's variables, since the drivers' loaders read them only once."""
    profile = profiles.named(name, path)
    if name is not None and os.environ.get("INTEROP_PROFILE") != name:
        from interop.gate.installing import Installer
        from interop.gate.results.run import Setup
        from interop.gate.targets.scene.process import variables_of
        from interop.system import workers

        variables = variables_of(Installer(Setup(), terminal.say, quiet=False).ready(profile), checked)
        command, env = workers.interpreter({**variables, "INTEROP_PROFILE": name}, profile.python)
        command += ["-m", "interop"]
        try:
            if sys.platform == "win32":  # whose exec starts a child, and exits with 0 at once
                sys.exit(subprocess.call([*command, *sys.argv[1:]], env=env))
            os.execve(command[0], [*command, *sys.argv[1:]], env)
        except OSError as error:
            raise UsageError(
                f"In the driver profile {name!r}, {command[0]} did not start: {error.strerror}."
            ) from None


def inputs(config_path: Path | None, scenes: Sequence[str] | None) -> dict[str, Path | None]:
    """Return the user's files that a command reads, by the names that a message gives them."""
    found: dict[str, Path | None] = {"the file of driver profiles": config_path or profiles.DEFAULT}
    found |= {f"the trace {text}": Path(text) for text in scenes or () if text.lower().endswith(".trace")}
    for spec in map(specs.parse, filter(specs.names_a_scene, scenes or ())):
        found[f"the scene {spec.script}"] = spec.script
        found |= {f"the {key} of {spec.name}, {value}": Path(value) for key, value in spec.settings if value}
    return found


def warn_unused(reason: str, **values: object) -> None:
    """Say which of these options were given, and why they change nothing."""
    flags = [f"--{name.replace('_', '-')}" for name, value in values.items() if value is not None]
    if flags:
        terminal.warn(f"{' and '.join(flags)} {'has' if len(flags) == 1 else 'have'} no effect: {reason}.")


def number(flag: str, text: str | None, kind: type[Number], minimum: float, maximum: float) -> Number | None:
    return None if text is None else value_of(f"--{flag}", text, kind, minimum, maximum)


def percent(text: str | None) -> float | None:
    return number("threshold", text and text.rstrip("% "), float, 0.01, 99)


def name(flag: str, text: str | None) -> str | None:
    """Return a label or another name as it can be stored: stripped, and valid Unicode."""
    if text is not None and not text.strip():
        raise UsageError(f"{flag} is empty. Give some text, or leave it out.")
    return text and text.strip().encode(errors="backslashreplace").decode()


def picture_size(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)):
        raise UsageError(f"--size must look like 1280x720, not {text!r}.")
    width, height = int(sides[1]), int(sides[2])
    if not (1 <= width <= LARGEST_SIDE and 1 <= height <= LARGEST_SIDE):
        raise UsageError(f"--size must be 1 to {LARGEST_SIDE} pixels a side, not {text}.")
    return width, height
