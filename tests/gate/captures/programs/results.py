"""Kernels that do one thing, and another when they are built with -D LATER, as a second driver might."""

import numpy as np
import pyopencl as cl

SOURCE = """
#ifndef LATER
#define LATER 0
#endif
#define I get_global_id(0)
kernel void twice(global const float *from, global float *to) { to[I] = 2 * from[I]; }
kernel void in_bytes(global const float *from, global uchar *to) {
    ((global float *)to)[I] = from[I] * (LATER ? 1.00001f : 1);
}
kernel void new_nan(global const float *from, global float *to) { to[I] = LATER && I == 7 ? NAN : from[I]; }
kernel void unwritten(global const float *from, global int *to) { if (!LATER || I < 200) to[I] = I + 1; }
kernel void last_wins(global const float *from, global int *to) { atomic_xchg(to, LATER ? 256 - I : I + 1); }
kernel void nan_wins(global const float *from, global float *to) {
    if (I == 0) to[1] = LATER ? NAN : 1;
    atomic_xchg(to, from[I]);
}
kernel void append(global const float *from, global int *to) {
    if (I < 100) to[atomic_inc(to)] = LATER ? 99 - I : I;
}
kernel void chaos(global const float *from, global float *to) {
    float x = from[I] * (LATER ? 1.0000002f : 1);
    for (int turn = 0; turn < 100; turn++)
        x = 3.9f * x * (1 - x);
    to[I] = x;
}
kernel void hash(global const float *from, global uint *to) {
    to[I] = as_uint(from[I]) * 2654435761u + (LATER && I == 7);
}
kernel void idle(global const float *from, global float *to) { if (from[I] < 0) to[I] = 1; }
"""
WHOLE_NUMBERS = """
#ifndef LATER
#define LATER 0
#endif
kernel void sums(global const int *from, global long *to) { to[get_global_id(0) / 2] = 5000000000 + LATER; }
"""

context = cl.create_some_context(interactive=False)
queue, flags = cl.CommandQueue(context), cl.mem_flags.COPY_HOST_PTR
inputs = cl.Buffer(context, flags, hostbuf=np.linspace(0.1, 0.9, 256, dtype=np.float32))
programs = [cl.Program(context, source).build() for source in (SOURCE, WHOLE_NUMBERS)]
for kernel in [kernel for program in programs for kernel in program.all_kernels()]:
    # `unwritten` finds its right result in place.
    outputs = cl.Buffer(context, flags, hostbuf=np.arange(1, 257, dtype=np.int32))
    kernel(queue, (256,), (256,), inputs, outputs).wait()
