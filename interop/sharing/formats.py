"""The kinds and formats of images, as moderngl and OpenCL each name them."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import moderngl
import pyopencl as cl

from interop.errors import UsageError
from interop.sharing.gl import enums as GL
from interop.sharing.gl.named import NamedImage

_ORDERS = {1: cl.channel_order.R, 2: cl.channel_order.RG, 4: cl.channel_order.RGBA}
_TYPES = {
    "f1": cl.channel_type.UNORM_INT8,
    "f2": cl.channel_type.HALF_FLOAT,
    "f4": cl.channel_type.FLOAT,
    "nu2": cl.channel_type.UNORM_INT16,
    "u1": cl.channel_type.UNSIGNED_INT8,
    "u2": cl.channel_type.UNSIGNED_INT16,
    "u4": cl.channel_type.UNSIGNED_INT32,
    "i1": cl.channel_type.SIGNED_INT8,
    "i2": cl.channel_type.SIGNED_INT16,
    "i4": cl.channel_type.SIGNED_INT32,
}
DTYPES = tuple(_TYPES)


@dataclass(frozen=True)
class TextureFormat:
    components: int
    dtype: str

    def __post_init__(self) -> None:
        if self.components not in _ORDERS:
            raise UsageError(f"OpenCL cannot share a texture of {self.components} components. Use 1, 2 or 4.")
        if self.dtype not in _TYPES:
            raise UsageError(
                f"OpenCL cannot share a texture of dtype {self.dtype!r}. Use {', '.join(_TYPES)}."
            )

    @property
    def cl(self) -> cl.ImageFormat:
        return cl.ImageFormat(_ORDERS[self.components], _TYPES[self.dtype])

    @property
    def pixel_bytes(self) -> int:
        return self.components * int(self.dtype[-1])


class ImageKind(enum.Enum):
    """Each value is GL's target."""

    TEXTURE = GL.TEXTURE_2D
    TEXTURE_3D = GL.TEXTURE_3D
    TEXTURE_ARRAY = GL.TEXTURE_2D_ARRAY
    RENDERBUFFER = GL.RENDERBUFFER

    @classmethod
    def of(cls, image: object) -> "ImageKind | None":
        """None for anything but an image."""
        if isinstance(image, NamedImage):
            return cls(image.target)
        return next((kind for kind, (made, _) in _KINDS.items() if isinstance(image, made)), None)

    @property
    def cl(self) -> cl.mem_object_type:
        return _KINDS[self][1]

    @property
    def sides(self) -> int:
        return 2 if self.cl == cl.mem_object_type.IMAGE2D else 3

    def make(self, gl: moderngl.Context, size: Any, form: TextureFormat) -> Any:
        makers: dict[ImageKind, Callable[..., object]] = {
            ImageKind.TEXTURE: gl.texture,
            ImageKind.TEXTURE_3D: gl.texture3d,
            ImageKind.TEXTURE_ARRAY: gl.texture_array,
            ImageKind.RENDERBUFFER: gl.renderbuffer,
        }
        return makers[self](size, form.components, dtype=form.dtype)


_KINDS = {
    ImageKind.TEXTURE: (moderngl.Texture, cl.mem_object_type.IMAGE2D),
    ImageKind.TEXTURE_3D: (moderngl.Texture3D, cl.mem_object_type.IMAGE3D),
    ImageKind.TEXTURE_ARRAY: (moderngl.TextureArray, cl.mem_object_type.IMAGE2D_ARRAY),
    ImageKind.RENDERBUFFER: (moderngl.Renderbuffer, cl.mem_object_type.IMAGE2D),
}
