"""Ending in good order on Ctrl-C, SIGTERM or a closed terminal."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextlib.contextmanager
def _handled(handler: Callable[..., object]) -> Iterator[None]:
    # Under nohup, a closed terminal is meant to change nothing.
    wanted = [each for each in _SIGNALS if each.name != "SIGHUP" or signal.getsignal(each) != signal.SIG_IGN]
    before = {each: signal.signal(each, handler) for each in wanted}
    try:
        yield
    finally:
        for each, previous in before.items():
            signal.signal(each, previous or signal.SIG_DFL)


def immediate() -> contextlib.AbstractContextManager[None]:
    """Inside, every request to stop raises KeyboardInterrupt."""
    return _handled(signal.default_int_handler)


@contextlib.contextmanager
def deferred(
    message: str = "Stopping after this frame. Twice more stops at once.\n",
) -> Iterator[threading.Event]:
    """Inside, a request to stop sets the event, so that a frame and a file can be finished.

    Two in a row can be one keypress passed on by a wrapper such as `timeout`; the third is obeyed at once.
    """
    requested, count = threading.Event(), 0

    def note(*_: object) -> None:
        nonlocal count
        count += 1
        if count >= 3:
            raise KeyboardInterrupt
        if count == 1:
            requested.set()
            with contextlib.suppress(OSError):
                os.write(2, message.encode())

    with _handled(note):
        yield requested
