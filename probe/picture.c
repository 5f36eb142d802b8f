/* Reading the frame that is about to be shown, or the one that was last drawn offscreen, between turns.
 *
 * It leaves GL's state as it was. It touches only state that this context has, and never calls glGetError, so
 * the error flag stays too. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "steps.h"

enum { UNREAD_BYTE = 0xA7 };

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
}

static struct window current_window(void)
{
    if (EGL(eglGetCurrentContext) && EGL(eglGetCurrentContext)())
        return (struct window){true, (word)EGL(eglGetCurrentDisplay)(), EGL(eglGetCurrentSurface)(EGL_DRAW)};
    return (struct window){false, (word)GLX(glXGetCurrentDisplay)(), GLX(glXGetCurrentDrawable)()};
}

static int integer(unsigned name)
{
    int value = 0;
    GL(glGetIntegerv)(name, &value);
    return value;
}

/* Whether the context is of this version of GL or GLES or later, or has the extension. 0 is no version. */
static bool has(int in_gl, int in_es, const char *extension)
{
    struct gl_version version = current_gl_version();
    int since = version.is_es ? in_es : in_gl;
    return (since && version.number >= since) || (extension && has_gl_extension(extension));
}

static bool has_fixed_functions(void)
{
    struct gl_version version = current_gl_version();
    if (version.is_es || version.number < 30)
        return !version.is_es;
    if (version.number == 30)
        return !(integer(GL_CONTEXT_FLAGS) & GL_CONTEXT_FLAG_FORWARD_COMPATIBLE_BIT);
    if (version.number == 31)
        return has_gl_extension("GL_ARB_compatibility");
    return integer(GL_CONTEXT_PROFILE_MASK) & GL_CONTEXT_COMPATIBILITY_PROFILE_BIT;
}

static bool has_two_framebuffers(void)
{
    return has(30, 30, "GL_ARB_framebuffer_object") || has_gl_extension("GL_EXT_framebuffer_blit") ||
           has_gl_extension("GL_NV_framebuffer_blit") || has_gl_extension("GL_ANGLE_framebuffer_blit");
}

/* The state that the probe has changed, with the program's values. */
struct changes {
    size_t count;
    struct change {
        void (*set)(unsigned name, double value);
        unsigned name;
        double value;
    } made[32];
};

static void bind_framebuffer(unsigned binding, double framebuffer)
{
    unsigned target = binding == GL_READ_FRAMEBUFFER_BINDING ? GL_READ_FRAMEBUFFER : GL_DRAW_FRAMEBUFFER;
    if (!has_two_framebuffers())
        target = GL_FRAMEBUFFER;
    if (has(30, 20, "GL_ARB_framebuffer_object"))
        GL(glBindFramebuffer)(target, (unsigned)framebuffer);
    else if (current_gl_version().is_es)
        GL(glBindFramebufferOES)(target, (unsigned)framebuffer);
    else
        GL(glBindFramebufferEXT)(target, (unsigned)framebuffer);
}

static void bind_pack_buffer(unsigned binding, double buffer)
{
    (void)binding;
    GL(glBindBuffer)(GL_PIXEL_PACK_BUFFER, (unsigned)buffer);
}

static void set_read_buffer(unsigned name, double buffer)
{
    (void)name;
    GL(glReadBuffer)((unsigned)buffer);
}

static void set_packing(unsigned name, double value)
{
    GL(glPixelStorei)(name, (int)value);
}

static void set_transfer(unsigned name, double value)
{
    GL(glPixelTransferf)(name, (float)value);
}

static void change(struct changes *changes, void (*set)(unsigned, double), unsigned name, double wanted)
{
    float fraction = 0;
    if (set == set_transfer)
        GL(glGetFloatv)(name, &fraction);
    double value = set == set_transfer ? (double)fraction : (double)(unsigned)integer(name);
    if (value != wanted) {
        changes->made[changes->count++] = (struct change){set, name, value};
        set(name, wanted);
    }
}

/* The read buffer belongs to the framebuffer that is read, and most queries to the one that is drawn on. */
static void choose_framebuffer(struct changes *changes, unsigned framebuffer)
{
    if (has_two_framebuffers())
        change(changes, bind_framebuffer, GL_READ_FRAMEBUFFER_BINDING, framebuffer);
    if (has(30, 20, "GL_EXT_framebuffer_object") || has_gl_extension("GL_OES_framebuffer_object"))
        change(changes, bind_framebuffer, GL_FRAMEBUFFER_BINDING, framebuffer);
}

