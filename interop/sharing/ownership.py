"""Refusing OpenCL commands on a shared object that is not acquired, and on the queue of a closed bridge.

Drivers do not refuse them: one transport gives the right result, another zeros, and freed memory crashes. pyopencl
has no hook before a command, so the first bridge wraps its functions that enqueue one or set a kernel's arguments.
Some of those are private, which is why pyproject.toml bounds pyopencl's version. Each shared handle carries an
`Ownership`, and the wrappers leave all other memory alone.
"""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn

import pyopencl as cl

from interop.errors import UsageError
from interop.sharing.cl import crashes, programs
from interop.sharing.gl import forks


class ClosedQueueError(UsageError, cl.CommandQueueUsedAfterExit):  # type: ignore[misc]
    """Programs may catch it as either."""


class Ownership:
    """Says whether OpenCL may use one shared object now. Kernels keep this alive, and not the object's memory."""

    def __init__(self, handle: cl.MemoryObject, queue: cl.CommandQueue, *, allows_sub_buffers: bool) -> None:
        self.is_acquired = self.is_closed = False
        self.allows_sub_buffers = allows_sub_buffers
        self._noun = "texture" if isinstance(handle, cl.Image) else "buffer"
        self._queue: cl.CommandQueue | None = queue
        self._other_queues: dict[int, cl.CommandQueue] = {}
        vars(handle)["_ownership"] = self

    def close(self) -> None:
        self.is_closed, self.is_acquired, self._queue = True, False, None

    def check_use(self, queue: cl.CommandQueue, kernel: cl.Kernel | None = None) -> None:
        """Raise unless the object is acquired. A queue other than the bridge's first waits for the hand-over."""
        if not self.is_acquired:
            self._refuse(f"The kernel {kernel.function_name}" if kernel else "An OpenCL command")
        if self._queue and queue is not self._queue and queue.int_ptr not in self._other_queues:
            self._queue.finish()
            # A second handle, since the caller's `with` block may end theirs.
            self._other_queues[queue.int_ptr] = cl.CommandQueue.from_int_ptr(queue.int_ptr)

    def finish_other_queues(self) -> None:
        while self._other_queues:
            self._other_queues.popitem()[1].finish()

    def _refuse(self, user: str) -> NoReturn:
        if self.is_closed:
            raise UsageError(f"{user} was given a shared {self._noun} that is closed.")
        raise UsageError(
            f"{user} was given a shared {self._noun} that is not acquired.\n"
            f"Use it inside `with bridge.acquire({self._noun})`, or in a scene's step, list it in self.shared."
        )


def close_queue(queue: cl.CommandQueue) -> None:
    """Make a queue refuse every command from now on, with no call to the driver."""
    vars(queue)["_is_closed"] = True


def _refuse_closed_queue() -> NoReturn:
    raise ClosedQueueError(forks.ADVICE if forks.is_forked() else "This queue's bridge is closed.")


def _note_argument(kernel: cl.Kernel, index: int, value: object) -> None:
    if ownership := getattr(value, "_ownership", None):
        vars(kernel).setdefault("_shared_arguments", {})[index] = ownership
    elif shared_arguments := vars(kernel).get("_shared_arguments"):
        shared_arguments.pop(index, None)


def _set_arg(original: Callable[..., None], kernel: cl.Kernel, index: int, value: object) -> None:
    original(kernel, index, value)
    _note_argument(kernel, index, value)


def _set_args(original: Callable[..., None], kernel: cl.Kernel, indices_and_values: tuple[Any, ...]) -> None:
    original(kernel, indices_and_values)
    for index, value in zip(indices_and_values[::2], indices_and_values[1::2], strict=True):
        _note_argument(kernel, index, value)


def _launch(original: Callable[..., Any], queue: Any, kernel: Any, *arguments: Any, **options: Any) -> Any:
    if hasattr(queue, "_is_closed"):
        _refuse_closed_queue()
    kernel = kernel.latest if isinstance(kernel, programs.Kernel) else kernel
    for ownership in getattr(kernel, "_shared_arguments", {}).values():
        ownership.check_use(queue, kernel)
    if crashes.record:
        return crashes.record.launch(original, queue, kernel, *arguments, **options)
    return original(queue, kernel, *arguments, **options)


def _command(original: Callable[..., Any], queue: Any, *arguments: Any, **options: Any) -> Any:
    if hasattr(queue, "_is_closed"):
        _refuse_closed_queue()
    for value in (*arguments, *options.values()):
        if ownership := getattr(value, "_ownership", None):
            ownership.check_use(queue)
    return original(queue, *arguments, **options)


def _sub_buffer(original: Callable[..., Any], whole: cl.Buffer, *arguments: Any, **options: Any) -> Any:
    ownership = vars(whole).get("_ownership")
    if ownership and not ownership.allows_sub_buffers:
        raise UsageError(
            "This driver crashes on a sub-buffer of a buffer that GL shares. Give the kernel an offset instead."
        )
    part = original(whole, *arguments, **options)
    vars(part)["_ownership"] = ownership
    return part


def _wrap(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    return wrapped


@functools.cache
def wrap_pyopencl() -> None:
    for owner, name, wrapper in (
        (cl.Kernel, "set_arg", _set_arg),
        (cl.Kernel, "_set_arg_multi", _set_args),
        (cl.Buffer, "get_sub_region", _sub_buffer),
        (cl.Buffer, "__getitem__", _sub_buffer),
    ):
        setattr(owner, name, _wrap(getattr(owner, name), wrapper))
    # A program may have imported a function by its name already.
    namespaces = [vars(module) for module in list(sys.modules.values()) if type(module) is types.ModuleType]
    for name, original in list(vars(cl._cl).items()):  # noqa: SLF001
        if name.startswith(("enqueue_", "_enqueue_")):
            wrapped = _wrap(original, _launch if name == "enqueue_nd_range_kernel" else _command)
            for namespace in namespaces:
                if namespace.get(name) is original:
                    namespace[name] = wrapped
