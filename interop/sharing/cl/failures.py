"""The status that an exception in a worker stands for."""

import pyopencl as cl

from interop.errors import BuildError
from interop.sharing.checks import Status
from interop.sharing.cl.loader import CallError

_OUT_OF_RESOURCES = (
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_RESOURCES,
    cl.status_code.OUT_OF_HOST_MEMORY,
)


def status_of(error: Exception) -> Status:
    if isinstance(error, BuildError):
        return Status.BUILD_ERROR
    if isinstance(error, MemoryError):
        return Status.OUT_OF_RESOURCES
    if isinstance(error, cl.Error) and error.code in _OUT_OF_RESOURCES:
        return Status.OUT_OF_RESOURCES
    if isinstance(error, CallError) and error.status in _OUT_OF_RESOURCES:
        return Status.OUT_OF_RESOURCES
    return Status.ERROR
