/* The program's own short waits, on the thread that draws: a frame limiter's sleep, or a toolkit's timer.
 *
 * Under the frame clock such a wait takes no time, and moves the clock on in its place. Otherwise a timer
 * would never run out. Under the real clock its time is counted, since that shows a frame cap. */
#include <poll.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

#define LONGEST_SKIPPED_NS (SECOND_NS / 10)

struct wait {
    bool is_the_programs;
    int64_t skipped_ns, started_ns;
};

static int64_t ns_of(const struct timespec *time)
{
    return time && time->tv_sec < INT32_MAX ? time->tv_sec * SECOND_NS + time->tv_nsec : -1;
}

static struct wait begin_wait(int64_t length_ns, void *caller)
{
    if (length_ns <= 0 || !is_drawing_thread || !is_the_program(caller))
        return (struct wait){0};
    bool is_skipped = settings.has_frame_clock && length_ns <= LONGEST_SKIPPED_NS;
    return (struct wait){true, is_skipped ? length_ns : 0, now_ns()};
}

/* Each of these functions gives 0 when its time ran out. */
static int end_wait(struct wait wait, int result)
{
    if (result == 0 && wait.skipped_ns)
        skip_time(wait.skipped_ns);
    else if (result == 0 && wait.is_the_programs)
        counts.slept_ns += now_ns() - wait.started_ns;
    return result;
}

EXPORTED int nanosleep(const struct timespec *length, struct timespec *left)
{
    struct wait wait = begin_wait(ns_of(length), CALLER);
    return end_wait(wait, wait.skipped_ns ? 0 : REAL(nanosleep)(length, left));
}

EXPORTED int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
    int64_t length_ns = ns_of(time);
    if (flags & TIMER_ABSTIME)
        length_ns -= programs_time_ns(clock);
    struct wait wait = begin_wait(length_ns, CALLER);
    return end_wait(wait, wait.skipped_ns ? 0 : REAL(clock_nanosleep)(clock, flags, time, left));
}

EXPORTED int usleep(useconds_t microseconds)
{
    struct wait wait = begin_wait((int64_t)microseconds * 1000, CALLER);
    return end_wait(wait, wait.skipped_ns ? 0 : REAL(usleep)(microseconds));
}

EXPORTED int poll(struct pollfd *files, nfds_t count, int milliseconds)
{
    struct wait wait = begin_wait((int64_t)milliseconds * 1000000, CALLER);
    return end_wait(wait, REAL(poll)(files, count, wait.skipped_ns ? 0 : milliseconds));
}

EXPORTED int ppoll(struct pollfd *files, nfds_t count, const struct timespec *length, const sigset_t *mask)
{
    struct wait wait = begin_wait(ns_of(length), CALLER);
    return end_wait(wait, REAL(ppoll)(files, count, wait.skipped_ns ? &(struct timespec){0} : length, mask));
}

EXPORTED int select(int count, fd_set *readers, fd_set *writers, fd_set *others, struct timeval *length)
{
    struct wait wait =
        begin_wait(length ? ns_of(&(struct timespec){length->tv_sec, length->tv_usec * 1000}) : -1, CALLER);
    return end_wait(
        wait, REAL(select)(count, readers, writers, others, wait.skipped_ns ? &(struct timeval){0} : length));
}
