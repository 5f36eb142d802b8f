"""Records a real toolkit's window, which is resized half-way: `python -m tests.video.toolkits TOOLKIT`.

It writes one video for each number of samples and each place of conversion.
"""

import sys

import moderngl

import interop
from interop.sharing.gl import enums as GL
from interop.sharing.gl.calls import Calls
from interop.video import readback
from tests.commands import until

VIDEO_SIZE = (96, 64)
WINDOW_SIZES = [(96, 64), (128, 128)]
NO_MULTISAMPLING = "this driver gives no multisampled window on this screen"
SWAPS_TO_RESIZE = 3  # a driver may resize its buffers one by one, as each is swapped
QUARTERS = {(0, 1): (1, 0, 0), (1, 1): (0, 1, 0), (0, 0): (0, 0, 1), (1, 0): (1, 1, 1)}
STATE = [
    *(GL.READ_FRAMEBUFFER_BINDING, GL.DRAW_FRAMEBUFFER_BINDING, GL.READ_BUFFER, GL.SCISSOR_TEST, GL.VIEWPORT),
    *(GL.PACK_ALIGNMENT, GL.PACK_ROW_LENGTH, GL.PIXEL_PACK_BUFFER_BINDING, GL.ARRAY_BUFFER_BINDING),
    *(GL.ACTIVE_TEXTURE, GL.TEXTURE_BINDING_2D, GL.CURRENT_PROGRAM, GL.VERTEX_ARRAY_BINDING),
    GL.FRAMEBUFFER_SRGB,
]


def state(gl):
    return {query: Calls(gl).integer(query) for query in STATE}


def draw_quarters(framebuffer, size):
    width, height = size[0] // 2, size[1] // 2
    for (column, row), color in QUARTERS.items():
        framebuffer.clear(*color, 1, viewport=(column * width, row * height, width, height))


def draw_and_write(recorder, framebuffer, size, samples):
    gl = framebuffer.ctx
    framebuffer.use()
    draw_quarters(framebuffer, size)
    if samples and not Calls(gl).integer(GL.SAMPLE_BUFFERS):
        sys.exit(NO_MULTISAMPLING)
    before = state(gl)
    gl.clear_errors()
    recorder.write(framebuffer)
    error, after = gl.error, state(gl)
    assert (error, after) == ("GL_NO_ERROR", before), (error, after, before)


def current_context():
    moderngl.init_context()
    return moderngl.get_context()


def in_glfw(recorder, samples, egl=False):
    import glfw

    glfw.init()
    glfw.window_hint(glfw.SAMPLES, samples)
    glfw.window_hint(glfw.CONTEXT_CREATION_API, glfw.EGL_CONTEXT_API if egl else glfw.NATIVE_CONTEXT_API)
    window = glfw.create_window(*WINDOW_SIZES[0], "", None, None)
    glfw.make_context_current(window)
    gl = current_context()
    for size in WINDOW_SIZES:
        glfw.set_window_size(window, *size)
        until(lambda size=size: glfw.poll_events() or glfw.get_framebuffer_size(window) == size)
        gl.screen.viewport = (0, 0, *size)
        for _ in range(SWAPS_TO_RESIZE):
            gl.screen.clear()
            glfw.swap_buffers(window)
        draw_and_write(recorder, gl.screen, size, samples)
    glfw.terminate()


def in_pyglet(recorder, samples):
    import pyglet

    config = pyglet.gl.Config(double_buffer=True, sample_buffers=int(samples > 0), samples=samples)
    try:
        window = pyglet.window.Window(*WINDOW_SIZES[0], config=config, resizable=True)
    except pyglet.window.NoSuchConfigException:
        sys.exit(NO_MULTISAMPLING)
    gl = current_context()
    for size in WINDOW_SIZES:
        window.set_size(*size)
        window.dispatch_events()
        gl.screen.viewport = (0, 0, *size)
        for _ in range(SWAPS_TO_RESIZE):
            gl.screen.clear()
            window.flip()
        draw_and_write(recorder, gl.screen, size, samples)
        window.clear()  # pyglet raises for any error that is pending
    window.close()


def in_qt(recorder, samples, widget):
    from PySide6 import QtGui, QtOpenGL, QtOpenGLWidgets, QtWidgets

    application = QtWidgets.QApplication.instance() or QtWidgets.QApplication()
    remaining, failures = list(WINDOW_SIZES), []

    class View(QtOpenGLWidgets.QOpenGLWidget if widget else QtOpenGL.QOpenGLWindow):
        def initializeGL(self):
            self.gl = current_context()

        def paintGL(self):
            if not remaining or self.size().toTuple() != remaining[0]:
                return
            size = [round(side * self.devicePixelRatio()) for side in remaining.pop(0)]
            try:
                draw_and_write(recorder, self.gl.detect_framebuffer(), size, samples)
            except (Exception, SystemExit) as error:  # Qt would print it and carry on
                failures.append(error)

    view, surface_format = View(), QtGui.QSurfaceFormat()
    surface_format.setSamples(samples)
    if samples:  # so that both profiles are tried
        surface_format.setVersion(3, 3)
        surface_format.setProfile(QtGui.QSurfaceFormat.CoreProfile)
    view.setFormat(surface_format)
    for size in WINDOW_SIZES:
        view.resize(*size)
        view.show()
        until(lambda size=size: application.processEvents() or size not in remaining)
    view.close()
    if failures:
        raise failures[0]


TOOLKITS = {
    "glfw": in_glfw,
    "glfw-egl": lambda recorder, samples: in_glfw(recorder, samples, egl=True),
    "pyglet": in_pyglet,
    "qt-widget": lambda recorder, samples: in_qt(recorder, samples, widget=True),
    "qt-window": lambda recorder, samples: in_qt(recorder, samples, widget=False),
}

if __name__ == "__main__":
    usual = readback.converts_in_gl
    for samples in (0, 4):
        for place in ("gl", "ffmpeg"):

            def converts_in_gl(calls, place=place):
                usual(calls)  # which must leave no error either
                return place == "gl"

            readback.converts_in_gl = converts_in_gl
            with interop.Recorder(f"{samples}-{place}.mp4", VIDEO_SIZE, crf=0) as recorder:
                TOOLKITS[sys.argv[1]](recorder, samples)
