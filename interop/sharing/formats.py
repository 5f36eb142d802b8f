"""The kinds and formats of images, as moderngl, GL and OpenCL each name them."""

import enum
from dataclasses import dataclass
from typing import Any

import moderngl
import pyopencl as cl

from interop.errors import UsageError
from interop.sharing.gl import enums as GL

# By the number of components: OpenCL's channel order, and GL's pixel formats for floats and for integers.
_COMPONENTS = {
    1: (cl.channel_order.R, GL.RED, GL.RED_INTEGER),
    2: (cl.channel_order.RG, GL.RG, GL.RG_INTEGER),
    4: (cl.channel_order.RGBA, GL.RGBA, GL.RGBA_INTEGER),
}
# By moderngl's dtype: OpenCL's channel type, GL's pixel type, and GL's internal formats of 1, 2 and 4 components.
_DTYPES = {
    "f1": (cl.channel_type.UNORM_INT8, GL.UNSIGNED_BYTE, (GL.R8, GL.RG8, GL.RGBA8)),
    "f2": (cl.channel_type.HALF_FLOAT, GL.HALF_FLOAT, (GL.R16F, GL.RG16F, GL.RGBA16F)),
    "f4": (cl.channel_type.FLOAT, GL.FLOAT, (GL.R32F, GL.RG32F, GL.RGBA32F)),
    "nu2": (cl.channel_type.UNORM_INT16, GL.UNSIGNED_SHORT, (GL.R16, GL.RG16, GL.RGBA16)),
    "u1": (cl.channel_type.UNSIGNED_INT8, GL.UNSIGNED_BYTE, (GL.R8UI, GL.RG8UI, GL.RGBA8UI)),
    "u2": (cl.channel_type.UNSIGNED_INT16, GL.UNSIGNED_SHORT, (GL.R16UI, GL.RG16UI, GL.RGBA16UI)),
    "u4": (cl.channel_type.UNSIGNED_INT32, GL.UNSIGNED_INT, (GL.R32UI, GL.RG32UI, GL.RGBA32UI)),
    "i1": (cl.channel_type.SIGNED_INT8, GL.BYTE, (GL.R8I, GL.RG8I, GL.RGBA8I)),
    "i2": (cl.channel_type.SIGNED_INT16, GL.SHORT, (GL.R16I, GL.RG16I, GL.RGBA16I)),
    "i4": (cl.channel_type.SIGNED_INT32, GL.INT, (GL.R32I, GL.RG32I, GL.RGBA32I)),
}
DTYPES = tuple(_DTYPES)


@dataclass(frozen=True)
class TextureFormat:
    components: int
    dtype: str

    def __post_init__(self) -> None:
        if self.components not in _COMPONENTS:
            raise UsageError(f"OpenCL cannot share a texture of {self.components} components. Use 1, 2 or 4.")
        if self.dtype not in DTYPES:
            raise UsageError(
                f"OpenCL cannot share a texture of dtype {self.dtype!r}. Use {', '.join(DTYPES)}."
            )

    @classmethod
    def from_gl(cls, internal_format: int) -> "TextureFormat":
        for dtype, (_, _, sized_formats) in _DTYPES.items():
            for components, sized in zip(_COMPONENTS, sized_formats, strict=True):
                unsized = _COMPONENTS[components][1]  # such as GL_RGBA, which has one byte a component
                if internal_format == sized or (dtype == "f1" and internal_format == unsized):
                    return cls(components, dtype)
        raise UsageError(
            f"OpenCL cannot share the internal format {internal_format:#x}. Use one of 1, 2 or 4 colour "
            "components, such as GL_RGBA8 or GL_R32F."
        )

    @property
    def cl(self) -> cl.ImageFormat:
        return cl.ImageFormat(_COMPONENTS[self.components][0], _DTYPES[self.dtype][0])

    @property
    def gl_format_and_type(self) -> tuple[int, int]:
        _, of_floats, of_integers = _COMPONENTS[self.components]
        return of_integers if self.dtype[0] in "ui" else of_floats, _DTYPES[self.dtype][1]

    @property
    def pixel_bytes(self) -> int:
        return self.components * int(self.dtype[-1])


RGBA8 = TextureFormat(4, "f1")


class ImageKind(enum.Enum):
    """Each value is GL's target, and each name, in lower case, the method of moderngl's that makes one."""

    TEXTURE = GL.TEXTURE_2D
    TEXTURE3D = GL.TEXTURE_3D
    TEXTURE_ARRAY = GL.TEXTURE_2D_ARRAY
    RENDERBUFFER = GL.RENDERBUFFER

    @classmethod
    def of(cls, gl_object: object) -> "ImageKind | None":
        """Return the kind of a moderngl object or a `NamedImage`, or None if it is no image."""
        for kind, (moderngl_class, _) in _KINDS.items():
            if isinstance(gl_object, moderngl_class):
                return kind
        return getattr(gl_object, "image_kind", None)

    @property
    def cl(self) -> cl.mem_object_type:
        return _KINDS[self][1]

    @property
    def dimensions(self) -> int:
        return 2 if self.cl == cl.mem_object_type.IMAGE2D else 3

    def create(self, gl: moderngl.Context, size: tuple[int, ...], format: TextureFormat) -> Any:
        return getattr(gl, self.name.lower())(size, format.components, dtype=format.dtype)


_KINDS = {
    ImageKind.TEXTURE: (moderngl.Texture, cl.mem_object_type.IMAGE2D),
    ImageKind.TEXTURE3D: (moderngl.Texture3D, cl.mem_object_type.IMAGE3D),
    ImageKind.TEXTURE_ARRAY: (moderngl.TextureArray, cl.mem_object_type.IMAGE2D_ARRAY),
    ImageKind.RENDERBUFFER: (moderngl.Renderbuffer, cl.mem_object_type.IMAGE2D),
}
