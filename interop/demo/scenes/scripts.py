"""Scenes in users' own .py files."""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import sys
import traceback
import types
from collections.abc import Iterator
from pathlib import Path

from interop.demo.scenes.contract import Scene
from interop.errors import BuildError, InteropError, UsageError

_MODULE_NAME = "__interop_scene__"


def load(script: Path) -> type[Scene]:
    """Return the one scene that a file defines. As with `python FILE`, its folder's modules can be imported."""
    if not script.is_file():
        raise UsageError(f"There is no file {script}.")
    path = script.resolve()
    module = sys.modules[_MODULE_NAME] = types.ModuleType(_MODULE_NAME)
    module.__file__ = str(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # last, so that a neighbour called random.py hides nothing
    with blamed(script):
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))

    defined = {
        kind
        for kind in vars(module).values()
        if inspect.isclass(kind) and issubclass(kind, Scene) and kind.__module__ == _MODULE_NAME
    }
    leaves = [kind for kind in defined if not any(kind in other.__mro__[1:] for other in defined)]
    if len(leaves) != 1:
        names = ", ".join(sorted(kind.__name__ for kind in leaves)) or "none"
        raise UsageError(f"{script} must define one subclass of interop.Scene. It defines {names}.")
    return check_class(leaves[0], f" in {script}")


def check_class(scene: type[Scene], where: str = "") -> type[Scene]:
    if missing := sorted(scene.__abstractmethods__):
        raise UsageError(f"{scene.__name__}{where} lacks the method {' and '.join(missing)}.")
    if not dataclasses.is_dataclass(scene.Parameters):
        raise UsageError(f"{scene.__name__}.Parameters{where} must be a dataclass, or have annotations.")
    if len(inspect.signature(scene).parameters) != 2:
        raise UsageError(f"{scene.__name__}{where} must be built as __init__(self, bridge, parameters).")
    return scene


@contextlib.contextmanager
def blamed(script: Path | None) -> Iterator[None]:
    """Report an exception that came through the user's file by its line there, not by a long traceback."""
    try:
        yield
    except BuildError:
        raise
    except Exception as error:
        if script is None:
            raise
        path = str(script.resolve())
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == path]
        what = f"{type(error).__name__}: {error}"
        if isinstance(error, SyntaxError) and error.filename == path:
            lines, what = [error.lineno], f"SyntaxError: {error.msg}"
        if not lines:
            if isinstance(error, TypeError | AttributeError | KeyError | NameError):
                raise UsageError(f"{script} does not keep to interop.Scene's contract: {what}") from error
            raise
        if isinstance(error, InteropError):
            error.args = (f"{script}:{lines[-1]}: {error}",)
            raise
        raise UsageError(f"{script}:{lines[-1]}: {what}") from error
