/* The steps of a program that never swaps: its work between two waits for the device.
 *
 * - INTEROP_PROBE_OFFSCREEN makes each wait for GL that follows a draw end a frame, as a swap would.
 * - INTEROP_PROBE_SLICE_NS notes the work and the time of each step. The program then takes turns in slices,
 *   which end at the first wait after that much time. To frames.c, a slice is a frame.
 *
 * The first swap ends either, since the program has only been loading.
 */
#pragma once

#include "probe.h"

/* What a call means for steps. The numbers are those of its arguments. */
enum __attribute__((packed)) step_role {
    NO_STEP,
    GL_FINISH, /* or a readback, or a wait for a fence */
    GL_MAP,    /* the last says whether it reads */
    GL_FLUSH,
    BIND_FRAMEBUFFER,
    BLIT,
    CL_FINISH,
    CL_POLL,
    CL_CALLBACK,
    BUFFER_TRANSFER, /* 2 says whether it blocks, and 4 is the size */
    BUFFER_MAP,      /* 2, and 5 is the size */
    IMAGE_TRANSFER,  /* 2, and 4 is the region */
    RECT_TRANSFER,   /* 2, and 5 is the region */
    SVM_TRANSFER,    /* 1, and 4 is the size */
    BUFFER_COPY,     /* 5 is the size */
    SET_ARGUMENT,
    CREATE_QUEUE,
    MAKE_PROGRAM, /* these two may compile. The program is the result of one, and the first of the other */
    COMPILE,
};

/* steps.c */

struct step_settings {
    bool is_offscreen;
    int64_t slice_ns;
};
extern struct step_settings step_settings;

enum step_role step_role_of(const struct call *call);
bool has_steps(void);
void before_step_call(const struct call *call, const word *words);
void after_step_call(const struct call *call, const word *words, word result);
unsigned framebuffer_drawn_last(void);
bool end_steps(void);
void forget_steps(void);

/* work.c */

/* Digests of some work. Those of its parts add up to them, whatever their order. */
struct work {
    uint32_t shape;     /* of the calls, the kernels and their sizes */
    uint32_t signature; /* of those, and of the counts among the kernels' arguments */
};
struct work work_of(const struct call *call, const word *words);
void note_argument(const word *words);
void note_heap_start(void);

/* compiling.c */

void name_program(void *program, char name[NAME_BYTES]);
bool is_first_of_its_shape(const struct call *call, const word *words);

/* queues.c */

void keep_times(const struct call *call, word *words);
int64_t wait_for_device_ns(void *event);

/* profile.c */

struct timing before_compiling(void);
void after_compiling(struct timing timing, const struct call *call, void *program);
void after_launch(struct timing timing, const struct call *call, const word *words, void *event);
