"""A driver's variables in a form that may be published. A profile can set any variable, and so a secret."""

from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from interop.gate.results import migrations, privacy
from interop.gate.results.run import Environment, Run
from interop.system import files
from interop.system.drivers import settings

VERSION = 2  # of `Environment.variables`


def published(variables: Mapping[str, str]) -> dict[str, str]:
    """Return the variables with a digest in place of each value, unless it is of a known driver setting."""
    return {
        name: privacy.scrubbed(value) if settings.is_known(name) or is_hidden(value) else _hidden(name, value)
        for name, value in variables.items()
    }


def published_run(run: Run) -> Run:
    """Return a stored run as it may be sent on. Release 1.1.0 stored commands readably."""
    return with_published_variables(migrations.without_outlines(run))


def with_published_variables(run: Run) -> Run:
    """Return a stored run with its variables as they may be published. Release 1.1.0 stored short ones readably."""

    def hidden_in(environment: Environment) -> Environment:
        return replace(environment, variables=published(environment.variables))

    scenes = [
        replace(scene, environment=hidden_in(scene.environment)) if scene.environment else scene
        for scene in run.scenes
    ]
    return replace(run, environment=hidden_in(run.environment), scenes=scenes)


def is_hidden(value: str) -> bool:
    return value == settings.HIDDEN or value.startswith("(set, ")


def _hidden(name: str, value: str) -> str:
    home = files.expanded("~")
    as_for_any_user = value.replace(f"{home}/", "~/") if home.name else value
    return f"(set, {privacy.digest(as_for_any_user, name)})"


def comparable(before: Environment, after: Environment) -> tuple[dict[str, str], dict[str, str]]:
    """Return both sides' variables as they may be published, without any that one side may not have recorded."""
    first, second = published(before.variables), published(after.variables)
    for environment, own, other in ((before, first, second), (after, second, first)):
        if environment.variables_version < VERSION:
            for name, value in list(other.items()):
                if own.get(name) == settings.HIDDEN or (name not in own and _was_left_out(name, value)):
                    own.pop(name, None)
                    del other[name]
    return first, second


def _was_left_out(name: str, value: str) -> bool:
    """Return whether release 1.1.0 might not have recorded this variable, or not have set it for an added driver."""
    is_our_manifest = name.startswith("VK_") and Path(value).match("vulkan-*.json")
    if is_hidden(value):
        return settings.may_affect_drivers(name)  # any other is a profile's, and those were all recorded
    return is_our_manifest or not settings.was_recorded_by_release_1_1(name)
