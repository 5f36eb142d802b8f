"""The transports, best first."""

from interop.sharing.transports.copying import Copy
from interop.sharing.transports.external_memory import ExternalMemory
from interop.sharing.transports.gl_sharing import GlSharing
from interop.sharing.transports.mapped import Mapped
from interop.sharing.transports.transport import Transport

TRANSPORTS: dict[str, type[Transport]] = {
    kind.name: kind for kind in (GlSharing, ExternalMemory, Mapped, Copy)
}
