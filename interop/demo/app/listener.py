"""Who hears what a run has to say."""

import contextlib
from collections.abc import Callable
from typing import Protocol


class Audience(Protocol):
    def note(self, text: str) -> None: ...
    def tell(self, text: str) -> None:
        """What the user has asked for, and so hears even in a quiet run."""

    def warn(self, text: str) -> None: ...


class Listener(Audience, Protocol):
    def error(self, text: str) -> None: ...
    def progress(self, total: int) -> contextlib.AbstractContextManager[Callable[[], None]]: ...
