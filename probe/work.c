/* Digests of what a call asks of the device, by which two runs are known to have done the same work.
 *
 * A program that tunes itself changes its ranges, or a count that it passes to a kernel, as an argument or in
 * a small buffer. So those go into the digest. Seeds, times and handles differ between any two runs, and are
 * told from counts by being large. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "steps.h"

enum { KEPT_BITS = 5, MAX_PARAMETER_BYTES = 128, MAX_PROBES = 8 };
#define MAX_COUNT (1 << 29) /* as the bits of a float, this is 1e-19 */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct count {
    void *kernel;
    uint32_t index, value;
} arguments[1 << 16];
static _Atomic uint32_t parameters; /* of the latest small write */
static word heap_start;

static uint32_t mixed(uint32_t digest, uint64_t value)
{
    uint64_t product = (value + digest + 1) * UINT64_C(0x9E3779B97F4A7C15);
    product = (product ^ product >> 29 ^ (uint64_t)digest << 32) * UINT64_C(0xBF58476D1CE4E5B9);
    return (uint32_t)(product >> 32);
}

static uint32_t with_text(uint32_t digest, const char *text)
{
    while (*text)
        digest = digest * 31 + (unsigned char)*text++;
    return mixed(digest, 0);
}

/* To within about 5%, so that a number that only counts the steps does not make each a kind of its own. */
static uint64_t rounded(uint64_t amount)
{
    int dropped_bits = 64 - __builtin_clzll(amount | 1) - KEPT_BITS;
    return dropped_bits > 0 ? amount >> dropped_bits << dropped_bits : amount;
}

static uint32_t as_count(uint64_t value)
{
    return value < MAX_COUNT ? (uint32_t)rounded(value) : 0;
}

static uint32_t with_sizes(uint32_t digest, const size_t *sizes, unsigned count)
{
    for (unsigned index = 0; sizes && index < count && index < 3; index++)
        digest = mixed(digest, rounded(sizes[index]));
    return digest;
}

/* When the table is crowded, an argument takes the place of another, whose kernel is most likely gone. */
static struct count *place_of(void *kernel, uint32_t index)
{
    uint32_t first = mixed(index, (word)kernel);
    for (uint32_t step = 0; step < MAX_PROBES; step++) {
        struct count *place = &arguments[(first + step) % LENGTH(arguments)];
        if (!place->kernel || (place->kernel == kernel && place->index == index))
            return place;
    }
    return &arguments[first % LENGTH(arguments)];
}

void note_heap_start(void)
{
    heap_start = (word)sbrk(0);
}

void note_argument(const word *words)
{
    size_t size = words[2];
    uint64_t value = 0;
    if (words[3] && size <= sizeof value)
        memcpy(&value, (const void *)words[3], size);
    /* An executable at a fixed address has its heap, and so its handles, at small ones. */
    if (size == sizeof(void *) && value >= heap_start && value < (word)sbrk(0))
        value = 0;
    struct count argument = {(void *)words[0], (uint32_t)words[1], as_count(value)};
    pthread_mutex_lock(&lock);
    *place_of(argument.kernel, argument.index) = argument;
    pthread_mutex_unlock(&lock);
}

static void note_parameters(const char *bytes, size_t size)
{
    uint32_t digest = 0, value;
    for (size_t offset = 0; offset + sizeof value <= size; offset += sizeof value) {
        memcpy(&value, bytes + offset, sizeof value);
        digest = mixed(digest, as_count(value));
    }
    parameters = digest;
}

static struct work work_of_launch(const struct call *call, const word *words)
{
    void *kernel = (void *)words[1];
    char name[1024] = "";
    CL(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    uint32_t shape = with_text(0, name);
    if (call->word_count > 5) /* clEnqueueTask has no range */
        shape = with_sizes(shape, (const size_t *)words[4], (unsigned)words[2]);
    uint32_t signature = mixed(shape, parameters);
    unsigned count = INFO(unsigned, clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS);
    pthread_mutex_lock(&lock);
    for (unsigned index = 0; index < count; index++)
        signature = mixed(signature, place_of(kernel, index)->value);
    pthread_mutex_unlock(&lock);
    return (struct work){shape, signature};
}

struct work work_of(const struct call *call, const word *words)
{
    if (call->role == LAUNCH)
        return work_of_launch(call, words);
    uint32_t shape = with_text(0, call->name);
    switch (step_role_of(call)) {
    case BUFFER_TRANSFER:
        if (!strcmp(call->stage, "upload") && words[5] && words[4] <= MAX_PARAMETER_BYTES)
            note_parameters((const char *)words[5], words[4]);
        shape = mixed(shape, rounded(words[4]));
        break;
    case SVM_TRANSFER:
        shape = mixed(shape, rounded(words[4]));
        break;
    case BUFFER_MAP:
    case BUFFER_COPY:
        shape = mixed(shape, rounded(words[5]));
        break;
    case IMAGE_TRANSFER:
        shape = with_sizes(shape, (const size_t *)words[4], 3);
        break;
    case RECT_TRANSFER:
        shape = with_sizes(shape, (const size_t *)words[5], 3);
        break;
    default:
        break;
    }
    if (call->role != DRAW)
        return (struct work){shape, shape};
    shape = mixed(shape, (uint64_t)shader_in_use());
    uint32_t signature = shape;
    bool has_counts = !strncmp(call->name, "glDispatch", 10) || !strncmp(call->name, "glDraw", 6);
    for (unsigned index = 0; has_counts && index < call->word_count && index < 3; index++)
        signature = mixed(signature, as_count((uint32_t)words[index]));
    return (struct work){shape, signature};
}
