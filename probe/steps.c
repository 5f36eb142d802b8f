/* Where a step ends, and noting how long each kind of step took. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "steps.h"

struct step_settings step_settings;

static const enum step_role step_roles[] = {
#define CALL(name, count, role, stage, is_exported, step_role) step_role,
#include "calls.def"
#undef CALL
};

struct kind {
    struct work work;
    int64_t count, ns;
    int64_t first_ns; /* when the first of them ended, in the program's own time since its first step began */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct steps {
    struct work pending;
    bool has_pending;
    int64_t started_ns, started_build_ns; /* of the step under way */
    int64_t started_idle_ns, first_build_ns;
    int64_t own_ns, slice_ended_ns; /* of all steps, without compiling */
    struct kind kinds[64];          /* since the last note */
    size_t kind_count;
    int64_t frames; /* those of them that would end a frame offscreen */
    int turn_file;  /* 0 until this process is the one that takes turns */
} steps;

static atomic_bool has_swapped;
static PER_THREAD bool has_drawn, has_enqueued;
static PER_THREAD unsigned bound_framebuffer, drawn_framebuffer;

enum step_role step_role_of(const struct call *call)
{
    size_t index = (size_t)(call - calls);
    return index < LENGTH(step_roles) ? step_roles[index] : step_role_of(call_named(call->name));
}

bool has_steps(void)
{
    return (step_settings.is_offscreen || step_settings.slice_ns) && !has_swapped;
}

unsigned framebuffer_drawn_last(void)
{
    return drawn_framebuffer;
}

void forget_steps(void)
{
    if (steps.turn_file)
        close(steps.turn_file);
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    steps = (struct steps){0};
}

static void send_steps(void)
{
    if (!steps.kind_count)
        return;
    struct message message;
    FILE *out = begin_message(&message, "Steps");
    put_number(out, "frames", steps.frames);
    fputs(",\"kinds\":[", out);
    for (struct kind *kind = steps.kinds; kind < steps.kinds + steps.kind_count; kind++) {
        fprintf(out, "%s{\"shape\":%u", kind == steps.kinds ? "" : ",", kind->work.shape);
        put_number(out, "signature", kind->work.signature);
        put_number(out, "count", kind->count);
        put_number(out, "ns", kind->ns);
        put_number(out, "first_ns", kind->first_ns);
        fputc('}', out);
    }
    fputc(']', out);
    send_note(&message);
    steps.kind_count = 0;
    steps.frames = 0;
}

static int64_t idle_ns(void)
{
    return counts.slept_ns + counts.spun_ns;
}

static void start_step(int64_t started_ns)
{
    steps.pending = (struct work){0};
    steps.has_pending = false;
    steps.started_ns = started_ns;
    steps.started_build_ns = counts.build_ns;
    steps.started_idle_ns = idle_ns();
}

static void add_work(struct work work)
{
    pthread_mutex_lock(&lock);
    if (!steps.started_ns) {
        start_step(now_ns());
        steps.first_build_ns = counts.build_ns;
    }
    /* What the program slept while the device had nothing to do is its own pacing, and no part of a step. */
    if (!steps.has_pending) {
        int64_t paced_ns = idle_ns() - steps.started_idle_ns;
        steps.started_ns += paced_ns;
        steps.own_ns += paced_ns;
    }
    steps.pending.shape += work.shape;
    steps.pending.signature += work.signature;
    steps.has_pending = true;
    pthread_mutex_unlock(&lock);
}

static void record_step(void)
{
    int64_t ended_ns = now_ns(), took_ns = ended_ns - steps.started_ns;
    int64_t build_ns = counts.build_ns - steps.started_build_ns;
    steps.own_ns += took_ns > build_ns ? took_ns - build_ns : 0;
    size_t index = 0;
    while (index < steps.kind_count && steps.kinds[index].work.signature != steps.pending.signature)
        index++;
    if (index == steps.kind_count)
        steps.kinds[steps.kind_count++] = (struct kind){steps.pending, .first_ns = steps.own_ns};
    steps.kinds[index].count++;
    steps.kinds[index].ns += took_ns > 0 ? took_ns : 0;
    if (steps.kind_count == LENGTH(steps.kinds))
        send_steps();
    start_step(ended_ns);
}

/* One of a command's processes takes the turns for as long as it lives. The parent stops the others. */
static bool takes_turns(void)
{
    if (!steps.turn_file) {
        int file = open_in_folder("turns", O_RDWR | O_CREAT);
        if (flock(file, LOCK_EX | LOCK_NB))
            close(file);
        else
            steps.turn_file = file;
    }
    return steps.turn_file;
}

