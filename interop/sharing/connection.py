from typing import Any

from interop.sharing.bridge import Bridge


class Connection(Bridge):
    def __init__(self, calls: Any, plan: Any) -> None:
        super().__init__(calls.gl, plan)

    @classmethod
    def owning(cls, display: Any, plan: Any) -> Any:
        return Bridge(display, plan, profiling=plan.profiling)
