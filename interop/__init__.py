"""Share OpenGL buffers and textures with OpenCL.

The names here are the public library; every module below is internal. They load on first use, so
importing the package starts no driver.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "1.2.0"

_HOMES = {
    "AccuracyError": "errors",
    "Bridge": "sharing.bridge",
    "BuildError": "errors",
    "Check": "sharing.checks",
    "Frame": "demo.scenes.contract",
    "InputEvent": "demo.scenes.contract",
    "InteropError": "errors",
    "MachineError": "errors",
    "Player": "demo.app.player",
    "PointRenderer": "demo.render.points",
    "Recorder": "video.recorder",
    "Scene": "demo.scenes.contract",
    "SharedBuffer": "sharing.shared",
    "SharedTexture": "sharing.shared",
    "UsageError": "errors",
    "View": "demo.render.view",
    "parameter": "demo.scenes.parameters",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from interop.demo.app.player import Player as Player
    from interop.demo.render.points import PointRenderer as PointRenderer
    from interop.demo.render.view import View as View
    from interop.demo.scenes.contract import Frame as Frame
    from interop.demo.scenes.contract import InputEvent as InputEvent
    from interop.demo.scenes.contract import Scene as Scene
    from interop.demo.scenes.parameters import parameter as parameter
    from interop.errors import AccuracyError as AccuracyError
    from interop.errors import BuildError as BuildError
    from interop.errors import InteropError as InteropError
    from interop.errors import MachineError as MachineError
    from interop.errors import UsageError as UsageError
    from interop.sharing.bridge import Bridge as Bridge
    from interop.sharing.checks import Check as Check
    from interop.sharing.shared import SharedBuffer as SharedBuffer
    from interop.sharing.shared import SharedTexture as SharedTexture
    from interop.video.recorder import Recorder as Recorder
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'interop' has no attribute {name!r}")
        importlib.import_module("interop.system.drivers.caches").replace_unwritable_cache()
        return getattr(importlib.import_module(f"interop.{_HOMES[name]}"), name)

    def __dir__():
        return [*__all__, "__version__"]
