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
    long pause_ns; /* in every other frame. Under a cap it costs nothing, or a whole period */
    long limit_ns; /* after which the turn ends early, unless it is 0 */
    long tick_ns;  /* how far the program's time is to advance in each frame, unless it is 0 */
    int64_t *frame_ns, started_ns, started_cpu_ns, frame_started_ns;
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
    put_number(out, "started_cpu_ns", turn.started_cpu_ns);
    put_number(out, "stopped_cpu_ns", cpu_ns());
    put_number(out, "signature", take_signature());
    put_number(out, "thread_changes", turn.thread_changes + collisions);
    put_number(out, "window_changes", turn.window_changes);
    put_counts(out);
    if (is_profiling)
        end_profile(out);
    send_reply(&message);
}

/* Requests are `picture`, `sweep BYTES` and `frames COUNT PAUSE_NS LIMIT_NS TICK_NS`.
 * `profile` and `trace` take the same numbers as `frames`. */
static void wait_for_turn(struct window window)
{
    char line[128], verb[16];
    free(turn.frame_ns);
    for (;;) {
        turn = (struct turn){0};
        if (!read_request(line, sizeof line)) {
            released_ns = now_ns();
            return;
        }
        sscanf(line, "%15s %ld %ld %ld %ld", verb, &turn.count, &turn.pause_ns, &turn.limit_ns,
               &turn.tick_ns);
        if (!strcmp(verb, "picture"))
            send_picture(window);
        else if (!strcmp(verb, "sweep"))
            send_sweep((size_t)turn.count);
        else
            break;
    }
    turn.frame_ns = calloc((size_t)turn.count, sizeof *turn.frame_ns);
    hook_imports();
    if (strcmp(verb, "frames"))
        start_profile(!strcmp(verb, "trace"));
    turn.started_cpu_ns = cpu_ns();
    turn.started_ns = turn.frame_started_ns = now_ns();
}

static void sleep_ns(int64_t length_ns)
{
    if (length_ns > 0)
        REAL(nanosleep)(&(struct timespec){length_ns / SECOND_NS, length_ns % SECOND_NS}, NULL);
}

/* Windows are numbered as they first appear, since their own names differ between runs. */
static void note_window(word surface)
{
    static word known[16];
    static size_t count;
    size_t number = 0;
    while (number < count && known[number] != surface)
        number++;
    if (number == count && count < LENGTH(known))
        known[count++] = surface;
    if (number)
        note_in_use(UINT64_MAX - number);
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
    if (turn.pause_ns) {
        finish(); /* or the devices would work through the pause */
        sleep_ns(turn.done % 2 * turn.pause_ns);
    }
    if (turn.tick_ns && !settings.has_frame_clock)
        sleep_ns(turn.started_ns + (turn.done + 1) * turn.tick_ns - now_ns());
    if (turn.limit_ns && now_ns() - turn.started_ns >= turn.limit_ns)
        turn.count = turn.done + 1;
    if (turn.done + 1 == turn.count)
        finish();
    int64_t ended_ns = now_ns();
    turn.frame_ns[turn.done++] = ended_ns - turn.frame_started_ns;
    turn.frame_started_ns = ended_ns;
}

void end_frame(struct window window)
{
    settle_gl();
    if (pthread_mutex_trylock(&lock)) {
        collisions++;
        pthread_mutex_lock(&lock);
    }
    note_window(window.surface);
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
    advance_frame_clock(turn.tick_ns);
    pthread_mutex_unlock(&lock);
}
