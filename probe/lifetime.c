/* The start and the end of a process that holds the probe. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "steps.h"

static bool variable_is(const char *name, const char *value)
{
    const char *found = getenv(name);
    return found && !strcmp(found, value);
}

static void in_forked_child(void)
{
    leave_parent();
    forget_frames();
    forget_steps();
    counts = (struct counts){0};
}

__attribute__((constructor)) static void begin(void)
{
    const char *folder = getenv("INTEROP_PROBE_FOLDER");
    if (!folder)
        return;
    settings.folder = strdup(folder);
    settings.has_frame_clock = variable_is("INTEROP_PROBE_CLOCK", "frame");
    bool traces = variable_is("INTEROP_PROBE_DETAIL", "trace");
    bool profiles = traces || variable_is("INTEROP_PROBE_DETAIL", "run");
    settings.is_detailed = profiles || variable_is("INTEROP_PROBE_DETAIL", "frames");
    step_settings.is_offscreen = getenv("INTEROP_PROBE_OFFSCREEN");
    step_settings.slice_ns = atoll(getenv("INTEROP_PROBE_SLICE_NS") ?: "0");
    note_heap_start();
    pthread_atfork(NULL, NULL, in_forked_child);
    hook_imports();
    if (profiles)
        start_profile(traces);
}

/* AddressSanitizer refuses to start behind another library, unless it is told not to check. */
EXPORTED UNSANITIZED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

/* getrusage would not do, since its peak includes that of the parent from which this process was forked. */
static int64_t peak_memory_bytes(void)
{
    long long kib = 0;
    char line[128];
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return 0;
    while (!kib && fgets(line, sizeof line, status))
        sscanf(line, "VmHWM: %lld", &kib);
    fclose(status);
    return kib * 1024;
}

/* A process that worked and never swapped says so as it exits. Its drivers may be gone by now. */
__attribute__((destructor)) static void end(void)
{
    if (!settings.folder || (!end_steps() && (has_drawn_frames() || counts.draws + counts.launches == 0)))
        return;
    struct message message;
    FILE *out = begin_message(&message, "Exited");
    put_counts(out);
    put_number(out, "peak_memory_bytes", peak_memory_bytes());
    if (is_profiling)
        end_profile(out);
    send_note(&message);
}
