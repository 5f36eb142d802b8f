from interop.sharing.bridge import TRANSPORTS

__all__ = ["TRANSPORTS"]
