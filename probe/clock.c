/* The frame clock: the program's time advances by 1/60 s at each swap, so that every run does the same work.
 *
 * It is for the main thread and the one that draws. Drivers keep the real clock, and so do other threads,
 * whose timed waits would spin. The time that the program sleeps is counted here too, since that shows a
 * frame cap. */
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

enum { FRAME_NS = 16667000 }; /* in whole microseconds, which all clocks can show */
/* Both lie in the past, so that a wait until some moment of the frame clock ends at once. */
enum { FIRST_UPTIME_SECONDS = 10, FIRST_DATE_SECONDS = 1735689600 };

static _Atomic int64_t elapsed_ns, last_swap_ns;
PER_THREAD bool is_drawing_thread;

static int64_t read_ns(clockid_t clock)
{
    struct timespec time = {0};
    REAL(clock_gettime)(clock, &time);
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

int64_t now_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

int64_t cpu_ns(void)
{
    return read_ns(CLOCK_PROCESS_CPUTIME_ID);
}

void advance_frame_clock(void)
{
    is_drawing_thread = true;
    if (elapsed_ns < last_swap_ns + FRAME_NS)
        elapsed_ns = last_swap_ns + FRAME_NS;
    last_swap_ns = elapsed_ns;
}

void skip_time(int64_t length_ns)
{
    elapsed_ns += length_ns;
}

static bool is_main_thread(void)
{
    static PER_THREAD enum { UNKNOWN, MAIN, OTHER } thread;
    if (thread == UNKNOWN)
        thread = syscall(SYS_gettid) == getpid() ? MAIN : OTHER;
    return thread == MAIN;
}

/* Finding a caller's library takes microseconds, so each thread remembers its callers. */
bool is_the_program(void *caller)
{
    static PER_THREAD struct {
        void *address;
        bool is_driver;
    } known[61];
    if (is_in_call)
        return false;
    size_t slot = (word)caller % LENGTH(known);
    if (known[slot].address != caller) {
        known[slot].is_driver = is_in_driver(caller);
        known[slot].address = caller;
    }
    return !known[slot].is_driver;
}

UNSANITIZED static bool gets_frame_clock(void *caller)
{
    return settings.has_frame_clock && (is_drawing_thread || is_main_thread()) && is_the_program(caller);
}

static struct timespec frame_time(time_t first_seconds)
{
    int64_t ns = elapsed_ns;
    return (struct timespec){first_seconds + ns / SECOND_NS, ns % SECOND_NS};
}

/* As the thread that draws sees it. */
int64_t programs_time_ns(clockid_t clock)
{
    if (!settings.has_frame_clock)
        return read_ns(clock);
    return (clock == CLOCK_REALTIME ? FIRST_DATE_SECONDS : FIRST_UPTIME_SECONDS) * SECOND_NS + elapsed_ns;
}

EXPORTED UNSANITIZED int clock_gettime(clockid_t clock, struct timespec *time)
{
    bool is_date = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
    bool is_uptime = clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_RAW ||
                     clock == CLOCK_MONOTONIC_COARSE || clock == CLOCK_BOOTTIME;
    if (!(is_date || is_uptime) || !gets_frame_clock(CALLER))
        return REAL(clock_gettime)(clock, time);
    *time = frame_time(is_date ? FIRST_DATE_SECONDS : FIRST_UPTIME_SECONDS);
    return 0;
}

/* Under another name in C, since glibc's versions declare it in different ways. */
EXPORTED int get_time_of_day(struct timeval *time, void *zone) __asm__("gettimeofday");
int get_time_of_day(struct timeval *time, void *zone)
{
    static __typeof__(get_time_of_day) *real;
    if (!real)
        real = (__typeof__(real))next_definition("gettimeofday", NULL);
    int status = real(time, zone);
    if (time && gets_frame_clock(CALLER)) {
        struct timespec now = frame_time(FIRST_DATE_SECONDS);
        *time = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    }
    return status;
}

/* Programs seed their random numbers with it. */
EXPORTED time_t time(time_t *result)
{
    time_t seconds = gets_frame_clock(CALLER) ? frame_time(FIRST_DATE_SECONDS).tv_sec : REAL(time)(NULL);
    if (result)
        *result = seconds;
    return seconds;
}
