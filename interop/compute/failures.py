"""The status that an exception in a worker stands for."""

import pyopencl as cl

from interop.compute.loader import CallError
from interop.errors import BuildError

_OUT_OF_RESOURCES = (-4, -5, -6)  # allocation failure, out of resources, out of host memory


def status_of(error: Exception) -> str:
    if isinstance(error, BuildError):
        return "build-error"
    code = error.code if isinstance(error, cl.Error) else error.status if isinstance(error, CallError) else 0
    return "out-of-resources" if code in _OUT_OF_RESOURCES or isinstance(error, MemoryError) else "error"
