"""Multisampling for users' meshes, in demos alone."""

from __future__ import annotations

import functools
from collections.abc import Callable

import moderngl
import numpy as np

_SAMPLES = 4


def has_depth(canvas: moderngl.Framebuffer) -> bool:
    """Whether anything was drawn with the depth test, since the canvas was cleared."""
    return bool((np.frombuffer(canvas.read(components=1, attachment=-1, dtype="f4"), np.float32) < 1).any())


def create(canvas: moderngl.Framebuffer) -> moderngl.Framebuffer | None:
    """One of the canvas's size, if the driver has multisampling. A scene may read it, as it could the canvas."""
    gl, samples = canvas.ctx, min(_SAMPLES, canvas.ctx.max_samples)
    if samples < 2:
        return None
    colors = gl.renderbuffer(canvas.size, samples=samples)
    target = gl.framebuffer([colors], gl.depth_renderbuffer(canvas.size, samples=samples))

    def resolved(read: Callable[..., object], *arguments: object, **options: object) -> object:
        gl.copy_framebuffer(canvas, target)
        return read(*arguments, **options)

    for name in ("read", "read_into"):
        setattr(target, name, functools.partial(resolved, getattr(canvas, name)))
    return target
