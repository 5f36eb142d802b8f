"""What can be shared, and how large it may be."""

import operator

import moderngl
import pyopencl as cl

from interop.errors import MachineError, UsageError
from interop.graphics.calls import is_released
from interop.sharing.formats import TextureFormat

LARGEST_BUFFER_BYTES = 2**31 - 1  # moderngl keeps sizes in a C int


def checked_buffer_size(queue: cl.CommandQueue, size_bytes: int) -> int:
    size_bytes = operator.index(size_bytes)
    most = min(queue.device.max_mem_alloc_size, LARGEST_BUFFER_BYTES)
    if not 1 <= size_bytes <= most:
        raise UsageError(f"A shared buffer on this device holds 1 to {most:,} bytes, not {size_bytes:,}.")
    return size_bytes


def checked_texture_size(
    gl: moderngl.Context, queue: cl.CommandQueue, size: tuple[int, int], form: TextureFormat
) -> tuple[int, int]:
    device = queue.device
    if not device.image_support:
        raise MachineError(f"{device.name.strip()} has no images, so it cannot share textures.")
    kinds = cl.get_supported_image_formats(queue.context, cl.mem_flags.READ_WRITE, cl.mem_object_type.IMAGE2D)
    if form.cl not in kinds:
        raise UsageError(
            f"{device.name.strip()} has no image format for {form.components} × {form.dtype}. "
            "Every device has 4 × f1, f2 and f4."
        )
    width, height = map(operator.index, size)
    most = min(device.image2d_max_width, device.image2d_max_height, gl.info["GL_MAX_TEXTURE_SIZE"])
    if not (1 <= width <= most and 1 <= height <= most):
        raise UsageError(f"A shared texture here is 1 to {most:,} pixels a side, not {width}×{height}.")
    return width, height


def require_shareable(gl: moderngl.Context, queue: cl.CommandQueue, existing: object) -> None:
    if not isinstance(existing, moderngl.Buffer | moderngl.Texture):
        raise UsageError(f"Only a moderngl Buffer or Texture can be shared, not {type(existing).__name__}.")
    if existing.ctx is not gl:
        raise UsageError("This object belongs to another GL context.")
    if "release" in vars(existing):  # which is the guard that sharing puts on it
        raise UsageError("This object is shared already.")
    if is_released(existing):
        raise UsageError("This object has been released.")
    if isinstance(existing, moderngl.Buffer):
        checked_buffer_size(queue, existing.size)
    elif existing.samples or existing.depth:
        raise UsageError("A depth or multisample texture cannot be shared. Copy it to a colour texture.")
    else:
        checked_texture_size(gl, queue, existing.size, TextureFormat(existing.components, existing.dtype))