static int of_attachment(unsigned attachment, unsigned name)
{
    int value = 0;
    GL(glGetFramebufferAttachmentParameteriv)(GL_FRAMEBUFFER, attachment, name, &value);
    return value;
}

static void bind_renderbuffer(unsigned binding, double renderbuffer)
{
    (void)binding;
    GL(glBindRenderbuffer)(GL_RENDERBUFFER, (unsigned)renderbuffer);
}

/* False unless its first color buffer can be read as bytes. A texture tells its size only from GL 4.5 on. */
static bool choose_object(struct changes *changes, unsigned framebuffer, int *width, int *height)
{
    if (!has(30, 20, "GL_ARB_framebuffer_object") || !GL(glIsFramebuffer)(framebuffer))
        return false;
    choose_framebuffer(changes, framebuffer);
    if (GL(glCheckFramebufferStatus)(GL_FRAMEBUFFER) != GL_FRAMEBUFFER_COMPLETE || integer(GL_SAMPLE_BUFFERS))
        return false;
    unsigned attachment = has(20, 30, NULL) ? (unsigned)integer(GL_DRAW_BUFFER0) : GL_COLOR_ATTACHMENT0;
    int kind = attachment ? of_attachment(attachment, GL_FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE) : 0;
    if (!kind)
        return false;
    if (has(20, 30, NULL)) {
        int type = of_attachment(attachment, GL_FRAMEBUFFER_ATTACHMENT_COMPONENT_TYPE);
        if (type == GL_INT || type == GL_UNSIGNED_INT || (type == GL_FLOAT && current_gl_version().is_es))
            return false;
        change(changes, set_read_buffer, GL_READ_BUFFER, attachment);
    }
    unsigned object = (unsigned)of_attachment(attachment, GL_FRAMEBUFFER_ATTACHMENT_OBJECT_NAME);
    if (kind == GL_RENDERBUFFER) {
        change(changes, bind_renderbuffer, GL_RENDERBUFFER_BINDING, object);
        GL(glGetRenderbufferParameteriv)(GL_RENDERBUFFER, GL_RENDERBUFFER_WIDTH, width);
        GL(glGetRenderbufferParameteriv)(GL_RENDERBUFFER, GL_RENDERBUFFER_HEIGHT, height);
    } else if (has(45, 0, "GL_ARB_direct_state_access")) {
        int level = of_attachment(attachment, GL_FRAMEBUFFER_ATTACHMENT_TEXTURE_LEVEL);
        GL(glGetTextureLevelParameteriv)(object, level, GL_TEXTURE_WIDTH, width);
        GL(glGetTextureLevelParameteriv)(object, level, GL_TEXTURE_HEIGHT, height);
    }
    return true;
}

/* GLES calls even a single buffer the back one. */
static bool choose_window(struct changes *changes, struct window window, int *width, int *height)
{
    if (!window.surface)
        return false;
    query_size(window, width, height);
    choose_framebuffer(changes, 0);
    if (has(10, 30, NULL)) {
        bool has_back = current_gl_version().is_es || integer(GL_DOUBLEBUFFER);
        change(changes, set_read_buffer, GL_READ_BUFFER, has_back ? GL_BACK : GL_FRONT);
    }
    return true;
}

static void choose_plain_pixels(struct changes *changes)
{
    if (has(21, 30, "GL_ARB_pixel_buffer_object") || has(0, 0, "GL_NV_pixel_buffer_object"))
        change(changes, bind_pack_buffer, GL_PIXEL_PACK_BUFFER_BINDING, 0);
    change(changes, set_packing, GL_PACK_ALIGNMENT, 4);
    if (has(10, 30, "GL_NV_pack_subimage")) {
        change(changes, set_packing, GL_PACK_ROW_LENGTH, 0);
        change(changes, set_packing, GL_PACK_SKIP_ROWS, 0);
        change(changes, set_packing, GL_PACK_SKIP_PIXELS, 0);
    }
    if (has_gl_extension("GL_MESA_pack_invert"))
        change(changes, set_packing, GL_PACK_INVERT_MESA, 0);
    if (has_gl_extension("GL_ANGLE_pack_reverse_row_order"))
        change(changes, set_packing, GL_PACK_REVERSE_ROW_ORDER_ANGLE, 0);
    if (!has_fixed_functions())
        return;
    static const unsigned scales[] = {GL_RED_SCALE, GL_GREEN_SCALE, GL_BLUE_SCALE},
                          biases[] = {GL_RED_BIAS, GL_GREEN_BIAS, GL_BLUE_BIAS};
    change(changes, set_transfer, GL_MAP_COLOR, 0);
    for (size_t index = 0; index < LENGTH(scales); index++) {
        change(changes, set_transfer, scales[index], 1);
        change(changes, set_transfer, biases[index], 0);
    }
}

