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
