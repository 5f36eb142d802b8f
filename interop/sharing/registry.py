"""The transports, best first."""

from interop.sharing.copying import Copy
from interop.sharing.external_memory import ExternalMemory
from interop.sharing.gl_sharing import GlSharing
from interop.sharing.mapped import Mapped
from interop.sharing.transport import Transport

TRANSPORTS: dict[str, type[Transport]] = {
    kind.name: kind for kind in (GlSharing, ExternalMemory, Mapped, Copy)
}
