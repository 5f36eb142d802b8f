"""A buffer or texture that GL and OpenCL both see."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

import moderngl
import pyopencl as cl

from interop.sharing.resource import Resource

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
    pass


AnyShared = Shared[Any, Any]
