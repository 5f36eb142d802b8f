"""What can be shared, and how large it may be."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import moderngl
import pyopencl as cl

from interop.errors import MachineError, UsageError
from interop.sharing.cl import quirks
from interop.sharing.formats import ImageKind, TextureFormat
from interop.sharing.gl.calls import is_released
from interop.sharing.named import NamedBuffer, NamedImage

LARGEST_BUFFER_BYTES = 2**31 - 1  # moderngl keeps sizes in a C int


def checked_buffer_size(queue: cl.CommandQueue, size_bytes: int) -> int:
    size_bytes = operator.index(size_bytes)
    limit = min(queue.device.max_mem_alloc_size, LARGEST_BUFFER_BYTES)
    if not 1 <= size_bytes <= limit:
        raise UsageError(f"A shared buffer on this device holds 1 to {limit:,} bytes, not {size_bytes:,}.")
    return size_bytes


def checked_image_size(
    gl: moderngl.Context, queue: cl.CommandQueue, kind: ImageKind, size: Sequence[int], format: TextureFormat
) -> tuple[int, ...]:
    device = queue.device
    if not device.image_support:
        raise MachineError(f"{device.name.strip()} has no images, so it cannot share textures.")
    if format.cl not in cl.get_supported_image_formats(queue.context, cl.mem_flags.READ_WRITE, kind.cl):
        raise UsageError(
            f"{device.name.strip()} has no image format for {format.components} × {format.dtype}. "
            "Every device has 4 × f1, f2 and f4."
        )
    sides = tuple(map(operator.index, size))
    if len(sides) != kind.dimensions:
        advice = " For three, use texture3d or texture_array." if len(sides) == 3 else ""
        raise UsageError(f"This size needs {kind.dimensions} numbers, and {sides} has {len(sides)}.{advice}")
    limit_2d = min(device.image2d_max_width, device.image2d_max_height, gl.info["GL_MAX_TEXTURE_SIZE"])
    limits = [limit_2d, limit_2d]
    if kind is ImageKind.TEXTURE3D:
        limits_3d = device.image3d_max_width, device.image3d_max_height, device.image3d_max_depth
        limits = [min(*limits_3d, gl.info["GL_MAX_3D_TEXTURE_SIZE"])] * 3
    elif kind is ImageKind.TEXTURE_ARRAY:
        limits.append(min(device.image_max_array_size, gl.info["GL_MAX_ARRAY_TEXTURE_LAYERS"]))
    if not all(1 <= side <= limit for side, limit in zip(sides, limits, strict=True)):
        layers = f", in up to {limits[2]:,} layers" if kind is ImageKind.TEXTURE_ARRAY else ""
        given = "×".join(map(str, sides))
        raise UsageError(f"A shared texture here is 1 to {limits[0]:,} pixels a side{layers}, not {given}.")
    if kind.dimensions == 3:
        checked_buffer_size(queue, math.prod(sides) * format.pixel_bytes)
    return sides


def require_working_format(device: cl.Device, format: TextureFormat) -> None:
    if format == TextureFormat(1, "f2") and quirks.breaks_r16f_images(device):
        raise UsageError("This PoCL reads and writes 1 × f2 images wrongly. Use 1 × f4 or 4 × f2.")


def require_shareable(gl: moderngl.Context, queue: cl.CommandQueue, existing: Any, in_use: list[Any]) -> None:
    """Raise unless `existing` can be shared. `in_use` holds the GL objects that the bridge shares already."""
    kind = ImageKind.of(existing)
    if not (kind or isinstance(existing, moderngl.Buffer | NamedBuffer)):
        raise UsageError(
            f"Only a moderngl buffer or texture, or a GL name, can be shared, not {type(existing).__name__}."
        )
    if existing.ctx is not gl:
        raise UsageError("This object belongs to another GL context.")
    is_guarded = "release" in vars(existing)  # by any bridge
    is_named = isinstance(existing, NamedBuffer | NamedImage)
    names_in_use = ((other.glo, ImageKind.of(other)) for other in in_use)
    if is_guarded or (is_named and (existing.glo, kind) in names_in_use):
        raise UsageError("This object is shared already.")
    if is_released(existing):
        raise UsageError("This object has been released.")
    if not kind:
        checked_buffer_size(queue, existing.size)
    elif isinstance(existing, moderngl.Texture | moderngl.Renderbuffer) and (
        existing.samples or existing.depth
    ):
        raise UsageError("A depth or multisample texture cannot be shared. Copy it to a colour texture.")
    else:
        format = TextureFormat(existing.components, existing.dtype)
        require_working_format(queue.device, format)
        checked_image_size(gl, queue, kind, existing.size, format)
