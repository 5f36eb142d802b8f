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
    wanted = [
        number for number in _SIGNALS if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN
    ]
    before = {number: signal.signal(number, handler) for number in wanted}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous or signal.SIG_DFL)


def immediate() -> contextlib.AbstractContextManager[None]:
    """Make every request to stop raise KeyboardInterrupt, within the block."""
    return _handled(signal.default_int_handler)


@contextlib.contextmanager
def deferred(
    message: str = "Stopping after this frame. Twice more stops at once.\n",
) -> Iterator[threading.Event]:
    """Make a request to stop set the event, so that a frame and a file can be finished.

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
