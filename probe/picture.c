/* Reading the frame that is about to be shown, between turns, and leaving GL's state as it was. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "probe.h"

static int ignore_error(void *display, void *error)
{
    (void)display, (void)error;
    return 0;
}

/* Before GLX 1.3 a plain window was no drawable that could be asked, and an X error ends the program. */
static void query_glx_size(struct window window, unsigned *width, unsigned *height)
{
    if (!GLX(glXQueryDrawable) || !X11(XSetErrorHandler))
        return;
    error_handler *programs_own = X11(XSetErrorHandler)(ignore_error);
    GLX(glXQueryDrawable)((void *)window.display, window.surface, GLX_WIDTH, width);
    GLX(glXQueryDrawable)((void *)window.display, window.surface, GLX_HEIGHT, height);
    X11(XSetErrorHandler)(programs_own);
}

static void query_size(struct window window, int *width, int *height)
{
    if (window.is_egl && EGL(eglQuerySurface)) {
        EGL(eglQuerySurface)((void *)window.display, (void *)window.surface, EGL_WIDTH, width);
        EGL(eglQuerySurface)((void *)window.display, (void *)window.surface, EGL_HEIGHT, height);
    } else if (!window.is_egl) {
        query_glx_size(window, (unsigned *)width, (unsigned *)height);
    }
    if (*width <= 0 || *height <= 0) {
        int viewport[4] = {0};
        GL(glGetIntegerv)(GL_VIEWPORT, viewport);
        *width = viewport[2];
        *height = viewport[3];
    }
}

static int integer(unsigned name)
{
    int value = 0;
    GL(glGetIntegerv)(name, &value);
    return value;
}

/* It asks only for state that this version of GL has, since the program would see the error. */
static void read_pixels(struct gl_version version, int width, int height, void *pixels)
{
    static const unsigned packing[] = {GL_PACK_ALIGNMENT, GL_PACK_ROW_LENGTH, GL_PACK_SKIP_ROWS,
                                       GL_PACK_SKIP_PIXELS};
    bool is_old_es = version.is_es && version.major < 3;
    size_t packing_count = is_old_es ? 1 : LENGTH(packing);
    unsigned target = version.major < 3 ? GL_FRAMEBUFFER : GL_READ_FRAMEBUFFER;
    int framebuffer = 0, buffer = 0, packed[LENGTH(packing)];
    if (version.major >= 2)
        framebuffer = integer(version.major < 3 ? GL_FRAMEBUFFER_BINDING : GL_READ_FRAMEBUFFER_BINDING);
    if (version.major >= 2 && !is_old_es)
        buffer = integer(GL_PIXEL_PACK_BUFFER_BINDING);

    if (framebuffer)
        GL(glBindFramebuffer)(target, 0);
    if (buffer)
        GL(glBindBuffer)(GL_PIXEL_PACK_BUFFER, 0);
    for (size_t index = 0; index < packing_count; index++) {
        packed[index] = integer(packing[index]);
        GL(glPixelStorei)(packing[index], packing[index] == GL_PACK_ALIGNMENT ? 4 : 0);
    }
    GL(glReadPixels)(0, 0, width, height, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    for (size_t index = 0; index < packing_count; index++)
        GL(glPixelStorei)(packing[index], packed[index]);
    if (buffer)
        GL(glBindBuffer)(GL_PIXEL_PACK_BUFFER, (unsigned)buffer);
    if (framebuffer)
        GL(glBindFramebuffer)(target, (unsigned)framebuffer);
}

/* The pixels go into a file, as RGBA from the bottom row up. A size of 0 says that there are none. */
void send_picture(struct window window)
{
    int width = 0, height = 0;
    struct gl_version version = current_gl_version();
    if (version.major)
        query_size(window, &width, &height);
    size_t size = (size_t)width * (size_t)height * 4;
    void *pixels = size ? calloc(size, 1) : NULL;
    bool is_written = false;
    if (pixels) {
        read_pixels(version, width, height, pixels);
        int file = open_in_folder("picture", O_WRONLY | O_CREAT | O_TRUNC);
        is_written = write(file, pixels, size) == (ssize_t)size;
        close(file);
        free(pixels);
    }
    struct message message;
    FILE *out = begin_message(&message, "Picture");
    put_number(out, "width", is_written ? width : 0);
    put_number(out, "height", is_written ? height : 0);
    send_reply(&message);
}
