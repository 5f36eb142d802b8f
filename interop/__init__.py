"""Share OpenGL buffers and textures with OpenCL.

The names here are the public library; every module below is internal. They load on first use, so
importing the package starts no driver.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "1.2.0.dev0"

_HOMES = {
    "AccuracyError": "errors",
    "Bridge": "sharing.bridge",
    "BuildError": "errors",
    "Check": "results.checks",
    "Frame": "scenes.contract",
    "InputEvent": "scenes.contract",
    "InteropError": "errors",
    "MachineError": "errors",
    "Player": "app.player",
    "PointRenderer": "render.points",
    "Recorder": "video.recorder",
    "Scene": "scenes.contract",
    "SharedBuffer": "sharing.shared",
    "SharedTexture": "sharing.shared",
    "UsageError": "errors",
    "View": "render.view",
    "parameter": "scenes.parameters",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from interop.app.player import Player as Player
    from interop.errors import AccuracyError as AccuracyError
    from interop.errors import BuildError as BuildError
    from interop.errors import InteropError as InteropError
    from interop.errors import MachineError as MachineError
    from interop.errors import UsageError as UsageError
    from interop.render.points import PointRenderer as PointRenderer
    from interop.render.view import View as View
    from interop.results.checks import Check as Check
    from interop.scenes.contract import Frame as Frame
    from interop.scenes.contract import InputEvent as InputEvent
    from interop.scenes.contract import Scene as Scene
    from interop.scenes.parameters import parameter as parameter
    from interop.sharing.bridge import Bridge as Bridge
    from interop.sharing.shared import SharedBuffer as SharedBuffer
    from interop.sharing.shared import SharedTexture as SharedTexture
    from interop.video.recorder import Recorder as Recorder
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'interop' has no attribute {name!r}")
        importlib.import_module("interop.drivers.caches").replace_unwritable_cache()
        return getattr(importlib.import_module(f"interop.{_HOMES[name]}"), name)

    def __dir__():
        return [*__all__, "__version__"]
