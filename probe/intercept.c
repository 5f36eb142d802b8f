/* What happens around each of the program's calls. While FPS is timed, that is a few counts and no more. */
#include "probe.h"

/* Between glBegin and glEnd, GL allows none of the probe's own calls. The two are timed as one draw. */
static PER_THREAD bool is_in_primitive;
static PER_THREAD struct timing primitive;

typedef word any_function(word, word, word, word, word, word, word, word, word, word, word, word, word, word,
                          word);

/* The callee ignores the arguments that it does not have. */
static word pass_on(void *real, const word *a)
{
    return ((any_function *)real)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11],
                                  a[12], a[13], a[14]);
}

static void note_draw(void)
{
    static atomic_bool is_described;
    if (!is_described)
        is_described = describe_gl();
    counts.draws++;
}

static word timed(const struct call *call, void *real, const word *arguments)
{
    if (!is_profiling)
        return pass_on(real, arguments);
    struct timing timing = before_call(call, arguments);
    word result = pass_on(real, arguments);
    after_call(timing, call, arguments);
    return result;
}

static word build(const struct call *call, void *real, const word *arguments)
{
    int64_t started_ns = now_ns();
    word result = timed(call, real, arguments);
    counts.build_ns += now_ns() - started_ns;
    return result;
}

static word watch(const struct call *call, void *real, word *arguments)
{
    switch (call->role) {
    case LIST_PLATFORMS:
        name_driver_to_loader(real);
        return pass_on(real, arguments);
    case GLX_SWAP:
    case EGL_SWAP:
        end_frame((struct window){call->role == EGL_SWAP, arguments[0], arguments[1]});
        break;
    case SWAP_INTERVAL:
        arguments[call->argument_count - 1] = 0;
        return pass_on(real, arguments);
    case VSYNC_ONLY:
        return 0;
    case DRAW:
        note_draw();
        break;
    case BEGIN:
        note_draw();
        primitive = is_profiling ? before_call(call, arguments) : (struct timing){0};
        is_in_primitive = true;
        return pass_on(real, arguments);
    case USE_PROGRAM:
        use_program((unsigned)arguments[0]);
        return pass_on(real, arguments);
    case LINK:
        note_link((unsigned)arguments[0]);
        return build(call, real, arguments);
    case BUILD:
        return build(call, real, arguments);
    case LAUNCH:
        counts.launches++;
        note_queue((void *)arguments[0]);
        break;
    case ACQUIRE: {
        note_queue((void *)arguments[0]);
        word status = timed(call, real, arguments);
        if ((int)status == 0)
            counts.acquires++;
        return status;
    }
    case TRANSFER:
    case CL_WORK:
        note_queue((void *)arguments[0]);
        break;
    case RELEASE_QUEUE:
        forget_queue((void *)arguments[0]);
        return pass_on(real, arguments);
    case USER_EVENT:
        note_user_event();
        return pass_on(real, arguments);
    default:
        break;
    }
    return timed(call, real, arguments);
}

static word end_primitive(const struct call *call, void *real, const word *arguments)
{
    word result = pass_on(real, arguments);
    is_in_primitive = false;
    after_call(primitive, call, arguments);
    primitive.part = NULL;
    return result;
}

word intercept(struct call *call, word *arguments, void *caller)
{
    void *real = call->real ? call->real : resolve(call, caller);
    if (!settings.folder || is_in_call || (is_in_primitive && call->role != END))
        return pass_on(real, arguments);
    if (call->role == LOOKUP)
        return (word)hook_in_place_of((void *)pass_on(real, arguments), (const char *)arguments[0], caller);
    is_in_call = true;
    word result = call->role == END ? end_primitive(call, real, arguments) : watch(call, real, arguments);
    is_in_call = false;
    return result;
}
