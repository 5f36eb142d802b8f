"""The surface that nobody watches: frames stay in the canvas, where sinks and checks read them."""

from interop.demo.app.surfaces.contract import Surface


class OffscreenSurface(Surface):
    live = False
