"""Gives kernels every kind of argument, builds them in every way, checks their results, and kills itself."""

import os
import signal
from pathlib import Path

import numpy as np
import pyopencl as cl

SOURCE = """
typedef struct { char sign; float factor; } Scale;
kernel void overlap(global int *whole, global int *part, global int *absent, Scale scale, local int *scratch) {
    size_t index = get_global_id(0);
    scratch[get_local_id(0)] = part[index];
    part[index] = absent ? 0 : scratch[get_local_id(0)] * scale.sign * scale.factor;
}
kernel void sample(read_only image2d_t from, sampler_t sampler, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, read_imagef(from, sampler, at + 1));
}
kernel void gated(global const int *from, global int *to) { to[get_global_id(0)] = from[get_global_id(0)] + 1; }
kernel void spin(global float *values, int turns) {
    for (int turn = 0; turn < turns; turn++) values[get_global_id(0)] = sqrt(values[get_global_id(0)] + 1);
}
kernel void large(global int *values) { values[0] = 1; }
kernel void shared(global int *values) { values[0] = 1; }
"""
ADD = "kernel void add(global int *values) { values[get_global_id(0)] += AMOUNT; }"

context = cl.create_some_context(interactive=False)
queue, device, flags = cl.CommandQueue(context), context.devices[0], cl.mem_flags
program = cl.Program(context, SOURCE).build()


def buffer(values, more_flags=0):
    return cl.Buffer(context, flags.COPY_HOST_PTR | more_flags, hostbuf=np.asarray(values, np.int32))


def read(memory):
    values = np.empty(memory.size // 4, np.int32)
    cl.enqueue_copy(queue, values, memory)
    return values


parent, kernel = buffer(np.arange(4096)), program.overlap
whole, part = parent.get_sub_region(4096, 8192), parent.get_sub_region(8192, 8192)
kernel.set_args(whole, part, None, np.array((-1, 3), np.dtype("i1,f4", align=True)), cl.LocalMemory(16))
cl.enqueue_nd_range_kernel(queue, kernel.clone(), (8,), (4,), global_work_offset=(4,))
assert read(part)[4] == -3 * 2052

pixels = np.arange(4 * 3 * 4, dtype=np.float32).reshape(3, 4, 4)
image_format = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.FLOAT)
source_flags = flags.COPY_HOST_PTR | flags.HOST_NO_ACCESS
source = cl.create_image(context, source_flags, image_format, (4, 3), hostbuf=pixels)
target = cl.create_image(context, flags.WRITE_ONLY, image_format, (4, 3))
sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
program.sample(queue, (4, 3), None, source, sampler, target)

# The input is written only after the launch has been enqueued.
unordered = cl.CommandQueue(context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
gate, hidden, result = cl.UserEvent(context), buffer([0] * 8, flags.HOST_NO_ACCESS), buffer([0] * 8)
filled = cl.enqueue_fill_buffer(unordered, hidden, np.int32(41), 0, 32, wait_for=[gate])
launched = program.gated(unordered, (8,), None, hidden, result, wait_for=[filled])
gate.set_status(cl.command_execution_status.COMPLETE)
launched.wait()
assert (read(result) == 42).all()

spin, values = program.spin, buffer([0] * 8)
for turns in [1] * 10 + [1, 10_000_000] * 3:
    spin(queue, (8,), (8,), values, np.int32(turns)).wait()

program.large(queue, (1,), None, cl.Buffer(context, flags.READ_WRITE, 2**21))
svm = cl.SVM(cl.csvm_empty(context, 4, np.int32))
program.shared(queue, (1,), None, svm).wait()

Path("my headers/more").mkdir(parents=True)
Path("my headers/more/amount.h").write_text('#pragma once\n#include "../one.h"\n#define AMOUNT ONE\n')
Path("my headers/one.h").write_text("#define ONE 1\n")
os.chdir("my headers")
text = "#define STRING(x) #x\n#define PATH(x) STRING(x)\n#include PATH(FOLDER/amount.h)\n" + ADD
included = cl.Program(context, text).build(["-I", ".", "-D", "FOLDER=more"])
header = cl.Program(context, "#define AMOUNT 2\n")
unit = cl.Program(context, '#include "given.h"\n' + ADD).compile(headers=[("given.h", header)])
binary = cl.Program(context, ADD).build("-D AMOUNT=3").binaries[0]
values = buffer([0])
cached = cl.Program(context, [device], [binary]).build()
for link in Path(os.environ["INTEROP_PROBE_CAPTURES"]).glob("binary-*"):
    link.unlink()  # as if the binary had come with the program
shipped = cl.Program(context, [device], [binary]).build()
for built in (included, cl.link_program(context, [unit]), cached, shipped):
    cl.Kernel(built, "add")(queue, (1,), None, values)
assert read(values)[0] == 9
os.kill(os.getpid(), signal.SIGKILL)
