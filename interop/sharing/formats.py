"""Texture formats, as moderngl and OpenCL each name them."""

from dataclasses import dataclass

import pyopencl as cl

from interop.errors import UsageError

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
