"""Four of CLBlast's routines, through its C interface. Needs libclblast1 and pyopencl."""

import ctypes

import numpy as np
import pyopencl as cl

SIZE, ROW_MAJOR, NOT_TRANSPOSED = 384, 101, 111

library = ctypes.CDLL("libclblast.so.1")
context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
random = np.random.default_rng(1)
flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
a, b, c = (cl.Buffer(context, flags, hostbuf=random.random((SIZE, SIZE), np.float32)) for _ in range(3))


def call(routine, *arguments):
    as_c = {
        int: ctypes.c_size_t,
        float: ctypes.c_float,
        cl.Buffer: lambda buffer: ctypes.c_void_p(buffer.int_ptr),
    }
    converted = [as_c[type(argument)](argument) for argument in arguments]
    status = library[f"CLBlast{routine}"](*converted, ctypes.byref(ctypes.c_void_p(queue.int_ptr)), None)
    assert status == 0, status
    queue.finish()


for _ in range(20):
    shape = ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, SIZE, SIZE, SIZE
    call("Sgemm", *shape, 1.0, a, 0, SIZE, b, 0, SIZE, 0.0, c, 0, SIZE)
    call("Sgemv", ROW_MAJOR, NOT_TRANSPOSED, SIZE, SIZE, 1.0, a, 0, SIZE, b, 0, 1, 0.0, c, 0, 1)
    call("Saxpy", SIZE * SIZE, 0.5, a, 0, 1, c, 0, 1)
    call("Sdot", SIZE * SIZE, c, 0, a, 0, 1, b, 0, 1)
