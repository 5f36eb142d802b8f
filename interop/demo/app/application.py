"""What the application keeps around a bridge, and a scene or a user of the library never sees."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Self

from interop.sharing import stages
from interop.sharing.bridge import Bridge
from interop.sharing.cl.programs import ProgramFile
from interop.sharing.connection import Connection
from interop.sharing.gl.display import Display
from interop.sharing.gl.reloading import ShaderFile

Reloadable = ProgramFile | ShaderFile


class Application:
    """It owns a connection, and gives scenes a bridge to it."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.plan = connection, connection.plan
        self.bridge = Bridge(connection, on_build=self._note_build)
        self.timer: stages.Timer = stages.untimed  # entered around each stage of a frame
        self.source_files: set[Path] = set()  # every .cl and .glsl file that the bridge has read
        # Programs are kept only on request: in a soak, keeping them would pass for a leak.
        self.reloads = False
        self.reloadable: list[Reloadable] = []
        self._earlier_build_seconds = ProgramFile.process_build_seconds

    @classmethod
    def connect(
        cls,
        display: str = "auto",
        device: str | None = None,
        transport: str = "auto",
        profiling: bool = False,
    ) -> Self:
        """On the best device that works. The display `auto` shows no window."""
        from interop.sharing import selection  # verify's scripts run without the packages that it needs

        opened, plan = selection.connect(display, device, transport)
        return cls(Connection.owning(opened, dataclasses.replace(plan, profiling=profiling)))

    @property
    def display(self) -> Display:
        assert self.connection.display
        return self.connection.display

    @property
    def build_seconds(self) -> float:
        """The time spent building OpenCL programs since it connected, through the bridge or not."""
        return ProgramFile.process_build_seconds - self._earlier_build_seconds

    def _note_build(self, built: Reloadable) -> None:
        self.source_files.update(built.files)
        if self.reloads:
            self.reloadable.append(built)

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
