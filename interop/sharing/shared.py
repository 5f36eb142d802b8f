"""A buffer or texture that GL and OpenCL both see."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, TypeVar

import moderngl
import pyopencl as cl

from interop.errors import UsageError
from interop.sharing.resource import Resource

if TYPE_CHECKING:
    from interop.demo.render.view import View
    from interop.sharing.gl.texture_drawing import Colormap

GlObject = TypeVar("GlObject", moderngl.Buffer, moderngl.Texture)
ClObject = TypeVar("ClObject", cl.Buffer, cl.Image)


class Shared(Generic[GlObject, ClObject]):
    """Made by `Bridge.buffer`, `texture` and `share`. Its contents are OpenCL's only inside `acquire`."""

    def __init__(self, resource: Resource) -> None:
        self._resource = resource

    @property
    def gl(self) -> GlObject:
        self._resource.require_open()
        return self._resource.storage.gl

    @property
    def cl(self) -> ClObject:
        """One handle for the object's whole life."""
        self._resource.require_open()
        return self._resource.storage.cl

    @property
    def transport(self) -> str:
        return self._resource.carrier.name

    @property
    def access(self) -> str:
        return self._resource.storage.access

    def close(self) -> None:
        """Free the object. One from `share` goes back to being the caller's plain GL object."""
        self._resource.close()


class SharedBuffer(Shared[moderngl.Buffer, cl.Buffer]):
    pass


class SharedTexture(Shared[moderngl.Texture, cl.Image]):
    """A texture of any kind, or a renderbuffer."""

    def draw(
        self,
        view: View | moderngl.Framebuffer,
        colormap: Colormap | None = None,
        range: tuple[float, float] = (0, 1),
        *,
        channel: int = 0,
    ) -> None:
        """Fill a view with a 2D texture, as large as fits, with its first row at the bottom.

        Values in `range` run through the colour map. With no map, it is shown in its own colours.
        """
        self._resource.prepare_to_draw()
        if not isinstance(self.gl, moderngl.Texture):
            raise UsageError("Only a 2D texture of moderngl's can be drawn.")
        target = view if isinstance(view, moderngl.Framebuffer) else view.target
        self._resource.drawing.draw(self.gl, target, colormap, range, channel)


AnyShared = Shared[Any, Any]
