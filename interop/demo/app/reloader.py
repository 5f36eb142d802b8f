"""Building a running scene's .cl and .glsl files again when they are saved."""

from collections.abc import Callable

from interop.demo.app.application import Application, Reloadable
from interop.errors import InteropError


class Reloader:
    def __init__(self, app: Application, note: Callable[[str], None], warn: Callable[[str], None]) -> None:
        self._app, self._note, self._warn = app, note, warn
        self.failing: set[Reloadable] = set()  # their last good versions keep running

    def reload_saved_files(self) -> None:
        self.failing.intersection_update(self._app.reloadable)
        for file in self._app.reloadable:
            if not file.watch.changed():
                continue
            file.watch.settle()
            try:
                file.reload()
            except InteropError as error:
                self.failing.add(file)
                self._warn(f"{error}\nThe last good version keeps running.")
            else:
                self.failing.discard(file)
                self._note(f"Reloaded {file.path.name}")
