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
from interop.sharing.gl.named import NamedBuffer

LARGEST_BUFFER_BYTES = 2**31 - 1  # moderngl keeps sizes in a C int


def checked_buffer_size(queue: cl.CommandQueue, size_bytes: int) -> int:
    size_bytes = operator.index(size_bytes)
    most = min(queue.device.max_mem_alloc_size, LARGEST_BUFFER_BYTES)
    if not 1 <= size_bytes <= most:
        raise UsageError(f"A shared buffer on this device holds 1 to {most:,} bytes, not {size_bytes:,}.")
    return size_bytes


def checked_image_size(
    gl: moderngl.Context, queue: cl.CommandQueue, kind: ImageKind, size: Sequence[int], form: TextureFormat
) -> tuple[int, ...]:
    device = queue.device
    if not device.image_support:
        raise MachineError(f"{device.name.strip()} has no images, so it cannot share textures.")
    if form.cl not in cl.get_supported_image_formats(queue.context, cl.mem_flags.READ_WRITE, kind.cl):
        raise UsageError(
            f"{device.name.strip()} has no image format for {form.components} × {form.dtype}. "
            "Every device has 4 × f1, f2 and f4."
        )
    sides = tuple(map(operator.index, size))
    if len(sides) != kind.sides:
        advice = " For three, use texture3d or texture_array." if len(sides) == 3 else ""
        raise UsageError(f"This size needs {kind.sides} numbers, and {sides} has {len(sides)}.{advice}")
    flat = min(device.image2d_max_width, device.image2d_max_height, gl.info["GL_MAX_TEXTURE_SIZE"])
    most = [flat, flat]
    if kind is ImageKind.TEXTURE_3D:
        deep = device.image3d_max_width, device.image3d_max_height, device.image3d_max_depth
        most = [min(*deep, gl.info["GL_MAX_3D_TEXTURE_SIZE"])] * 3
    elif kind is ImageKind.TEXTURE_ARRAY:
        most.append(min(device.image_max_array_size, gl.info["GL_MAX_ARRAY_TEXTURE_LAYERS"]))
    if not all(1 <= side <= limit for side, limit in zip(sides, most, strict=True)):
        layers = f", in up to {most[2]:,} layers" if kind is ImageKind.TEXTURE_ARRAY else ""
        given = "×".join(map(str, sides))
        raise UsageError(f"A shared texture here is 1 to {most[0]:,} pixels a side{layers}, not {given}.")
    if kind.sides == 3:
        checked_buffer_size(queue, math.prod(sides) * form.pixel_bytes)
    return sides


def require_sound_format(device: cl.Device, form: TextureFormat) -> None:
    if form == TextureFormat(1, "f2") and quirks.breaks_r16f_images(device):
        raise UsageError("This PoCL reads and writes 1 × f2 images wrongly. Use 1 × f4 or 4 × f2.")


def require_shareable(gl: moderngl.Context, queue: cl.CommandQueue, existing: Any) -> None:
    kind = ImageKind.of(existing)
    if not (kind or isinstance(existing, moderngl.Buffer | NamedBuffer)):
        raise UsageError(
            f"Only a moderngl buffer or texture, or a GL name, can be shared, not {type(existing).__name__}."
        )
    if existing.ctx is not gl:
        raise UsageError("This object belongs to another GL context.")
    if "release" in vars(existing):  # which is the guard that sharing puts on it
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
        form = TextureFormat(existing.components, existing.dtype)
        require_sound_format(queue.device, form)
        checked_image_size(gl, queue, kind, existing.size, form)
