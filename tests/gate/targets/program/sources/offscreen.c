/* Draws a red square on blue with no window. Its first argument names its habit.
 *
 *   finish    draws into a framebuffer object of 48x32, unbinds it, and calls glFinish
 *   read      reads the pixels in place of glFinish
 *   fence     waits for a fence
 *   pbuffer   draws on a pbuffer
 *   depth     draws into a depth buffer alone
 *   once      is like `read`, and ends after one frame. The others end after 40
 *   loading   is like `pbuffer`, and then swaps without end
 *
 * It ends with 1 if it finds an error, or that its state has changed.
 */
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <GL/glext.h>
#include <string.h>

enum { WIDTH = 48, HEIGHT = 32, FRAMES = 40 };
static const char *habit;

static int has(const char *name)
{
    return !strcmp(habit, name);
}

static GLuint new_framebuffer(void)
{
    GLuint framebuffer, storage;
    glGenRenderbuffers(1, &storage);
    glBindRenderbuffer(GL_RENDERBUFFER, storage);
    glRenderbufferStorage(GL_RENDERBUFFER, has("depth") ? GL_DEPTH_COMPONENT24 : GL_RGBA8, WIDTH, HEIGHT);
    glBindRenderbuffer(GL_RENDERBUFFER, 0);
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    GLenum attachment = has("depth") ? GL_DEPTH_ATTACHMENT : GL_COLOR_ATTACHMENT0;
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, attachment, GL_RENDERBUFFER, storage);
    return framebuffer;
}

static int is_bound(GLenum binding)
{
    GLint name;
    glGetIntegerv(binding, &name);
    return name;
}

int main(int count, char **words)
{
    habit = count > 1 ? words[1] : "finish";
    EGLDisplay display = eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
    EGLConfig config;
    EGLint wanted[] = {
        EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE, EGL_OPENGL_BIT, EGL_RED_SIZE, 8, EGL_NONE};
    eglInitialize(display, NULL, NULL);
    eglChooseConfig(display, wanted, &config, 1, &count);
    eglBindAPI(EGL_OPENGL_API);
    EGLint size[] = {EGL_WIDTH, WIDTH, EGL_HEIGHT, HEIGHT, EGL_NONE};
    EGLSurface surface =
        has("pbuffer") || has("loading") ? eglCreatePbufferSurface(display, config, size) : NULL;
    if (!eglMakeCurrent(display, surface, surface, eglCreateContext(display, config, NULL, NULL)))
        return 1;
    GLuint framebuffer = surface ? 0 : new_framebuffer();
    static unsigned char pixels[WIDTH * HEIGHT * 4];
    for (int frame = 0; has("loading") || frame < (has("once") ? 1 : FRAMES); frame++) {
        glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
        glViewport(0, 0, WIDTH, HEIGHT);
        glClearColor(0, 0, 1, 1);
        glClear(GL_COLOR_BUFFER_BIT);
        glColor3f(1, 0, 0);
        glRectf(-1, 0, 0, 1);
        if (has("read") || has("once"))
            glReadPixels(0, 0, WIDTH, HEIGHT, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
        glBindFramebuffer(GL_FRAMEBUFFER, 0);
        glViewport(0, 0, 1, 1);
        if (has("fence"))
            glClientWaitSync(glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0), GL_SYNC_FLUSH_COMMANDS_BIT, -1);
        else if (frame >= FRAMES)
            eglSwapBuffers(display, surface);
        else if (!has("read"))
            glFinish();
        if (glGetError() || is_bound(GL_FRAMEBUFFER_BINDING) || is_bound(GL_RENDERBUFFER_BINDING))
            return 1;
    }
}
