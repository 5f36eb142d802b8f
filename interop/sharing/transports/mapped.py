"""A persistently mapped GL buffer, which a CPU device computes in directly."""

import ctypes
from contextlib import ExitStack

import numpy as np
import pyopencl as cl

from interop.errors import MachineError
from interop.sharing.cl import quirks
from interop.sharing.gl import enums as GL
from interop.sharing.gl.calls import Calls
from interop.sharing.transports.transport import ACCESS_FLAGS, DeclinedError, Storage, Transport

_MAP_FLAGS = GL.MAP_READ_BIT | GL.MAP_WRITE_BIT | GL.MAP_PERSISTENT_BIT | GL.MAP_COHERENT_BIT


class Mapped(Transport):
    name = "mapped"
    buffers_can_be_mapped = False  # they already are

    @staticmethod
    def obstacle(calls: Calls, device: cl.Device) -> str:
        if not quirks.computes_in_host_memory(device):
            return "it is for CPU devices"
        if "GL_ARB_buffer_storage" not in calls.gl.extensions:
            return "GL lacks GL_ARB_buffer_storage"
        return ""

    def buffer(self, size_bytes: int, access: str, cleanup: ExitStack) -> Storage:
        calls = self.calls
        buffer = self._bound_buffer(size_bytes, cleanup)  # deleting it unmaps it
        calls.glBufferStorage(GL.ARRAY_BUFFER, size_bytes, None, _MAP_FLAGS | GL.CLIENT_STORAGE_BIT)
        if not (address := calls.glMapBufferRange(GL.ARRAY_BUFFER, 0, size_bytes, _MAP_FLAGS)):
            raise MachineError(f"GL could not map {size_bytes:,} bytes ({self.gl.error}).")
        memory = np.ctypeslib.as_array((ctypes.c_ubyte * size_bytes).from_address(address))
        memory[0] = 1
        handle = cl.Buffer(self.context, ACCESS_FLAGS[access] | cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
        # A driver may work in a copy of memory that is not aligned to its liking, buffer by buffer.
        cl.enqueue_fill_buffer(self.queue, handle, np.zeros(1, np.uint8), 0, 1).wait()
        if memory[0]:
            handle.release()
            raise DeclinedError("the OpenCL driver works in a copy of GL's memory")
        return Storage(buffer, handle, access)
