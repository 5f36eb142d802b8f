"""Share OpenGL buffers and textures with OpenCL.

The names here are the public library; every module below is internal. They load on first use, so
importing the package starts no driver.
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

_HOMES = {
    "Bridge": "sharing.bridge",
    "BuildError": "errors",
    "InteropError": "errors",
    "MachineError": "errors",
    "Recorder": "video.recorder",
    "UsageError": "errors",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from interop.errors import BuildError as BuildError
    from interop.errors import InteropError as InteropError
    from interop.errors import MachineError as MachineError
    from interop.errors import UsageError as UsageError
    from interop.sharing.bridge import Bridge as Bridge
    from interop.video.recorder import Recorder as Recorder
else:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'interop' has no attribute {name!r}")
        return getattr(importlib.import_module(f"interop.{_HOMES[name]}"), name)

    def __dir__():
        return [*__all__, "__version__"]
