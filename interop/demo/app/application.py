"""This goes once nothing imports it."""

from typing import Any

from interop.sharing.bridge import Bridge


class _Application:
    def __call__(self, bridge: Any) -> Any:
        bridge.bridge, bridge.connection = bridge, bridge
        return bridge

    def connect(
        self, display: str = "auto", device: Any = None, transport: str = "auto", profiling: bool = False
    ) -> Any:
        from interop.sharing import selection

        return self(Bridge(*selection.connect(display, device, transport), profiling=profiling))


Application = _Application()
