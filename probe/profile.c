/* Where the time goes: each call, kernel and shader program is a part, which bears the cost of its own work.
 *
 * GL and OpenCL calls return before their work is done, so the probe waits for it. For OpenCL it waits after
 * each call. For GL it waits only when another part comes, so that a run of small draws stays one batch.
 * Calls that only set state are timed without any wait, and so do not end a batch.
 *
 * In a program that never swaps, a kernel's launch and the compiling of each program are parts too. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "steps.h"

enum { MAX_PARTS = 4096, MAX_SPANS = 500000, MIN_STATE_SPAN_NS = 10000, MIN_COMPILING_NS = 10000000 };

struct part {
    const char *kind; /* call, kernel, shader, launch or build. NULL: the slot is free */
    char name[NAME_BYTES];
    const struct call *call; /* the first one */
    _Atomic int64_t count;
    int64_t call_ns, wait_ns, cpu_ns, bytes;
};

struct span {
    const struct part *part;
    const char *track;
    int64_t started_ns, took_ns;
};

atomic_bool is_profiling;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct part parts[MAX_PARTS];
static struct span *spans;
static size_t span_count;
static int64_t profile_started_cpu_ns;
static PER_THREAD struct part *unsettled; /* whose GL work may still be under way */
static PER_THREAD bool holds_vertices;    /* of glEnd, which a driver may keep until the state changes */

void start_profile(bool keeps_spans)
{
    pthread_mutex_lock(&lock);
    if (keeps_spans)
        spans = calloc(MAX_SPANS, sizeof *spans);
    profile_started_cpu_ns = cpu_ns();
    is_profiling = true;
    pthread_mutex_unlock(&lock);
}

/* NULL when the table is full. That time is then counted as outside the calls. */
static struct part *part_named(const char *kind, const char *name, const struct call *call)
{
    size_t hash = 0;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 31 + (unsigned char)*letter;
    struct part *found = NULL;
    pthread_mutex_lock(&lock);
    for (size_t step = 0; step < MAX_PARTS && !found; step++) {
        struct part *part = &parts[(hash + step) % MAX_PARTS];
        if (!part->kind) {
            *part = (struct part){.kind = kind, .call = call};
            snprintf(part->name, sizeof part->name, "%s", name);
        }
        if (!strcmp(part->kind, kind) && !strncmp(part->name, name, NAME_BYTES - 1))
            found = part;
    }
    pthread_mutex_unlock(&lock);
    return found;
}

static struct part *part_of(const struct call *call, const word *arguments)
{
    char name[1024];
    if (call->role == LAUNCH &&
        !CL(clGetKernelInfo)((void *)arguments[1], CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL))
        return part_named("kernel", name, call);
    if ((call->role == DRAW || call->role == BEGIN) && shader_in_use()) {
        snprintf(name, sizeof name, "%d", shader_in_use());
        return part_named("shader", name, call);
    }
    return part_named("call", call->name, call);
}

static struct timing start_timing(struct part *part)
{
    int64_t started_cpu_ns = cpu_ns();
    return (struct timing){part, now_ns(), started_cpu_ns};
}

static void add_time(struct timing timing, const char *track, int64_t *total_ns, int64_t took_ns,
                     int64_t took_cpu_ns)
{
    pthread_mutex_lock(&lock);
    if (is_profiling) {
        *total_ns += took_ns;
        timing.part->cpu_ns += took_cpu_ns;
        if (track && spans && span_count < MAX_SPANS)
            spans[span_count++] = (struct span){timing.part, track, timing.started_ns, took_ns};
    }
    pthread_mutex_unlock(&lock);
}

static void charge(struct timing timing, const char *track, int64_t *total_ns)
{
    int64_t took_ns = now_ns() - timing.started_ns;
    add_time(timing, track, total_ns, took_ns, cpu_ns() - timing.started_cpu_ns);
}

void settle_gl(void)
{
    if (unsettled && is_profiling && GL(glFinish)) {
        struct timing timing = start_timing(unsettled);
        GL(glFinish)();
        charge(timing, "GL", &unsettled->wait_ns);
    }
    unsettled = NULL;
    holds_vertices = false;
}

