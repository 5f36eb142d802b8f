/* What happens around each of the program's calls. While FPS is timed, that is a few counts and no more. */
#include <stdarg.h>

#include "capture.h"
#include "steps.h"

/* On x86-64 and AArch64, words and floating point have registers of their own, and whatever is left over
 * takes a word each on the stack. So one signature passes on the bits of any call. */
enum { FEW_WORDS = 6, MAX_WORDS = 23 };
struct arguments {
    word words[FEW_WORDS];
    double floats[8];
    word *rest; /* NULL if there are no more words */
};

/* Between glBegin and glEnd, GL allows none of the probe's own calls. The two are timed as one draw. */
static PER_THREAD bool is_in_primitive;
static PER_THREAD struct timing primitive;

/* The callee ignores the arguments that it does not have. */
static word pass_on(void *real, const struct arguments *arguments)
{
    __typeof__(intercept) *function = real;
    const word *w = arguments->words, *r = arguments->rest;
    const double *f = arguments->floats;
#define IN_REGISTERS w[0], w[1], w[2], w[3], w[4], w[5], f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7]
    if (!r)
        return function(IN_REGISTERS);
    return function(IN_REGISTERS, r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8], r[9], r[10], r[11],
                    r[12], r[13], r[14], r[15], r[16]);
}

static void note_draw(void)
{
    static atomic_bool is_described;
    if (!is_described) {
        is_described = describe_gl();
        hook_imports();
    }
    counts.draws++;
}

/* A program may show a moment of Vulkan and then go on with GL, so one frame is no proof. */
static void note_vulkan_frame(void)
{
    static _Atomic int64_t frames, first_ns;
    static atomic_bool is_marked;
    if (!frames++)
        first_ns = now_ns();
    else if (frames > 10 && now_ns() - first_ns > 3 * SECOND_NS && !atomic_exchange(&is_marked, true))
        leave_mark("vulkan");
}

static word timed_launch(const struct call *call, void *real, struct arguments *arguments)
{
    void *own_event = NULL;
    word *event = arguments->rest ? &arguments->rest[2] : &arguments->words[4]; /* the last argument */
    *event = *event ?: (word)&own_event;
    struct timing timing = before_call(call, arguments->words);
    word result = pass_on(real, arguments);
    after_launch(timing, call, arguments->words, (int)result ? NULL : *(void **)*event);
    if (own_event)
        CL(clReleaseEvent)(own_event);
    return result;
}

static word timed_compiling(const struct call *call, void *real, const struct arguments *arguments)
{
    struct timing timing = before_compiling();
    word result = pass_on(real, arguments);
    after_compiling(timing, call, (void *)(step_role_of(call) == COMPILE ? arguments->words[0] : result));
    return result;
}

static bool is_timed_as_compiling(const struct call *call)
{
    enum step_role role = step_settings.slice_ns ? step_role_of(call) : NO_STEP;
    return role == COMPILE || role == MAKE_PROGRAM;
}

static word timed(const struct call *call, void *real, struct arguments *arguments)
{
    if (!is_profiling)
        return pass_on(real, arguments);
    if (is_timed_as_compiling(call))
        return timed_compiling(call, real, arguments);
    if (call->role == LAUNCH && step_settings.slice_ns)
        return timed_launch(call, real, arguments);
    struct timing timing = before_call(call, arguments->words);
    word result = pass_on(real, arguments);
    after_call(timing, call, arguments->words);
    return result;
}

static word set_state(const struct call *call, void *real, const struct arguments *arguments)
{
    if (!is_profiling)
        return pass_on(real, arguments);
    if (is_timed_as_compiling(call)) /* PoCL compiles every kernel when it is asked for the binaries */
        return timed_compiling(call, real, arguments);
    struct timing timing = before_state_call(call);
    word result = pass_on(real, arguments);
    after_state_call(timing);
    return result;
}

static word build(const struct call *call, void *real, struct arguments *arguments)
{
    int64_t started_ns = now_ns();
    word result = timed(call, real, arguments);
    counts.build_ns += now_ns() - started_ns;
    return result;
}

