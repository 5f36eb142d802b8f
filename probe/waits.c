/* The program's own timed waits, on the thread that draws: a frame limiter's sleep, or a toolkit's timer.
 *
 * Under the frame clock a short wait takes no time, and moves the clock on in its place. That is harmless
 * only if the wait would have run out anyway, so the probe counts how each one ended. A wait that is not
 * listed here leads to no wrong verdict, since the gate also looks for caps and for harm by their effects. */
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

#define LONGEST_SKIPPED_NS (SECOND_NS / 10)

struct wait {
    int64_t length_ns; /* 0 if the wait is not the program's */
    bool is_skipped;
    int64_t started_ns;
};

static int64_t ns_of(const struct timespec *time)
{
    return time && time->tv_sec < INT32_MAX ? time->tv_sec * SECOND_NS + time->tv_nsec : -1;
}

static struct wait begin_wait(int64_t length_ns, void *caller)
{
    if (length_ns <= 0 || !is_clocked_thread() || !is_the_program(caller))
        return (struct wait){0};
    bool is_skipped = settings.has_frame_clock && is_drawing_thread && length_ns <= LONGEST_SKIPPED_NS;
    return (struct wait){length_ns, is_skipped, now_ns()};
}

static void count_ending(struct wait wait, bool has_timed_out)
{
    if (!wait.length_ns)
        return;
    if (has_timed_out && wait.is_skipped)
        skip_time(wait.length_ns);
    else if (has_timed_out)
        note_real_wait(wait.length_ns);
    if (!is_drawing_thread)
        return;
    counts.timeouts += has_timed_out;
    counts.wakeups += !has_timed_out;
    if (has_timed_out && !wait.is_skipped)
        counts.slept_ns += now_ns() - wait.started_ns;
}

/* For the functions that give 0 when their time ran out. */
static int end_wait(struct wait wait, int result)
{
    count_ending(wait, result == 0);
    return result;
}

EXPORTED int nanosleep(const struct timespec *length, struct timespec *left)
{
    struct wait wait = begin_wait(ns_of(length), CALLER);
    return end_wait(wait, wait.is_skipped ? 0 : REAL(nanosleep)(length, left));
}

EXPORTED int usleep(useconds_t microseconds)
{
    struct wait wait = begin_wait((int64_t)microseconds * 1000, CALLER);
    return end_wait(wait, wait.is_skipped ? 0 : REAL(usleep)(microseconds));
}

EXPORTED int poll(struct pollfd *files, nfds_t count, int milliseconds)
{
    struct wait wait = begin_wait((int64_t)milliseconds * 1000000, CALLER);
    return end_wait(wait, REAL(poll)(files, count, wait.is_skipped ? 0 : milliseconds));
}

EXPORTED int ppoll(struct pollfd *files, nfds_t count, const struct timespec *length, const sigset_t *mask)
{
    struct wait wait = begin_wait(ns_of(length), CALLER);
    return end_wait(wait, REAL(ppoll)(files, count, wait.is_skipped ? &(struct timespec){0} : length, mask));
}

EXPORTED int select(int count, fd_set *readers, fd_set *writers, fd_set *others, struct timeval *length)
{
    struct wait wait =
        begin_wait(length ? ns_of(&(struct timespec){length->tv_sec, length->tv_usec * 1000}) : -1, CALLER);
    return end_wait(
        wait, REAL(select)(count, readers, writers, others, wait.is_skipped ? &(struct timeval){0} : length));
}

EXPORTED int epoll_wait(int file, struct epoll_event *events, int room, int milliseconds)
{
    struct wait wait = begin_wait((int64_t)milliseconds * 1000000, CALLER);
    return end_wait(wait, REAL(epoll_wait)(file, events, room, wait.is_skipped ? 0 : milliseconds));
}

/* The rest wait until a moment. One of the frame clock lies in the real past, so a wait for it ends at once.
 * A wait that is not to be skipped is given the real moment that lies as far ahead. */
static struct wait begin_wait_until(clockid_t clock, struct timespec *moment, void *caller)
{
    if (!is_clocked_thread())
        return (struct wait){0};
    int64_t length_ns = ns_of(moment) - programs_time_ns(clock), real_ns = read_ns(clock);
    bool is_by_real_clock = llabs(ns_of(moment) - real_ns) < llabs(length_ns); /* as another thread's is */
    struct wait wait = begin_wait(is_by_real_clock ? ns_of(moment) - real_ns : length_ns, caller);
    if (is_by_real_clock)
        wait.is_skipped = false;
    else if (settings.has_frame_clock && wait.length_ns && !wait.is_skipped)
        *moment = (struct timespec){(real_ns + length_ns) / SECOND_NS, (real_ns + length_ns) % SECOND_NS};
    return wait;
}

EXPORTED int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
    struct timespec until = *time;
    struct wait wait =
        flags & TIMER_ABSTIME ? begin_wait_until(clock, &until, CALLER) : begin_wait(ns_of(time), CALLER);
    return end_wait(wait, wait.is_skipped ? 0 : REAL(clock_nanosleep)(clock, flags, &until, left));
}

EXPORTED int sem_timedwait(sem_t *semaphore, const struct timespec *moment)
{
    struct timespec until = *moment;
    struct wait wait = begin_wait_until(CLOCK_REALTIME, &until, CALLER);
    int result = REAL(sem_timedwait)(semaphore, &until);
    count_ending(wait, result != 0);
    return result;
}

EXPORTED int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                    const struct timespec *moment)
{
    static __typeof__(pthread_cond_timedwait) *real;
    if (!real) /* on x86-64, a lookup with no version may find the function of 2002 */
        real = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2")
                   ?: (void *)REAL(pthread_cond_timedwait);
    /* The condition keeps its clock to itself, but no machine has been up for as long as the date is. */
    clockid_t clock = moment->tv_sec > INT32_MAX / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    struct timespec until = *moment;
    struct wait wait = begin_wait_until(clock, &until, CALLER);
    int result = real(condition, mutex, &until);
    count_ending(wait, result == ETIMEDOUT);
    return result;
}

/* C++'s timed waits use it. The headers of the oldest glibc lack it. */
EXPORTED int pthread_cond_clockwait(pthread_cond_t *, pthread_mutex_t *, clockid_t, const struct timespec *);
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *moment)
{
    struct timespec until = *moment;
    struct wait wait = begin_wait_until(clock, &until, CALLER);
    int result = REAL(pthread_cond_clockwait)(condition, mutex, clock, &until);
    count_ending(wait, result == ETIMEDOUT);
    return result;
}
