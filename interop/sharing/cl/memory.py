"""Device memory that OpenCL alone uses."""

from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from interop.errors import UsageError
from interop.system import hardware


def upload(queue: cl.CommandQueue, values: NDArray[np.generic]) -> cl.Buffer:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    return cl.Buffer(queue.context, flags, hostbuf=np.ascontiguousarray(values))


def allocate(queue: cl.CommandQueue, size_bytes: int) -> cl.Buffer:
    return cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size_bytes)


def zeros(queue: cl.CommandQueue, size_bytes: int) -> cl.Buffer:
    buffer = allocate(queue, size_bytes)
    cl.enqueue_fill_buffer(queue, buffer, np.zeros(1, np.uint32), 0, size_bytes)
    return buffer


def download(
    queue: cl.CommandQueue, buffer: cl.Buffer, shape: int | tuple[int, ...], dtype: DTypeLike
) -> NDArray[Any]:
    values = np.empty(shape, dtype)
    cl.enqueue_copy(queue, values, buffer)
    return values


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def require_room(
    device: cl.Device, name: str, count: int, *, largest_bytes: int, total_bytes: int, host_bytes: int
) -> None:
    """Refuse more items than fit. The sizes are per item: in its largest buffer, on the device, and on the host."""
    limit = min(device.max_mem_alloc_size // largest_bytes, device.global_mem_size // total_bytes)
    if count > limit:
        raise UsageError(f"{count:,} {name} do not fit on {device.name.strip()}. It holds at most {limit:,}.")
    hardware.require_memory(f"{count:,} {name}", count * host_bytes)