static int64_t bytes_acquired(unsigned count, void *const *objects)
{
    int64_t total = 0;
    for (unsigned index = 0; objects && index < count; index++) {
        size_t size = 0;
        unsigned type = CL_MEM_OBJECT_BUFFER;
        CL(clGetMemObjectInfo)(objects[index], CL_MEM_SIZE, sizeof size, &size, NULL);
        CL(clGetMemObjectInfo)(objects[index], CL_MEM_TYPE, sizeof type, &type, NULL);
        if (type != CL_MEM_OBJECT_BUFFER)
            note_shared_texture();
        total += (int64_t)size;
    }
    return total;
}

struct timing before_call(const struct call *call, const word *arguments)
{
    struct part *part = part_of(call, arguments);
    if (part != unsettled)
        settle_gl();
    int64_t bytes = call->role == TRANSFER ? (int64_t)arguments[4] : 0;
    if (call->role == ACQUIRE)
        bytes = bytes_acquired((unsigned)arguments[1], (void *const *)arguments[2]);
    pthread_mutex_lock(&lock);
    if (part) {
        part->count++;
        part->bytes += bytes;
    }
    pthread_mutex_unlock(&lock);
    return start_timing(part);
}

void after_call(struct timing timing, const struct call *call, const word *arguments)
{
    if (!timing.part)
        return;
    charge(timing, "host", &timing.part->call_ns);
    switch (call->role) {
    case DRAW:
    case END:
    case GL_WORK:
        holds_vertices = call->role == END;
        unsettled = timing.part;
        break;
    case GLX_SWAP:
    case EGL_SWAP:
        unsettled = timing.part;
        settle_gl();
        break;
    case LAUNCH:
    case ACQUIRE:
    case TRANSFER:
    case CL_WORK:
    case LAUNCH_COMMANDS:
        timing = start_timing(timing.part);
        if (call->role == LAUNCH_COMMANDS)
            wait_for_queues();
        else
            wait_for_queue((void *)arguments[0]);
        charge(timing, "OpenCL", &timing.part->wait_ns);
        break;
    default:
        break;
    }
}

struct timing before_compiling(void)
{
    settle_gl();
    return start_timing(NULL);
}

/* A program has no name until it is built, so its time until then goes to the thread's next that has one. */
static void charge_compiling(int64_t started_ns, int64_t took_ns, int64_t took_cpu_ns, void *program)
{
    static PER_THREAD int64_t unnamed_ns, unnamed_cpu_ns;
    char name[NAME_BYTES];
    name_program(program, name);
    unnamed_ns += took_ns;
    unnamed_cpu_ns += took_cpu_ns;
    struct part *part = *name ? part_named("build", name, call_named("clBuildProgram")) : NULL;
    if (!part)
        return;
    part->count = 1;
    struct timing timing = {part, started_ns + took_ns - unnamed_ns, 0};
    add_time(timing, "host", &part->call_ns, unnamed_ns, unnamed_cpu_ns);
    unnamed_ns = unnamed_cpu_ns = 0;
}

void after_compiling(struct timing timing, const struct call *call, void *program)
{
    int64_t took_ns = now_ns() - timing.started_ns;
    if (call->role != BUILD)
        counts.build_ns += took_ns;
    /* Intel's CPU runtime crashes if it is asked for the kernels of a binary that is yet to be built, and it
     * calls that built. So only the program's own calls show that it may be asked. */
    static PER_THREAD void *built;
    if (call->role != STATE)
        built = call->role == BUILD || step_role_of(call) == COMPILE ? program : NULL;
    charge_compiling(timing.started_ns, took_ns, cpu_ns() - timing.started_cpu_ns,
                     program == built ? program : NULL);
}

/* The kernel bears the time that the device gives for it. The rest is the launch's, unless it is long and
 * comes the first time: then the driver had put off its compiling. */
