/* A small GLX program that does what its argument says. With "well", it only draws a moving bar. */
#define GL_GLEXT_PROTOTYPES
#include <GL/glx.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char *manner;
static pthread_barrier_t in_step;
static volatile sig_atomic_t was_asked_to_end;

static int is(const char *name)
{
    return !strcmp(manner, name);
}

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static Window open_window(Display *display, XVisualInfo *visual)
{
    Window root = DefaultRootWindow(display);
    XSetWindowAttributes attributes = {.colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    Window window = XCreateWindow(display, root, 0, 0, 64, 48, 0, visual->depth, InputOutput, visual->visual,
                                  CWColormap | CWBorderPixel, &attributes);
    XMapWindow(display, window);
    return window;
}

static void note_signal(int number)
{
    was_asked_to_end = number;
}

static void misbehave(Display *display, int frame)
{
    XEvent event;
    if (frame == 8 && is("crashes")) {
        fputs("about to crash\n", stderr);
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    if (frame == 8 && is("fails")) {
        puts("out of cheese");
        exit(3);
    }
    if ((frame == 3 && is("exits")) || (frame == 40 && is("is-short")))
        exit(0);
    while (frame == 8 && is("hangs"))
        getpid();
    while (frame == 2 && is("waits"))
        XNextEvent(display, &event);
    if (is("spins"))
        for (double started = now_seconds(); now_seconds() < started + 0.0495;)
            ;
    if (is("needs-time") && time(NULL) < 1750000000)
        exit(4);
    if (is("threads"))
        pthread_barrier_wait(&in_step);
    if (is("sleeps"))
        usleep(50000);
    if (frame == 1 && is("clears-texture")) {
        glBindTexture(GL_TEXTURE_2D, 1);
        glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA, 8, 8, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    }
    if (is("clears-texture"))
        glClearTexImage(1, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    if (is("locks") || is("stays"))
        signal(SIGTERM, note_signal);
    if (was_asked_to_end && is("locks") && frame % 4 == 0)
        exit(unlink(getenv("LOCK")));
}

static void *draw(void *unused)
{
    Display *display = XOpenDisplay(NULL);
    XVisualInfo *visual =
        glXChooseVisual(display, 0, (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, GLX_RED_SIZE, 8, None});
    GLXContext context = glXCreateContext(display, visual, NULL, True);
    Window windows[] = {open_window(display, visual), open_window(display, visual)};
    double started = now_seconds();
    for (int frame = 1;; frame++) {
        Window window = windows[is("windows") ? frame % 2 : 1];
        glXMakeCurrent(display, window, context);
        misbehave(display, frame);
        glClear(GL_COLOR_BUFFER_BIT);
        if (!is("is-empty")) { /* a red bar in the upper half, which grows by a pixel in 1/60 s */
            float right = -1 + (8 + 60 * (now_seconds() - started)) / 32;
            glColor3f(1, 0, 0);
            glBegin(GL_QUADS);
            glVertex2f(-1, 0);
            glVertex2f(right, 0);
            glVertex2f(right, 1);
            glVertex2f(-1, 1);
            glEnd();
        }
        if (glGetError())
            exit(9);
        if (!is("never-swaps"))
            glXSwapBuffers(display, window);
    }
    return unused;
}

int main(int count, char **arguments)
{
    manner = count > 1 ? arguments[1] : "well";
    XInitThreads();
    pthread_t thread;
    pthread_barrier_init(&in_step, NULL, 2);
    if (is("threads"))
        pthread_create(&thread, NULL, draw, NULL);
    if (is("processes"))
        fork();
    draw(NULL);
}
