"""Making a closed bridge's queue refuse all work.

Handles that the caller kept point at freed memory, pyopencl passes them straight to the driver, and using one
takes a queue. pyopencl's one check is a warning that the queue is finalised, which a filter can silence. But a
warning is constructed before any filter sees it, so its constructor is made to raise.
"""

import weakref

import pyopencl as cl

from interop.errors import UsageError
from interop.sharing.gl import forks

_PyopenclWarning = cl.CommandQueueUsedAfterExit


class ClosedQueueError(UsageError, _PyopenclWarning):  # type: ignore[misc, valid-type]
    """Programs may catch it as either."""


class _Seal:
    """Lives as long as its queue, to which there can be no weak reference."""


_seals: weakref.WeakSet[_Seal] = weakref.WeakSet()


def seal(queue: cl.CommandQueue) -> None:
    queue._finalize()  # noqa: SLF001 (pyopencl's)
    vars(queue)["_seal"] = mark = _Seal()
    _seals.add(mark)
    _PyopenclWarning.__init__ = _refuse  # type: ignore[assignment, method-assign]


def is_sealed(queue: cl.CommandQueue) -> bool:
    return hasattr(queue, "_seal")


def _refuse(warning: Warning, *arguments: object) -> None:
    """pyopencl does not say which queue it warns of, so its warning stays one only while none is sealed."""
    if _seals and not isinstance(warning, ClosedQueueError):
        if forks.is_copy():
            raise ClosedQueueError(forks.ADVICE)
        raise ClosedQueueError(
            "A queue was used after exit: its bridge is closed, or its `with` block has ended."
        )
    UserWarning.__init__(warning, *arguments)
