"""Keeping glibc's allocator from disturbing a measurement."""

import ctypes
import functools
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


@functools.cache  # each new CDLL leaves a Python object behind, which a long soak would take for a leak
def _glibc() -> ctypes.CDLL | None:
    if sys.platform != "linux":
        return None
    libc = ctypes.CDLL(None)
    return libc if hasattr(libc, "malloc_trim") else None


def keep_freed_memory() -> None:
    """Stop glibc from returning freed memory to the system.

    llvmpipe frees tens of megabytes after each frame. Where they happen to lie at the top of the heap, glibc
    returns them, and the page faults halve that process's FPS.
    """
    if libc := _glibc():
        libc.mallopt(_M_TRIM_THRESHOLD, 2**28)
        # The upper end of its default, since the first call stops it from adapting.
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)


def return_freed_memory() -> None:
    if libc := _glibc():
        libc.malloc_trim(0)
