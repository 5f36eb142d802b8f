/* Counting each kernel's launches and time, and keeping the capture that is most typical of that time.
 *
 * A launch's time is known only after it, so some are captured on trial: the first, any that is twice as
 * large as all before it, and a few more whenever the kernel's time has grown by half and the kept one is far
 * from typical. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture.h"

enum { OCTAVES = 64, FAR_OCTAVES = 2, TRIALS = 3 };

struct totals { /* mapped from a file, so that they outlast any end of the process */
    int64_t recipe, launches, device_ns, refusal, is_typical;
    char name[];
};

struct tally {
    struct tally *next;
    struct totals *totals;
    char *launch_path;
    struct {
        int64_t device_ns;
        size_t items;   /* of the latest launch */
    } octaves[OCTAVES]; /* launches, by the logarithm of their time */
    int typical_octave, kept_octave, trials_left, trials_under_way;
    int64_t next_trials_ns;
    size_t most_items, kept_items, kept_bytes;
    bool has_kept;
};

struct pending {
    struct pending *next;
    struct tally *tally;
    void *event; /* NULL if the driver refused the launch */
    size_t items;
    struct inputs *inputs;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tally *tallies;
static struct pending *oldest, **after_newest = &oldest;
static size_t kept_bytes;

static struct tally *new_tally(uint64_t recipe, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/kernel-XXXXXX", capture_settings.folder);
    size_t size = sizeof(struct totals) + strlen(name) + 1;
    int file = mkostemp(path, O_CLOEXEC);
    if (file < 0 || posix_fallocate(file, 0, (off_t)size))
        fail("interop's probe cannot write its captures");
    struct tally *tally = allocate(sizeof *tally);
    tally->totals = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (tally->totals == MAP_FAILED || asprintf(&tally->launch_path, "%s.launch", path) < 0)
        fail("interop's probe has no memory");
    close(file);
    tally->totals->recipe = (int64_t)recipe;
    strcpy(tally->totals->name, name);
    tally->next = tallies;
    return tallies = tally;
}

struct tally *tally_of(uint64_t recipe, const char *name)
{
    pthread_mutex_lock(&lock);
    struct tally *tally = tallies;
    while (tally && ((uint64_t)tally->totals->recipe != recipe || strcmp(tally->totals->name, name)))
        tally = tally->next;
    tally = tally ?: new_tally(recipe, name);
    pthread_mutex_unlock(&lock);
    return tally;
}

static bool begin_trial(struct tally *tally, size_t items)
{
    pthread_mutex_lock(&lock);
    size_t typical_items = tally->octaves[tally->typical_octave].items;
    bool is_wanted = items / 2 >= tally->most_items;
    if (is_wanted) {
        tally->most_items = items;
    } else if (tally->trials_left && !tally->trials_under_way && !tally->totals->is_typical &&
               items / 2 < typical_items && typical_items / 2 < items) {
        is_wanted = true;
        tally->trials_left--;
    }
    tally->trials_under_way += is_wanted;
    pthread_mutex_unlock(&lock);
    return is_wanted;
}

/* `wait_list` is the place of the three words that end each such call: a count, its events, and the new
 * event. */
static word launch_and_note(word *words, word *wait_list, struct launch launch)
{
    struct tally *tally = launch.kernel->tally;
    launch.wait_count = (unsigned)wait_list[0];
    launch.waits = (void *const *)wait_list[1];
    if (!tally || !launch.global || launch.dimensions > 3 || !launch.wait_count != !launch.waits)
        return call_driver(words);
    struct pending *pending = allocate(sizeof *pending);
    *pending = (struct pending){.tally = tally, .items = 1};
    for (unsigned index = 0; index < launch.dimensions; index++)
        pending->items *= launch.global[index];
    if (pending->items && begin_trial(tally, pending->items))
        pending->inputs = read_inputs(&launch);
    if (pending->inputs && pending->inputs->read_count && !pending->inputs->refusal) {
        /* The reads wait for the program's events, and a queue may be out of order. */
        wait_list[0] = pending->inputs->read_count;
        wait_list[1] = (word)pending->inputs->reads;
    }
    void **programs_event = (void **)wait_list[2], *event = NULL;
    wait_list[2] = (word)&event;
    word status = call_driver(words);
    pending->event = (int)status ? NULL : event;
    if (pending->event && programs_event) {
        CL(clRetainEvent)(event);
        *programs_event = event;
    }
    pthread_mutex_lock(&lock);
    tally->totals->launches += !(int)status;
    *after_newest = pending;
    after_newest = &pending->next;
    pthread_mutex_unlock(&lock);
    return status;
}

word launch_range(word *words)
{
    struct launch launch = {.queue = (void *)words[0],
                            .kernel = kernel_object((void *)words[1]),
                            .dimensions = (unsigned)words[2],
                            .offset = (const size_t *)words[3],
                            .global = (const size_t *)words[4],
                            .local = (const size_t *)words[5]};
    return launch_and_note(words, words + 6, launch);
}

word launch_task(word *words)
{
    static const size_t one = 1;
    struct launch launch = {.queue = (void *)words[0],
                            .kernel = kernel_object((void *)words[1]),
                            .dimensions = 1,
                            .global = &one,
                            .local = &one};
    return launch_and_note(words, words + 2, launch);
}

/* Nothing can be read between two launches of a command buffer. */
word record_command(word *words)
{
    word status = call_driver(words);
    struct tally *tally = (int)status ? NULL : kernel_object((void *)words[3])->tally;
    if (tally) {
        pthread_mutex_lock(&lock);
        tally->totals->launches++;
        tally->totals->refusal = UNSUPPORTED;
        pthread_mutex_unlock(&lock);
    }
    return status;
}

/* The typical octave holds the median nanosecond. */
static void add_time(struct tally *tally, int octave, int64_t device_ns, size_t items)
{
    int64_t total_ns = tally->totals->device_ns += device_ns, below_ns = 0;
    tally->octaves[octave].device_ns += device_ns;
    tally->octaves[octave].items = items;
    tally->typical_octave = 0;
    while (2 * (below_ns += tally->octaves[tally->typical_octave].device_ns) < total_ns)
        tally->typical_octave++;
    if (total_ns > tally->next_trials_ns) {
        tally->next_trials_ns = total_ns + total_ns / 2;
        tally->trials_left = TRIALS;
    }
}

static void keep_if_better(struct tally *tally, const struct inputs *inputs, int octave, size_t items)
{
    int gain = abs(tally->kept_octave - tally->typical_octave) - abs(octave - tally->typical_octave);
    if (tally->has_kept && (gain < 0 || (gain == 0 && items <= tally->kept_items)))
        return;
    size_t total_bytes = kept_bytes - tally->kept_bytes + inputs->size;
    const struct message *text = &inputs->description;
    tally->totals->refusal = inputs->refusal;
    if (inputs->refusal)
        return;
    if (total_bytes > capture_settings.max_total_bytes ||
        !write_whole(tally->launch_path, text->text, text->length, inputs->bytes, inputs->size)) {
        tally->totals->refusal = NO_ROOM;
        return;
    }
    kept_bytes = total_bytes;
    tally->has_kept = true;
    tally->kept_bytes = inputs->size;
    tally->kept_items = items;
    tally->kept_octave = octave;
}

/* Above 0 until it has ended, and below 0 if it failed. */
static int status_of(void *event)
{
    int status = -1;
    if (event)
        CL(clGetEventInfo)(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status;
}

static bool collect_if_finished(const struct pending *pending)
{
    int status = status_of(pending->event);
    if (status > CL_COMPLETE)
        return false;
    for (unsigned index = 0; pending->inputs && index < pending->inputs->read_count; index++) {
        int read_status = status_of(pending->inputs->reads[index]);
        if (read_status > CL_COMPLETE)
            return false;
        status |= read_status;
    }
    int64_t device_ns = 0;
    if (status == CL_COMPLETE) {
        int64_t start_ns = INFO(int64_t, clGetEventProfilingInfo, pending->event, CL_PROFILING_COMMAND_START);
        int64_t end_ns = INFO(int64_t, clGetEventProfilingInfo, pending->event, CL_PROFILING_COMMAND_END);
        device_ns = start_ns > 0 && end_ns > start_ns ? end_ns - start_ns : 0;
    }
    int octave = 63 - __builtin_clzll((uint64_t)device_ns | 1);
    struct tally *tally = pending->tally;
    pthread_mutex_lock(&lock);
    if (status == CL_COMPLETE) {
        add_time(tally, octave, device_ns, pending->items);
        if (pending->inputs)
            keep_if_better(tally, pending->inputs, octave, pending->items);
        tally->totals->is_typical =
            tally->has_kept && abs(tally->kept_octave - tally->typical_octave) < FAR_OCTAVES;
    } else if (!tally->has_kept) {
        tally->most_items = 0;
    }
    tally->trials_under_way -= pending->inputs != NULL;
    pthread_mutex_unlock(&lock);
    if (pending->inputs)
        free_inputs(pending->inputs);
    if (pending->event)
        CL(clReleaseEvent)(pending->event);
    return true;
}

/* After each of the program's calls, since an event's callback may come only after the program has exited.
 * It gives up after `patience` launches that are still under way. */
void collect_finished(unsigned patience)
{
    pthread_mutex_lock(&lock);
    struct pending *taken = oldest, **after_taken = after_newest;
    oldest = NULL;
    after_newest = &oldest;
    pthread_mutex_unlock(&lock);

    struct pending **link = &taken;
    while (*link && patience) {
        struct pending *pending = *link;
        if (collect_if_finished(pending)) {
            *link = pending->next;
            free(pending);
        } else {
            link = &pending->next;
            patience--;
        }
    }
    if (!taken)
        return;
    if (!*link)
        after_taken = link;
    pthread_mutex_lock(&lock);
    *after_taken = oldest;
    if (!oldest)
        after_newest = after_taken;
    oldest = taken;
    pthread_mutex_unlock(&lock);
}
