from interop.sharing.bridge import Selection as Plan

__all__ = ["Plan"]