static void end_step(bool is_frame, bool may_stop)
{
    pthread_mutex_lock(&lock);
    bool is_slice_over = false;
    if (steps.has_pending) {
        steps.frames += is_frame;
        record_step();
        /* Compiling counts for little, so that it does not use up the time for which a program is watched. */
        int64_t counted_ns = steps.own_ns + (counts.build_ns - steps.first_build_ns) / 8;
        is_slice_over = may_stop && counted_ns - steps.slice_ended_ns >= step_settings.slice_ns;
        steps.slice_ended_ns = is_slice_over ? counted_ns : steps.slice_ended_ns;
    }
    if (is_slice_over) {
        send_steps();
        is_slice_over = takes_turns();
    }
    pthread_mutex_unlock(&lock);
    if (!is_slice_over)
        return;
    /* Work that is still queued is finished as a turn ends, and its time belongs to the next step. */
    wait_for_queues();
    int64_t stopped_ns = now_ns();
    end_frame((struct window){0});
    pthread_mutex_lock(&lock);
    int64_t resumed_ns = now_ns();
    if (steps.started_ns <= stopped_ns)
        steps.started_ns += resumed_ns - stopped_ns;
    pthread_mutex_unlock(&lock);
}

/* Return whether the process has done any steps. */
bool end_steps(void)
{
    if (!step_settings.slice_ns || has_swapped)
        return false;
    end_step(false, false);
    pthread_mutex_lock(&lock);
    send_steps();
    pthread_mutex_unlock(&lock);
    return steps.started_ns;
}

static bool waits_for_gl(const struct call *call, const word *words)
{
    switch (step_role_of(call)) {
    case GL_FINISH:
        return true;
    case GL_MAP: {
        unsigned access = (unsigned)words[call->word_count - 1];
        return access < GL_READ_ONLY ? access & GL_MAP_READ_BIT : access == GL_READ_ONLY;
    }
    case GL_FLUSH: /* this is how a program with a single buffer shows a frame */
        return !drawn_framebuffer;
    default:
        return false;
    }
}

static bool has_waited_for_opencl(const struct call *call, const word *words, word result)
{
    switch (step_role_of(call)) {
    case CL_FINISH:
    case CL_CALLBACK:
        return true;
    case CL_POLL:
        return !(int)result && (unsigned)words[1] == CL_EVENT_COMMAND_EXECUTION_STATUS && words[3] &&
               *(int *)words[3] == CL_COMPLETE;
    case BUFFER_TRANSFER:
    case BUFFER_MAP:
    case IMAGE_TRANSFER:
    case RECT_TRANSFER:
        return (unsigned)words[2];
    case SVM_TRANSFER:
        return (unsigned)words[1];
    default:
        return false;
    }
}

static bool is_work(const struct call *call)
{
    switch (call->role) {
    case LAUNCH:
    case LAUNCH_COMMANDS:
    case ACQUIRE:
    case TRANSFER:
    case CL_WORK:
    case DRAW:
    case BEGIN:
    case GL_WORK:
        return true;
    default:
        return false;
    }
}

void before_step_call(const struct call *call, const word *words)
{
    enum step_role role = step_role_of(call);
    if (call->role == GLX_SWAP || call->role == EGL_SWAP) {
        has_swapped = true;
        leave_mark("swap");
    } else if (call->role == DRAW || call->role == BEGIN || role == BLIT) {
        has_drawn = true;
        drawn_framebuffer = bound_framebuffer;
    } else if (role == BIND_FRAMEBUFFER && (unsigned)words[0] != GL_READ_FRAMEBUFFER) {
        bound_framebuffer = (unsigned)words[1];
    } else if (step_settings.is_offscreen && has_drawn && waits_for_gl(call, words)) {
        has_drawn = false;
        end_frame((struct window){0});
    }
    if (!step_settings.slice_ns)
        return;
    if (role == SET_ARGUMENT)
        note_argument(words);
    if (is_work(call)) {
        has_enqueued = is_drawing_thread = true; /* whose sleeps are counted */
        add_work(work_of(call, words));
    }
}

void after_step_call(const struct call *call, const word *words, word result)
{
    if (!step_settings.slice_ns)
        return;
    if (waits_for_gl(call, words)) {
        end_step(has_drawn, true);
        has_drawn = false;
    } else if (has_waited_for_opencl(call, words, result)) {
        /* An event's callback may make the calls that do not block. To stop there would stop the driver. */
        enum step_role role = step_role_of(call);
        if (role == CL_CALLBACK)
            end_step(false, syscall(SYS_gettid) == getpid());
        else
            end_step(false, role != CL_POLL || has_enqueued);
    }
}
