/* The probe is preloaded into an unmodified program. It times the program's frames, stops it between turns,
 * and says where a frame's time went. interop/gate/targets/program/messages.py describes what it tells its
 * parent.
 *
 * - INTEROP_PROBE_FOLDER is the parent's private folder, with its socket. Without it, calls only pass on.
 * - INTEROP_PROBE_CLOCK=frame makes the program's time advance by frame.
 * - INTEROP_PROBE_DETAIL=frames notes shaders' sources, and hooks the calls that only set state too, which
 *   otherwise go straight to the driver. `run` and `trace` also time calls from the start.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

#include "api.h"

#define EXPORTED __attribute__((visibility("default")))
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))
#define CALLER __builtin_return_address(0)
#define LENGTH(array) (sizeof(array) / sizeof *(array))
/* For what a sanitizer's own start calls, before instrumented code can run. */
#define UNSANITIZED __attribute__((no_sanitize("address", "undefined")))
#if __has_attribute(musttail)
#define TAIL_CALL __attribute__((musttail))
#else
#define TAIL_CALL /* GCC makes one at -O2 */
#endif

typedef uintptr_t word;
enum { NAME_BYTES = 128 };

/* state.c */

struct settings {
    const char *folder;
    bool has_frame_clock, is_detailed;
};
extern struct settings settings;

struct counts {
    _Atomic int64_t draws, launches, acquires, build_ns;
    _Atomic int64_t slept_ns, spun_ns, timeouts, wakeups; /* of the waits of the thread that draws */
};
extern struct counts counts;       /* since the process began */
extern PER_THREAD bool is_in_call; /* this thread is in the driver, or in the probe */

/* hooks.c */

enum __attribute__((packed)) role {
    STATE, /* it starts no work, and waits for none */
    WAIT,  /* it starts no work, but may wait for earlier work or need it finished */
    LOOKUP,
    DEVICE_LOOKUP, /* its first argument may be the platform or the device whose function it finds */
    LIST_PLATFORMS,
    GLX_SWAP,
    EGL_SWAP,
    SWAP_INTERVAL,
    VSYNC_ONLY, /* it refuses an interval of 0 */
    DRAW,       /* it is charged to the shader program in use */
    BEGIN,
    END,
    USE_PROGRAM,
    GL_WORK,
    BUILD,
    LINK,
    LAUNCH, /* the first argument of these five is a queue */
    ACQUIRE,
    TRANSFER,
    CL_WORK,
    RELEASE_QUEUE,
    CREATE_COMMANDS, /* these two begin with a count and a list of queues */
    LAUNCH_COMMANDS,
    CREATE_USER_EVENT,
    SET_USER_EVENT,
    VULKAN_PRESENT,
    WAYLAND_CONNECT,
    X11_CONNECT,
};

struct call {
    const char *name;
    void *_Atomic real;
    enum role role;
    unsigned char word_count;
    char stage[10];
};
extern struct call calls[];
extern PER_THREAD unsigned hook_number; /* the place in `calls` of the hook that this thread entered last */
void *hook_of(const struct call *call);
bool is_hook(void *address);
struct call *call_named(const char *name);
struct call *spare_call(const struct call *like, void *real);

/* intercept.c */

word intercept(word w0, word w1, word w2, word w3, word w4, word w5, double f0, double f1, double f2,
               double f3, double f4, double f5, double f6, double f7, ...);

/* imports.c */

void hook_imports(void);

/* lookup.c */

/* The C library's own function, past the probe's. */
#define REAL(name)                                                                                           \
    ({                                                                                                       \
        static __typeof__(name) *found;                                                                      \
        if (!found)                                                                                          \
            found = (__typeof__(name) *)next_definition(#name, NULL);                                        \
        found;                                                                                               \
    })

void *first_definition(const char *name);
void *probes_own(const char *name);
bool is_wanted(const struct call *call);
void *next_definition(const char *name, void *caller);
void *resolve(struct call *call, void *caller);
void *hook_for(struct call *call, void *function);
void *hook_in_place_of(void *found, const char *name, void *caller);
bool is_drivers_file(const char *path);
bool is_in_driver(void *address);
const char *library_at(const void *address);
const char *library_of(void *address);
void *gl_function(const char *name);
void *glx_function(const char *name);
void *x11_function(const char *name);
void *egl_function(const char *name);
void *cl_function(const char *name);
void name_driver_to_loader(void *loader_function);

/* clock.c */

#define SECOND_NS INT64_C(1000000000)
extern PER_THREAD bool is_drawing_thread;
int64_t read_ns(clockid_t clock);
int64_t now_ns(void);
int64_t cpu_ns(void);
int64_t programs_time_ns(clockid_t clock);
void advance_frame_clock(int64_t tick_ns);
void skip_time(int64_t length_ns);
void note_real_wait(int64_t length_ns);
bool is_clocked_thread(void);
bool is_the_program(void *caller);

/* channel.c */

struct message {
    FILE *out;
    char *text;
    size_t length;
};
_Noreturn void fail(const char *what);
FILE *begin_message(struct message *message, const char *kind);
void put_text(FILE *out, const char *key, const char *text);
void put_number(FILE *out, const char *key, int64_t number);
void put_counts(FILE *out);
void send_note(struct message *message);
void send_reply(struct message *message);
int open_in_folder(const char *name, int flags);
void leave_mark(const char *name);
void connect_to_parent(void);
void leave_parent(void);
bool read_request(char *line, size_t room);

/* frames.c */

struct window {
    bool is_egl;
    word display, surface;
};
void end_frame(struct window window);
bool has_drawn_frames(void);
void forget_frames(void);

/* describe.c */

struct gl_version {
    bool is_es;
    int number; /* 33 for 3.3, and 0 if no context is current */
};
struct gl_version current_gl_version(void);
bool has_gl_extension(const char *name);
bool describe_gl(void);
void describe_device(void *device);

/* queues.c */

void note_queue(void *queue);
void forget_queue(void *queue);
void count_user_events(int change);
void wait_for_queue(void *queue);
void wait_for_queues(void);
void *any_queue(void);

/* shaders.c */

void note_in_use(uint64_t identity);
void note_kernel_in_use(void *kernel);
int64_t take_signature(void);
void note_link(unsigned program);
void use_program(unsigned program);
int shader_in_use(void);

/* profile.c */

struct timing {
    struct part *part;
    int64_t started_ns, started_cpu_ns;
};
extern atomic_bool is_profiling;
void start_profile(bool keeps_spans);
struct timing before_call(const struct call *call, const word *arguments);
void after_call(struct timing timing, const struct call *call, const word *arguments);
struct timing before_state_call(const struct call *call);
void after_state_call(struct timing timing);
void settle_gl(void);
void end_profile(FILE *out);

/* picture.c */

void send_picture(struct window window);

/* sweep.c */

void note_shared_texture(void);
void send_sweep(size_t size_bytes);
