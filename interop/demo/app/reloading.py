"""Editing a scene while it runs: its files are reloaded when they are saved, and a mistake does not end the run."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from collections.abc import Iterator
from pathlib import Path

import moderngl

from interop.demo.app.loop import FrameLoop
from interop.demo.render import canvas
from interop.demo.scenes import catalog, parameters, scripts
from interop.errors import BuildError, InteropError, UsageError
from interop.system.inline import InlineSource

_SOURCE_SUFFIXES = (".cl", ".glsl", ".h")


class Reloader:
    """If a file does not build, its last good version keeps running. If the scene raises an error, it halts."""

    def __init__(self, loop: FrameLoop) -> None:
        self._loop = loop
        self._build_errors: dict[Path | InlineSource, str] = {}  # by the file that was saved
        self.halted_by: InteropError | None = None
        self.refused: dict[str, object] = {}  # the user's values that the script does not accept at present
        self._last_good_picture: moderngl.Framebuffer | None = None

    @property
    def errors(self) -> dict[Path | InlineSource, str]:
        """The error in each file. If the script does not build, that hides an error of its earlier version."""
        script = self._loop.choice.script
        if script and self.halted_by:
            return {script: str(self.halted_by), **self._build_errors}
        return self._build_errors

    def saved_files(self) -> list[Path | InlineSource]:
        """Return the files to reload, in which a save has been noticed since the last call."""
        loop, script = self._loop, self._loop.choice.script
        in_use = [script, *(file.path for file in loop.reloadable)]
        self._build_errors = {path: text for path, text in self._build_errors.items() if path in in_use}
        saved = [file.path for file in loop.reloadable if file.watch.changed()]
        # The mend for a script's error may well be in its kernel.
        if script and (loop.script_watch.changed() or (saved and script in self.errors)):
            return [script]
        return list(dict.fromkeys(saved))

    def reload(self, path: Path | InlineSource) -> None:
        """Reload one of the saved files. If that fails, `errors` has the reason."""
        loop, script = self._loop, self._loop.choice.script
        programs = [file for file in loop.reloadable if path in (file.path, script)]
        for file in programs:
            file.watch.settle()
        try:
            if script and path == script:
                self._reload_script(script)
                self._build_errors, self.halted_by = {}, None
            else:
                for file in programs:
                    file.reload()
                self._build_errors.pop(path, None)
        except InteropError as error:
            self._build_errors[path] = str(error)

    def _reload_script(self, script: Path) -> None:
        loop, old = self._loop, self._loop.choice
        module = sys.modules[old.scene_class.__module__]
        loop.watch_script()
        try:
            with _as_mistakes(script), _refusing_exit():
                settings = self.refused | _given_or_moved(old)
                choice, refused = _with_settings(old, scripts.load(script), settings)
                loop.reload(choice)
                self.refused = refused
        except InteropError:
            sys.modules[module.__name__] = module  # where the running scene's annotations are looked up
            for neighbour in script.parent.iterdir():  # the loop never learns of a kernel that does not build
                if neighbour.suffix in _SOURCE_SUFFIXES:
                    loop.script_watch.note(neighbour)
            raise

    def keep_picture(self) -> None:
        """Copy a good frame of a script, since a later one may fail when it is half drawn."""
        loop, kept = self._loop, self._last_good_picture
        if loop.choice.script:
            if not kept or kept.size != loop.canvas.size:
                canvas.release(kept)
                kept = self._last_good_picture = canvas.create(loop.bridge.gl, loop.canvas.size)
            loop.bridge.gl.copy_framebuffer(kept, loop.canvas)

    def restore_picture(self) -> None:
        assert self._last_good_picture
        self._loop.bridge.gl.copy_framebuffer(self._loop.canvas, self._last_good_picture)

    @contextlib.contextmanager
    def halting(self, is_allowed: bool) -> Iterator[None]:
        """Halt the scene at a mistake of its script in the block, if there is a good picture to show meanwhile."""
        script = self._loop.choice.script
        if not (is_allowed and script and self._last_good_picture):
            yield
            return
        try:
            with _as_mistakes(script):
                yield
        except (UsageError, BuildError) as error:
            self.halted_by = error

    def resume(self) -> None:
        """Let a halted scene try again."""
        self.halted_by = None

    def close(self) -> None:
        canvas.release(self._last_good_picture)
        self._last_good_picture = None


@contextlib.contextmanager
def _as_mistakes(script: Path) -> Iterator[None]:
    """Blame the script even for errors that none of its lines raised, as when `bounds` returns the wrong shape."""
    try:
        with scripts.blamed(script):
            yield
    except InteropError:
        raise
    except Exception as error:
        raise UsageError(f"{script}: {type(error).__name__}: {error}") from error


@contextlib.contextmanager
def _refusing_exit() -> Iterator[None]:
    try:
        yield
    except SystemExit as error:
        message = f"The file calls sys.exit({error.code!r}) as it loads."
        raise UsageError(message).with_traceback(error.__traceback__) from None


def _given_or_moved(choice: catalog.Choice) -> dict[str, object]:
    defaults = {field.name: field.default for field in dataclasses.fields(choice.parameters) if field.init}
    return {
        name: value
        for name, value in parameters.as_dict(choice.parameters).items()
        if name in defaults
        and isinstance(value, int | float | str | Path)  # a user can set no other kind
        and (name in choice.given or value != defaults[name])
    }


def _with_settings(
    old: catalog.Choice, scene_class: type, settings: dict[str, object]
) -> tuple[catalog.Choice, dict[str, object]]:
    """Return the new class's choice, and the settings that it refuses. Other parameters take its defaults."""
    new = dataclasses.replace(old, scene_class=scene_class)
    kept: dict[str, object] = {}
    for name, value in settings.items():
        with contextlib.suppress(UsageError):
            kept |= new.parse({name: value})
    refused = {name: value for name, value in settings.items() if name not in kept}
    values = catalog.choose_in_python(scene_class, kept).parameters
    return dataclasses.replace(new, parameters=values, given=old.given.difference(refused)), refused
