/* An EGL program that shows red over blue, and swaps with every state that could spoil a picture of that. It
 * exits if that state or its error flag changes. Its arguments are core, compatibility or es, and its
 * samples. */
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <GL/gl.h>
#include <X11/Xlib.h>
#include <stdlib.h>
#include <string.h>

static int integer(GLenum name)
{
    int value = -1;
    glGetIntegerv(name, &value);
    return value;
}

static void fill(int bottom, float red, float blue)
{
    glScissor(0, bottom, 64, 24);
    glClearColor(red, 0, blue, 1);
    glClear(GL_COLOR_BUFFER_BIT);
}

int main(int count, char **arguments)
{
    int is_es = !strcmp(arguments[1], "es"), is_core = !strcmp(arguments[1], "core");
    int is_compatible = !is_es && !is_core;
    Display *x11 = XOpenDisplay(NULL);
    Window window = XCreateSimpleWindow(x11, DefaultRootWindow(x11), 0, 0, 64, 48, 0, 0, 0);
    XMapWindow(x11, window);
    EGLDisplay display = eglGetDisplay(x11);
    eglInitialize(display, NULL, NULL);
    eglBindAPI(is_es ? EGL_OPENGL_ES_API : EGL_OPENGL_API);
    EGLint wanted[] = {EGL_SAMPLES, atoi(arguments[2]), EGL_RED_SIZE,
                       8,           EGL_SURFACE_TYPE,   EGL_WINDOW_BIT | EGL_PBUFFER_BIT,
                       EGL_NONE};
    EGLConfig config;
    eglChooseConfig(display, wanted, &config, 1, &count);
    EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, is_core ? 3 : 0, EGL_NONE};
    EGLSurface shown = eglCreateWindowSurface(display, config, window, NULL);
    EGLSurface other =
        eglCreatePbufferSurface(display, config, (EGLint[]){EGL_WIDTH, 64, EGL_HEIGHT, 48, EGL_NONE});
    if (!count || !eglMakeCurrent(display, shown, other, eglCreateContext(display, config, NULL, version)))
        return 2;

    GLuint framebuffers[2], buffer;
    glGenFramebuffers(2, framebuffers);
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_PIXEL_PACK_BUFFER, buffer);
    glPixelStorei(GL_PACK_ROW_LENGTH, 7);
    glPixelStorei(GL_PACK_SKIP_ROWS, 5);
    if (is_compatible)
        glPixelTransferf(GL_RED_SCALE, 0);
    glEnable(GL_SCISSOR_TEST);
    for (int frame = 0;; frame++) {
        fill(0, 0, 1);
        fill(24, 1, 0);
        if (frame % 2)
            eglMakeCurrent(display, shown, shown, eglGetCurrentContext());
        glReadBuffer(GL_NONE);
        glBindFramebuffer(GL_READ_FRAMEBUFFER, framebuffers[0]);
        glBindFramebuffer(GL_DRAW_FRAMEBUFFER, framebuffers[1]);
        if (frame % 2)
            glEnable(0);
        eglSwapBuffers(display, shown);
        if (glGetError() != (frame % 2 ? GL_INVALID_ENUM : GL_NO_ERROR))
            return 3;
        if (integer(GL_READ_FRAMEBUFFER_BINDING) != framebuffers[0] ||
            integer(GL_DRAW_FRAMEBUFFER_BINDING) != framebuffers[1] ||
            eglGetCurrentSurface(EGL_READ) != (frame % 2 ? shown : other))
            return 4;
        glBindFramebuffer(GL_FRAMEBUFFER, 0);
        if (integer(GL_READ_BUFFER) != GL_NONE || integer(GL_PIXEL_PACK_BUFFER_BINDING) != buffer ||
            integer(GL_PACK_ROW_LENGTH) != 7 || (is_compatible && integer(GL_RED_SCALE)))
            return 5;
        eglMakeCurrent(display, shown, other, eglGetCurrentContext());
    }
}
