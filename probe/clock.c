/* The frame clock: the program's time advances by 1/60 s at each swap, so that every run does the same work.
 *
 * It is for the main thread and the one that draws. Drivers keep the real clock, and so do other threads,
 * whose timed waits would spin. A program that waits for this clock by reading it would wait for ever, so the
 * clock then moves on by itself. */
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "probe.h"

enum { FRAME_NS = 16667000 }; /* in whole microseconds, which all clocks can show */
/* Both lie in the past, so that a wait until some moment of the frame clock ends at once. */
enum { FIRST_UPTIME_SECONDS = 10, FIRST_DATE_SECONDS = 1735689600 };

/* So many readings of the clock with no draw or swap between them are a spin. Loading may take more. */
enum { SPIN_READINGS = 300, SPIN_READINGS_IN_LOADING = 20000, UNTIMED_READINGS = 16 };
enum { READINGS_PER_STEP = 10, SPIN_STEP_NS = 1000000, MAX_SPIN_GAP_NS = 50000 };
#define MAX_STILL_WAIT_NS (2 * SECOND_NS) /* of real waits, after which they move the clock too */

static _Atomic int64_t elapsed_ns, last_swap_ns;
PER_THREAD bool is_drawing_thread;

/* Since this thread's last swap, or the program's last draw or launch. */
static PER_THREAD struct stillness {
    int64_t work, readings, last_reading_ns, spun_ns, waited_ns;
} still;

int64_t read_ns(clockid_t clock)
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

/* A tick of 0 is the usual one. */
void advance_frame_clock(int64_t tick_ns)
{
    int64_t next_ns = (last_swap_ns ?: elapsed_ns) + (tick_ns ?: FRAME_NS);
    if (elapsed_ns < next_ns)
        elapsed_ns = next_ns;
    last_swap_ns = elapsed_ns;
    is_drawing_thread = true;
    still = (struct stillness){0};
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

UNSANITIZED bool is_clocked_thread(void)
{
    return is_drawing_thread || (settings.has_frame_clock && is_main_thread());
}

/* A main thread that leaves the drawing to another only follows the clock. */
static bool moves_the_clock(void)
{
    return is_drawing_thread || !last_swap_ns;
}

void note_real_wait(int64_t length_ns)
{
    still.waited_ns += length_ns;
    if (still.waited_ns > MAX_STILL_WAIT_NS && moves_the_clock())
        skip_time(length_ns);
}

static void note_reading(void)
{
    int64_t work = counts.draws + counts.launches;
    if (work != still.work)
        still = (struct stillness){.work = work};
    if (++still.readings < UNTIMED_READINGS)
        return;
    int64_t reading_ns = now_ns();
    if (reading_ns - still.last_reading_ns < MAX_SPIN_GAP_NS)
        still.spun_ns += reading_ns - still.last_reading_ns;
    still.last_reading_ns = reading_ns;
    if (still.readings < (last_swap_ns ? SPIN_READINGS : SPIN_READINGS_IN_LOADING))
        return;
    counts.spun_ns += is_drawing_thread ? still.spun_ns : 0;
    still.spun_ns = 0;
    if (still.readings % READINGS_PER_STEP == 0 && moves_the_clock())
        skip_time(SPIN_STEP_NS);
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
    if (!is_clocked_thread() || !is_the_program(caller))
        return false;
    note_reading();
    return settings.has_frame_clock;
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
