from interop.sharing.cl.loader import status_of

__all__ = ["status_of"]
