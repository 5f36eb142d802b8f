"""A PyOpenGL program with no moderngl in it. The lines marked NEW let OpenCL fill its vertex buffer.

pip install PyOpenGL
python pyopengl_program.py
"""

import glfw
from OpenGL import GL

import interop

COUNT = 20_000
SOURCE = """
kernel void spiral(global float2 *points, float seconds)
{
    float along = (float)get_global_id(0) / get_global_size(0), angle = 200 * along;
    float radius = along * (0.85f + 0.1f * sin(5.02f * angle + 3 * seconds));
    points[get_global_id(0)] = radius * (float2)(cos(angle), sin(angle));
}
"""

glfw.init()
window = glfw.create_window(500, 500, "Spiral", None, None)
glfw.make_context_current(window)

vertices = GL.glGenBuffers(1)
GL.glBindBuffer(GL.GL_ARRAY_BUFFER, vertices)
GL.glBufferData(GL.GL_ARRAY_BUFFER, COUNT * 8, None, GL.GL_DYNAMIC_DRAW)
GL.glEnableClientState(GL.GL_VERTEX_ARRAY)
GL.glVertexPointer(2, GL.GL_FLOAT, 0, None)
GL.glColor3f(0.4, 0.9, 1)

with interop.Bridge.attach() as bridge:  # NEW
    points = bridge.share(vertices, target=GL.GL_ARRAY_BUFFER)  # NEW
    spiral = bridge.program(SOURCE).spiral  # NEW
    while not glfw.window_should_close(window) and not glfw.get_key(window, glfw.KEY_ESCAPE):
        with bridge.acquire(points):  # NEW: in place of NumPy and glBufferSubData
            spiral(bridge.queue, (COUNT,), None, points, glfw.get_time())
        GL.glViewport(0, 0, *glfw.get_framebuffer_size(window))
        GL.glClear(GL.GL_COLOR_BUFFER_BIT)
        GL.glDrawArrays(GL.GL_LINE_STRIP, 0, COUNT)
        glfw.swap_buffers(window)
        glfw.poll_events()
glfw.terminate()