/* A context may read from another surface than the one that it draws on. Return that one, after making
 * `wanted` the surface to read from, or with none the one that is drawn on. */
static word exchange_read_surface(struct window window, word wanted)
{
    void *display = (void *)window.display;
    if (window.is_egl) {
        word drawn = EGL(eglGetCurrentSurface)(EGL_DRAW), read = EGL(eglGetCurrentSurface)(EGL_READ);
        if (read != (wanted ?: drawn))
            EGL(eglMakeCurrent)(display, drawn, wanted ?: drawn, EGL(eglGetCurrentContext)());
        return read;
    }
    if (!GLX(glXGetCurrentReadDrawable))
        return 0;
    word drawn = GLX(glXGetCurrentDrawable)(), read = GLX(glXGetCurrentReadDrawable)();
    if (read != (wanted ?: drawn))
        GLX(glXMakeContextCurrent)(display, drawn, wanted ?: drawn, GLX(glXGetCurrentContext)());
    return read;
}

/* NULL if the driver left the pixels untouched, as it does after an error. */
static unsigned char *read_pixels(int width, int height)
{
    size_t size = (size_t)width * (size_t)height * 4;
    unsigned char *pixels = size ? malloc(size) : NULL;
    if (!pixels)
        return NULL;
    memset(pixels, UNREAD_BYTE, size);
    GL(glReadPixels)(0, 0, width, height, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    if (pixels[0] != UNREAD_BYTE || memcmp(pixels, pixels + 1, size - 1))
        return pixels;
    free(pixels);
    return NULL;
}

static unsigned char *take_picture(struct window window, unsigned framebuffer, int *width, int *height)
{
    struct changes changes = {0};
    unsigned char *pixels = NULL;
    word read_surface = exchange_read_surface(window, 0);
    if (framebuffer ? choose_object(&changes, framebuffer, width, height)
                    : choose_window(&changes, window, width, height)) {
        if (*width <= 0 || *height <= 0) {
            int viewport[4] = {0};
            GL(glGetIntegerv)(GL_VIEWPORT, viewport);
            *width = viewport[0] + viewport[2];
            *height = viewport[1] + viewport[3];
        }
        choose_plain_pixels(&changes);
        pixels = *width > 0 && *height > 0 ? read_pixels(*width, *height) : NULL;
    }
    for (struct change *made = changes.made + changes.count; made > changes.made; made--)
        made[-1].set(made[-1].name, made[-1].value);
    exchange_read_surface(window, read_surface);
    return pixels;
}

/* The pixels go into a file, as RGBA from the bottom row up. A size of 0 says that there are none. A frame
 * that was drawn offscreen need not hold colors, and is then one black pixel. */
void send_picture(struct window window)
{
    int width = 0, height = 0;
    unsigned char *pixels = NULL;
    bool is_offscreen = !window.display, is_written = false;
    if (current_gl_version().number)
        pixels = is_offscreen ? take_picture(current_window(), framebuffer_drawn_last(), &width, &height)
                              : take_picture(window, 0, &width, &height);
    if (!pixels && is_offscreen) {
        width = height = 1;
        pixels = calloc(1, 4);
    }
    if (pixels) {
        size_t size = (size_t)width * (size_t)height * 4;
        int file = open_in_folder("picture", O_WRONLY | O_CREAT | O_TRUNC);
        is_written = write(file, pixels, size) == (ssize_t)size;
        close(file);
    }
    free(pixels);
    struct message message;
    FILE *out = begin_message(&message, "Picture");
    put_number(out, "width", is_written ? width : 0);
    put_number(out, "height", is_written ? height : 0);
    send_reply(&message);
}
