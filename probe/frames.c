/* Taking turns. The program stops just before a swap, and goes on for as many frames as its parent asks.
 *
 * A turn ends when its work is finished on the devices, so that none of it runs in the other side's turn. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

#define MAX_RELEASE_NS                                                                                       \
    (30 * SECOND_NS) /* after which the parent must have died, or it would have killed us */

/* It is held while the program is stopped, so that other threads stop at their next swap. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_connected;
static _Atomic int64_t released_ns; /* when the parent hung up, so that the program can answer its SIGTERM */
static pthread_t last_thread;
static word last_surface;
static atomic_long
    collisions; /* of two threads at a swap. The lock is unfair, so one may never get through */

static struct turn {
    long count, done;
    int64_t *frame_ns, started_ns;
    long pause_ns; /* in every other frame. Under vsync it costs nothing, or a whole period */
    long thread_changes, window_changes;
} turn;

bool has_drawn_frames(void)
{
    return is_connected;
}

void forget_frames(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    is_connected = false;
}

static void finish(void)
{
    wait_for_queues();
    if (GL(glFinish))
        GL(glFinish)();
}

static void send_frames(void)
{
    struct message message;
    FILE *out = begin_message(&message, "Frames");
    fputs(",\"frame_ns\":[", out);
    for (long index = 0; index < turn.done; index++)
        fprintf(out, index ? ",%lld" : "%lld", (long long)turn.frame_ns[index]);
    fputc(']', out);
    put_number(out, "stopped_ns", now_ns());
    put_number(out, "thread_changes", turn.thread_changes + collisions);
    put_number(out, "window_changes", turn.window_changes);
    put_counts(out);
    if (is_profiling)
        end_profile(out);
    send_reply(&message);
}

/* Requests are `picture`, `sweep BYTES`, `frames COUNT PAUSE_NS`, `profile COUNT` and `trace COUNT`. */
static void wait_for_turn(struct window window)
{
    char line[64], verb[16];
    long number, pause_ns;
    for (;;) {
        if (!read_request(line, sizeof line)) {
            released_ns = now_ns();
            return;
        }
        number = pause_ns = 0;
        sscanf(line, "%15s %ld %ld", verb, &number, &pause_ns);
        if (!strcmp(verb, "picture"))
            send_picture(window);
        else if (!strcmp(verb, "sweep"))
            send_sweep((size_t)number);
        else
            break;
    }
    free(turn.frame_ns);
    turn = (struct turn){
        .count = number, .frame_ns = calloc((size_t)number, sizeof(int64_t)), .pause_ns = pause_ns};
    hook_imports();
    if (strcmp(verb, "frames"))
        start_profile(!strcmp(verb, "trace"));
    turn.started_ns = now_ns();
}

static void end_first_frame(struct window window)
{
    if (window.is_egl && EGL(eglSwapInterval))
        EGL(eglSwapInterval)((void *)window.display, 0);
    finish();
    describe_gl();
    connect_to_parent();
    is_connected = true;
    turn.done = 0;
}

static void end_later_frame(struct window window)
{
    turn.thread_changes += !pthread_equal(pthread_self(), last_thread);
    turn.window_changes += window.surface != last_surface;
    if (turn.pause_ns && turn.done % 2)
        nanosleep(&(struct timespec){.tv_nsec = turn.pause_ns}, NULL);
    if (turn.done + 1 == turn.count)
        finish();
    int64_t ended_ns = now_ns();
    turn.frame_ns[turn.done++] = ended_ns - turn.started_ns;
    turn.started_ns = ended_ns;
}

void end_frame(struct window window)
{
    settle_gl();
    if (pthread_mutex_trylock(&lock)) {
        collisions++;
        pthread_mutex_lock(&lock);
    }
    if (released_ns) {
        if (now_ns() - released_ns > MAX_RELEASE_NS)
            _exit(0);
    } else if (!is_connected) {
        end_first_frame(window);
        send_frames();
        wait_for_turn(window);
    } else {
        end_later_frame(window);
        if (turn.done == turn.count) {
            send_frames();
            wait_for_turn(window);
        }
    }
    last_thread = pthread_self();
    last_surface = window.surface;
    advance_frame_clock();
    pthread_mutex_unlock(&lock);
}
