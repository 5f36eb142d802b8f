/* Captures of kernels' launches, which interop/gate/captures/collecting.py reads.
 *
 * INTEROP_PROBE_CAPTURES names the folder, and INTEROP_PROBE_CAPTURE_BYTES holds the limits for one launch
 * and for all. Every call must be hooked, so INTEROP_PROBE_DETAIL must be set too.
 *
 * Nothing here waits for the device or holds a lock while it calls the driver, so it cannot make a program
 * hang. Each file appears whole or not at all, since the program may be killed at any moment.
 */
#pragma once

#include "probe.h"

enum {
    CL_COMPLETE = 0,
    CL_QUEUE_PROFILING_ENABLE = 2,
    CL_QUEUE_ON_DEVICE = 4,
    CL_MEM_HOST_WRITE_ONLY = 0x80,
    CL_MEM_HOST_NO_ACCESS = 0x200,
    CL_QUEUE_PROPERTIES = 0x1093,
    CL_MEM_OBJECT_IMAGE1D_ARRAY = 0x10F5,
    CL_MEM_OBJECT_PIPE = 0x10F7,
    CL_MEM_FLAGS = 0x1101,
    CL_MEM_CONTEXT = 0x1106,
    CL_MEM_ASSOCIATED_MEMOBJECT = 0x1107,
    CL_MEM_OFFSET = 0x1108,
    CL_IMAGE_FORMAT = 0x1110,
    CL_IMAGE_ELEMENT_SIZE = 0x1111,
    CL_IMAGE_WIDTH = 0x1114,
    CL_IMAGE_HEIGHT = 0x1115,
    CL_IMAGE_DEPTH = 0x1116,
    CL_IMAGE_ARRAY_SIZE = 0x1117,
    CL_SAMPLER_NORMALIZED_COORDS = 0x1152,
    CL_SAMPLER_ADDRESSING_MODE = 0x1153,
    CL_SAMPLER_FILTER_MODE = 0x1154,
    CL_PROGRAM_NUM_DEVICES = 0x1162,
    CL_PROGRAM_BINARY_SIZES = 0x1165,
    CL_PROGRAM_BINARIES = 0x1166,
    CL_KERNEL_NUM_ARGS = 0x1191,
    CL_KERNEL_PROGRAM = 0x1194,
    CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3,
    CL_PROFILING_COMMAND_START = 0x1282,
    CL_PROFILING_COMMAND_END = 0x1283,
};

#define WAIT_LIST unsigned waits, const void *wait, void *event
typedef get_info clGetEventInfo_type, clGetEventProfilingInfo_type, clGetImageInfo_type,
    clGetProgramInfo_type, clGetSamplerInfo_type;
typedef int clEnqueueCopyBuffer_type(void *queue, void *from, void *to, size_t from_offset, size_t to_offset,
                                     size_t size, WAIT_LIST);
typedef int clEnqueueCopyImageToBuffer_type(void *queue, void *from, void *to, const size_t *origin,
                                            const size_t *region, size_t to_offset, WAIT_LIST);
typedef int clEnqueueReadImage_type(void *queue, void *image, unsigned blocks, const size_t *origin,
                                    const size_t *region, size_t row_pitch, size_t slice_pitch, void *host,
                                    WAIT_LIST);
typedef int clRetainEvent_type(void *event);
typedef int clSetMemObjectDestructorCallback_type(void *object, void (*notify)(void *, void *), void *data);

/* A number or a handle that `get` tells of an object, or 0. */
#define INFO(type, get, object, name)                                                                        \
    ({                                                                                                       \
        type told = 0;                                                                                       \
        CL(get)(object, name, sizeof told, &told, NULL);                                                     \
        told;                                                                                                \
    })

/* Why a launch was not captured, in the order of _REFUSALS in collecting.py. */
enum refusal { NOT_REFUSED, USES_SVM, BINARY_ONLY, TOO_LARGE, NO_ROOM, UNSUPPORTED };

/* capture.c */

struct capture_settings {
    const char *folder;
    size_t max_launch_bytes, max_total_bytes;
};
extern struct capture_settings capture_settings;

struct argument {
    enum { UNSET, VALUE, NO_VALUE, MEMORY, SAMPLER, SVM_POINTER } kind; /* NO_VALUE: local memory, or NULL */
    size_t size;
    void *value;
};

struct object { /* what is known of one of the program's handles */
    void *handle;
    enum { IS_MEMORY, IS_SAMPLER, IS_PROGRAM, IS_KERNEL } kind;
    /* A program's recipe before and after its build. One from a binary has no origin, and has a recipe only
     * if the binary was seen being made. */
    uint64_t origin, recipe;
    /* A kernel's: */
    struct tally *tally;
    struct argument *arguments;
    unsigned argument_count;
    bool reaches_svm;
};

/* Return the function to call in place of `real`. */
void *capturing(const struct call *call, void *real);
word call_driver(word *words);
void *allocate(size_t size);
struct object *new_object(void *handle, unsigned kind);
struct object *known_object(void *handle, unsigned kind);
struct object *kernel_object(void *handle);
void put_bytes(FILE *out, const char *key, const void *bytes, size_t size);
bool write_whole(const char *path, const void *head, size_t head_size, const void *rest, size_t rest_size);

/* capture_programs.c */

FILE *begin_text(struct message *text);
word create_from_source(word *words);
word create_from_il(word *words);
word create_from_binary(word *words);
word set_constant(word *words);
word build_program(word *words);
word compile_program(word *words);
word link_program(word *words);
word get_program_info(word *words);

/* capture_inputs.c */

struct launch {
    void *queue;
    const struct object *kernel;
    unsigned dimensions, wait_count;
    const size_t *offset, *global, *local;
    void *const *waits;
};

struct inputs { /* they are whole when all of `reads` have completed */
    enum refusal refusal;
    struct message description;
    char *bytes;
    size_t size;
    void **reads;
    unsigned read_count;
};
struct inputs *read_inputs(const struct launch *launch);
void free_inputs(struct inputs *inputs);

/* capture_launches.c */

struct tally *tally_of(uint64_t recipe, const char *name);
word launch_range(word *words);
word launch_task(word *words);
word record_command(word *words);
void collect_finished(unsigned patience);
