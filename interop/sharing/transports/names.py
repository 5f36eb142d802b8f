from interop.sharing.choices import TRANSPORT_NAMES
from interop.sharing.choices import transports_to_try as to_try

__all__ = ["TRANSPORT_NAMES", "to_try"]
