"""Refusing OpenCL commands on a shared object that is not acquired.

Drivers do not refuse them: one transport gives the right result, and another zeros. pyopencl has no hook before a
command, so the first bridge wraps its few functions that enqueue work on memory, or set a kernel's arguments. Each
shared handle carries an `Ownership`. The wrappers leave all other memory alone.
"""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable
from typing import Any, NoReturn

import pyopencl as cl

from interop.errors import UsageError
from interop.sharing import sealing
from interop.sharing.cl import programs

_COMMANDS_ON_MEMORY = (
    *("_enqueue_read_buffer", "_enqueue_read_buffer_rect", "_enqueue_read_image"),
    *("_enqueue_write_buffer", "_enqueue_write_buffer_rect", "_enqueue_write_image"),
    *("_enqueue_copy_buffer", "_enqueue_copy_buffer_rect", "_enqueue_copy_image"),
    *("_enqueue_copy_buffer_to_image", "_enqueue_copy_image_to_buffer"),
    *("_enqueue_fill_buffer", "enqueue_fill_image", "enqueue_map_buffer", "enqueue_map_image"),
)


class Ownership:
    """Says whether OpenCL may use one shared object now. Kernels keep this, and not the object's memory."""

    def __init__(self, handle: cl.MemoryObject, queue: cl.CommandQueue, *, has_sub_buffers: bool) -> None:
        self.acquired = self.closed = False
        self.has_sub_buffers = has_sub_buffers
        self._kind = "texture" if isinstance(handle, cl.Image) else "buffer"
        self._queue: cl.CommandQueue | None = queue
        self._other_queues: dict[int, cl.CommandQueue] = {}
        vars(handle)["_ownership"] = self

    def close(self) -> None:
        self.closed, self.acquired, self._queue = True, False, None

    def admit(self, queue: cl.CommandQueue, user: cl.Kernel | str) -> None:
        """Raise unless the object is acquired. Another queue than the bridge's first waits for the hand-over."""
        if not self.acquired:
            if not sealing.is_sealed(queue):  # which refuses by itself, with a better reason
                self._refuse(user if isinstance(user, str) else f"The kernel {user.function_name}")
        elif self._queue and queue is not self._queue and queue.int_ptr not in self._other_queues:
            self._queue.finish()
            # A second handle, since the caller's `with` block may end theirs.
            self._other_queues[queue.int_ptr] = cl.CommandQueue.from_int_ptr(queue.int_ptr)

    def finish_other_queues(self) -> None:
        while self._other_queues:
            self._other_queues.popitem()[1].finish()

    def _refuse(self, user: str) -> NoReturn:
        if self.closed:
            raise UsageError(f"{user} was given a shared {self._kind} that is closed.")
        raise UsageError(
            f"{user} was given a shared {self._kind} that is not acquired.\n"
            f"Use it inside `with bridge.acquire({self._kind})`, or in a scene's step, list it in self.shared."
        )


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
    kernel = kernel.latest if isinstance(kernel, programs.Kernel) else kernel
    for ownership in getattr(kernel, "_shared_arguments", {}).values():
        ownership.admit(queue, kernel)
    return original(queue, kernel, *arguments, **options)


def _command(original: Callable[..., Any], queue: Any, *arguments: Any, **options: Any) -> Any:
    for value in (*arguments, *options.values()):
        if ownership := getattr(value, "_ownership", None):
            ownership.admit(queue, "An OpenCL command")
    return original(queue, *arguments, **options)


def _sub_buffer(original: Callable[..., Any], whole: cl.Buffer, *arguments: Any, **options: Any) -> Any:
    ownership = vars(whole).get("_ownership")
    if ownership and not ownership.has_sub_buffers:
        raise UsageError(
            "This driver crashes on a sub-buffer of a buffer that GL shares. Give the kernel an offset instead."
        )
    part = original(whole, *arguments, **options)
    vars(part)["_ownership"] = ownership
    return part


def _wrapped(original: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original)
    def wrapped(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    return wrapped


@functools.cache
def wrap_pyopencl() -> None:
    for kind, name, method_wrapper in (
        (cl.Kernel, "set_arg", _set_arg),
        (cl.Kernel, "_set_arg_multi", _set_args),
        (cl.Buffer, "get_sub_region", _sub_buffer),
        (cl.Buffer, "__getitem__", _sub_buffer),
    ):
        setattr(kind, name, _wrapped(getattr(kind, name), method_wrapper))
    # A program may have imported a function by its name already.
    namespaces = [vars(module) for module in list(sys.modules.values()) if type(module) is types.ModuleType]
    wrappers = {"enqueue_nd_range_kernel": _launch} | dict.fromkeys(_COMMANDS_ON_MEMORY, _command)
    for name, wrapper in wrappers.items():
        original = getattr(cl._cl, name)  # noqa: SLF001 (pyopencl's)
        wrapped = _wrapped(original, wrapper)
        for namespace in namespaces:
            if namespace.get(name) is original:
                namespace[name] = wrapped