static word watch(const struct call *call, void *real, struct arguments *arguments)
{
    word *words = arguments->words, result;
    switch (call->role) {
    case STATE:
        return set_state(call, real, arguments);
    case LIST_PLATFORMS:
        name_driver_to_loader(real);
        return pass_on(real, arguments);
    case GLX_SWAP:
    case EGL_SWAP:
        end_frame((struct window){call->role == EGL_SWAP, words[0], words[1]});
        break;
    case SWAP_INTERVAL:
        words[call->word_count - 1] = 0;
        return pass_on(real, arguments);
    case VSYNC_ONLY:
        return 0;
    case DRAW:
        note_draw();
        break;
    case BEGIN:
        note_draw();
        primitive = is_profiling ? before_call(call, words) : (struct timing){0};
        is_in_primitive = true;
        return pass_on(real, arguments);
    case END:
        result = pass_on(real, arguments);
        is_in_primitive = false;
        after_call(primitive, call, words);
        primitive.part = NULL;
        return result;
    case USE_PROGRAM:
        use_program((unsigned)words[0]);
        return set_state(call, real, arguments);
    case LINK:
        note_link((unsigned)words[0]);
        return build(call, real, arguments);
    case BUILD:
        return build(call, real, arguments);
    case LAUNCH:
        counts.launches++;
        note_kernel_in_use((void *)words[1]);
        note_queue((void *)words[0]);
        break;
    case ACQUIRE:
        note_queue((void *)words[0]);
        result = timed(call, real, arguments);
        counts.acquires += (int)result == 0;
        return result;
    case TRANSFER:
    case CL_WORK:
        note_queue((void *)words[0]);
        break;
    case RELEASE_QUEUE:
        forget_queue((void *)words[0]);
        break;
    case CREATE_COMMANDS:
    case LAUNCH_COMMANDS:
        counts.launches += call->role == LAUNCH_COMMANDS;
        for (unsigned index = 0; words[1] && index < (unsigned)words[0]; index++)
            note_queue(((void **)words[1])[index]);
        break;
    case CREATE_USER_EVENT:
        count_user_events(1);
        break;
    case SET_USER_EVENT:
        result = timed(call, real, arguments);
        count_user_events((int)result == 0 ? -1 : 0);
        return result;
    case VULKAN_PRESENT:
        note_vulkan_frame();
        return pass_on(real, arguments);
    case X11_CONNECT:
        leave_mark("x11");
        return pass_on(real, arguments);
    default:
        break;
    }
    return timed(call, real, arguments);
}

static word watch_steps(const struct call *call, void *real, struct arguments *arguments)
{
    if (step_role_of(call) == CREATE_QUEUE && step_settings.slice_ns && is_profiling)
        keep_times(call, arguments->words);
    before_step_call(call, arguments->words);
    word result = watch(call, real, arguments);
    after_step_call(call, arguments->words, result);
    return result;
}

/* Every hook jumps here. It reads no more words than the call has, since the stack may end after them. */
__attribute__((used)) word intercept(word w0, word w1, word w2, word w3, word w4, word w5, double f0,
                                     double f1, double f2, double f3, double f4, double f5, double f6,
                                     double f7, ...)
{
    struct call *call = &calls[hook_number];
    word rest[MAX_WORDS - FEW_WORDS];
    struct arguments arguments = {{w0, w1, w2, w3, w4, w5}, {f0, f1, f2, f3, f4, f5, f6, f7}, NULL};
    if (call->word_count > FEW_WORDS) {
        va_list list;
        va_start(list, f7);
        for (size_t index = 0; index < LENGTH(rest); index++)
            rest[index] = FEW_WORDS + index < call->word_count ? va_arg(list, word) : 0;
        va_end(list);
        arguments.rest = rest;
    }

    void *real = call->real ? call->real : resolve(call, CALLER);
    if (!settings.folder || is_in_call || (is_in_primitive && call->role != END))
        return pass_on(real, &arguments);
    if (call->role == LOOKUP || call->role == DEVICE_LOOKUP) {
        const char *name = (const char *)arguments.words[call->word_count - 1];
        return (word)hook_in_place_of((void *)pass_on(real, &arguments), name, CALLER);
    }
    is_in_call = true;
    real = capturing(call, real);
    word result = has_steps() ? watch_steps(call, real, &arguments) : watch(call, real, &arguments);
    is_in_call = false;
    return result;
}