void after_launch(struct timing timing, const struct call *call, const word *words, void *event)
{
    int64_t device_ns = wait_for_device_ns(event), took_ns = now_ns() - timing.started_ns;
    int64_t took_cpu_ns = cpu_ns() - timing.started_cpu_ns, rest_ns = device_ns ? took_ns - device_ns : 0;
    if (!timing.part)
        return;
    rest_ns = rest_ns > 0 ? rest_ns : 0;
    int64_t rest_cpu_ns = rest_ns < took_cpu_ns ? rest_ns : took_cpu_ns;
    struct timing running = {timing.part, timing.started_ns + rest_ns, 0};
    add_time(running, "OpenCL", &timing.part->wait_ns, took_ns - rest_ns, took_cpu_ns - rest_cpu_ns);
    if (is_first_of_its_shape(call, words) && rest_ns > MIN_COMPILING_NS) {
        counts.build_ns += rest_ns;
        void *program = INFO(void *, clGetKernelInfo, (void *)words[1], CL_KERNEL_PROGRAM);
        charge_compiling(timing.started_ns, rest_ns, rest_cpu_ns, program);
    } else if (rest_ns && (timing.part = part_named("launch", timing.part->name, call))) {
        timing.part->count++;
        add_time(timing, "host", &timing.part->call_ns, rest_ns, rest_cpu_ns);
    }
}

struct timing before_state_call(const struct call *call)
{
    /* Mesa draws the vertices at this query, and their cost must not fall on the call that comes next. */
    if (holds_vertices && unsettled && call->name[0] == 'g' && GL(glIsList)) {
        struct timing flush = {unsettled, now_ns(), 0};
        GL(glIsList)(0);
        int64_t took_ns = now_ns() - flush.started_ns;
        add_time(flush, NULL, &unsettled->wait_ns, took_ns, took_ns);
        holds_vertices = false;
    }
    struct part *part = part_named("call", call->name, call);
    if (part)
        part->count++;
    return (struct timing){part, now_ns(), 0};
}

/* Reading the CPU time would take far longer than such a call, so all of its time counts as that. */
void after_state_call(struct timing timing)
{
    int64_t took_ns = now_ns() - timing.started_ns;
    const char *track = took_ns < MIN_STATE_SPAN_NS ? NULL : "host";
    if (timing.part)
        add_time(timing, track, &timing.part->call_ns, took_ns, took_ns);
}

static void put_parts(FILE *out)
{
    const char *separator = "";
    fputs(",\"parts\":[", out);
    for (struct part *part = parts; part < parts + MAX_PARTS; part++) {
        if (!part->count)
            continue;
        fprintf(out, "%s{\"kind\":\"%s\"", separator, part->kind);
        put_text(out, "name", part->name);
        put_text(out, "call", part->call->name);
        put_text(out, "stage", part->call->stage);
        put_number(out, "count", part->count);
        put_number(out, "call_ns", part->call_ns);
        put_number(out, "wait_ns", part->wait_ns);
        put_number(out, "cpu_ns", part->cpu_ns);
        put_number(out, "bytes", part->bytes);
        fputc('}', out);
        part->count = part->call_ns = part->wait_ns = part->cpu_ns = part->bytes = 0;
        separator = ",";
    }
    fputc(']', out);
}

static void put_spans(FILE *out)
{
    fputs(",\"spans\":[", out);
    for (size_t index = 0; index < span_count; index++) {
        fprintf(out, "%s{\"track\":\"%s\"", index ? "," : "", spans[index].track);
        put_text(out, "kind", spans[index].part->kind);
        put_text(out, "name", spans[index].part->name);
        put_number(out, "started_ns", spans[index].started_ns);
        put_number(out, "took_ns", spans[index].took_ns);
        fputc('}', out);
    }
    fputc(']', out);
    free(spans);
    spans = NULL;
    span_count = 0;
}

void end_profile(FILE *out)
{
    pthread_mutex_lock(&lock);
    is_profiling = false;
    fprintf(out, ",\"profile\":{\"cpu_ns\":%lld", (long long)(cpu_ns() - profile_started_cpu_ns));
    put_parts(out);
    put_spans(out);
    fputc('}', out);
    pthread_mutex_unlock(&lock);
}
