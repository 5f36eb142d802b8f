"""Every public name, flag and stored field is in names.txt. A line there may gain a part, and never lose one.

After adding something: python -m tests.surface.test_names > tests/surface/names.txt
"""

import dataclasses
import inspect
import types
import typing
from pathlib import Path

import msgspec
import typer

import interop
from interop import pytest_plugin
from interop.cli.main import app
from interop.demo.gravity.formats import snapshot
from interop.demo.render.poses import Keyframe
from interop.demo.scenes.specs import BUILT_IN
from interop.gate.drivers import installed
from interop.gate.results import baseline, store


def signature(function):
    whole = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in whole.parameters.values() if each.name != "self"]
    return str(whole.replace(parameters=bare, return_annotation=whole.empty))


def library():
    for name in interop.__all__:
        thing = getattr(interop, name)
        if not inspect.isclass(thing):
            yield name + signature(thing)
        elif issubclass(thing, Exception):
            yield f"{name}: {', '.join(base.__name__ for base in thing.__bases__)}; exit_code {thing.exit_code}"
        else:
            is_made_for_you = name in ("Bridge", "SharedBuffer", "SharedTexture")
            yield name if is_made_for_you else name + signature(thing)
            for member, value in inspect.getmembers(thing):
                if not member.startswith(("_", "demo_")) and member not in getattr(
                    thing, "__dataclass_fields__", ()
                ):
                    yield f"{name}.{member}{signature(value) if inspect.isroutine(value) else ''}"


def commands():
    for name, command in typer.main.get_command(app).commands.items():
        inner = {f"{name} {verb}": each for verb, each in getattr(command, "commands", {}).items()}
        for words, leaf in (inner or {name: command}).items():
            yield f"interop {words}: {' '.join(flag for each in leaf.params for flag in each.opts)}"
    for name, description in BUILT_IN.items():
        declared = description.parameters
        yield f"{name}: {' '.join(field.name for field in dataclasses.fields(declared))}"
        for field, hint in typing.get_type_hints(declared).items():
            for each in (hint, *typing.get_args(hint)):
                if typing.get_origin(each) is typing.Literal:
                    yield f"{name}:{field}: {' '.join(typing.get_args(each))}"
    flags = []
    group = types.SimpleNamespace(addoption=lambda flag, **options: flags.append(flag))
    pytest_plugin.pytest_addoption(types.SimpleNamespace(getgroup=lambda name: group))
    yield f"pytest: {' '.join(flags)}"


def stored():
    documents = [baseline._Baseline, store.Acceptance, snapshot._Header, installed.Record, Keyframe]
    _, kinds = msgspec.json.schema_components(documents)
    for name, kind in sorted(kinds.items()):
        yield f"stored {name.lstrip('_')}: {' '.join(kind.get('properties') or kind['enum'])}"


def surface():
    return [*library(), *commands(), *stored()]


def test_nothing_public_has_changed():
    assert surface() == Path(__file__).with_name("names.txt").read_text().splitlines()


if __name__ == "__main__":
    print("\n".join(surface()))
