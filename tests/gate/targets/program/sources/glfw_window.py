"""GLFW and moderngl load GL while they run, and pyopencl brings its own OpenCL loader."""

from pathlib import Path

import glfw
import moderngl
import numpy as np
import pyopencl as cl

queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
kernel = cl.Program(queue.context, Path(__file__).with_name("three_parts.cl").read_text()).build().second
values = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4096)
glfw.init()
window = glfw.create_window(64, 48, "GLFW", None, None)
glfw.make_context_current(window)
gl = moderngl.create_context()
while True:
    kernel(queue, (1024,), None, values, np.int32(10))
    gl.clear(0, 0, 1)
    gl.clear(0, 1, 0, viewport=(8 + round(60 * glfw.get_time()), 24))
    glfw.swap_buffers(window)
