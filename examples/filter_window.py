"""GL draws into a texture, OpenCL finds its edges, and a window that you can resize shows them.

python filter_window.py
"""

from pathlib import Path

import glfw
import moderngl

import interop

if not glfw.init():
    raise SystemExit("This example needs a screen.")
glfw.window_hint(glfw.CONTEXT_VERSION_MAJOR, 3)
glfw.window_hint(glfw.CONTEXT_VERSION_MINOR, 3)
glfw.window_hint(glfw.OPENGL_PROFILE, glfw.OPENGL_CORE_PROFILE)
window = glfw.create_window(640, 400, "Edges", None, None)
glfw.make_context_current(window)
gl = moderngl.create_context()

with interop.Bridge.attach(gl) as bridge:
    find_edges = bridge.program(Path(__file__).with_suffix(".cl")).find_edges
    blobs = gl.vertex_array(bridge.shader(Path(__file__).with_suffix(".glsl")), [])
    size, textures, targets = None, [], []

    while not glfw.window_should_close(window) and not glfw.get_key(window, glfw.KEY_ESCAPE):
        glfw.wait_events_timeout(1 / 60)
        if (now := glfw.get_framebuffer_size(window)) != size and all(now):
            # A shared texture cannot change size: close it and make another.
            for target, texture in zip(targets, textures, strict=True):
                target.release()
                texture.close()
            size = now
            textures = drawn, edges = bridge.texture(size), bridge.texture(size)
            targets = [gl.framebuffer(texture.gl) for texture in textures]

        targets[0].use()
        blobs.program["time"] = glfw.get_time()
        blobs.render(vertices=3)
        with bridge.acquire(drawn, edges):
            find_edges(bridge.queue, size, None, drawn, edges)
        gl.screen.viewport = (0, 0, *size)
        gl.screen.use()
        gl.copy_framebuffer(gl.screen, targets[1])
        glfw.swap_buffers(window)

glfw.terminate()  # after the bridge has closed
