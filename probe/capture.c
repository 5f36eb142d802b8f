/* Following the program's OpenCL objects, so that a launch can be described. */
#include <limits.h>
#include <pthread.h>
#include <search.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture.h"
#include "steps.h"

enum { REGISTER_WORDS = 6, MAX_CL_WORDS = 16 };

struct capture_settings capture_settings;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *objects; /* a tree, by handle */
static PER_THREAD const struct call *current_call;
static PER_THREAD void *current_real;

/* OpenCL does not survive a fork, and what is under way is the parent's to finish. */
static void in_forked_child(void)
{
    if (objects)
        capture_settings.folder = NULL;
}

__attribute__((constructor)) static void begin(void)
{
    const char *folder = getenv("INTEROP_PROBE_CAPTURES"), *limits = getenv("INTEROP_PROBE_CAPTURE_BYTES");
    if (!folder || !limits)
        return;
    capture_settings.folder = strdup(folder);
    sscanf(limits, "%zu %zu", &capture_settings.max_launch_bytes, &capture_settings.max_total_bytes);
    pthread_atfork(NULL, NULL, in_forked_child);
}

void *allocate(size_t size)
{
    void *memory = calloc(size ?: 1, 1);
    if (!memory)
        fail("interop's probe has no memory");
    return memory;
}

void put_bytes(FILE *out, const char *key, const void *bytes, size_t size)
{
    fprintf(out, ",\"%s\":\"", key);
    for (size_t index = 0; index < size; index++)
        fprintf(out, "%02x", ((const unsigned char *)bytes)[index]);
    fputc('"', out);
}

bool write_whole(const char *path, const void *head, size_t head_size, const void *rest, size_t rest_size)
{
    static atomic_uint serial;
    char partial[PATH_MAX];
    snprintf(partial, sizeof partial, "%s/partial-%d-%u", capture_settings.folder, getpid(), serial++);
    FILE *file = fopen(partial, "we");
    if (!file)
        return false;
    bool is_written = fwrite(head, 1, head_size, file) == head_size &&
                      (!rest_size || fwrite(rest, 1, rest_size, file) == rest_size);
    if (!fclose(file) && is_written && !rename(partial, path))
        return true;
    unlink(partial);
    return false;
}

static int by_handle(const void *one, const void *other)
{
    word first = (word)((const struct object *)one)->handle;
    word second = (word)((const struct object *)other)->handle;
    return (first > second) - (first < second);
}

struct object *known_object(void *handle, unsigned kind)
{
    pthread_mutex_lock(&lock);
    struct object **found = tfind(&(struct object){.handle = handle}, &objects, by_handle);
    struct object *object = found && (*found)->kind == kind ? *found : NULL;
    pthread_mutex_unlock(&lock);
    return object;
}

static void forget_object(void *handle, void *unused)
{
    (void)unused;
    pthread_mutex_lock(&lock);
    struct object **found = tfind(&(struct object){.handle = handle}, &objects, by_handle);
    if (found) {
        struct object *object = *found;
        tdelete(object, &objects, by_handle);
        for (unsigned index = 0; index < object->argument_count; index++)
            free(object->arguments[index].value);
        free(object->arguments);
        free(object);
    }
    pthread_mutex_unlock(&lock);
}

/* Only memory tells of its end. Any other object is forgotten when the driver uses its handle again. */
struct object *new_object(void *handle, unsigned kind)
{
    forget_object(handle, NULL);
    struct object *object = allocate(sizeof *object);
    *object = (struct object){.handle = handle, .kind = kind};
    pthread_mutex_lock(&lock);
    tsearch(object, &objects, by_handle);
    pthread_mutex_unlock(&lock);
    return object;
}

struct object *kernel_object(void *handle)
{
    struct object *kernel = known_object(handle, IS_KERNEL);
    if (kernel)
        return kernel;
    size_t size = 0;
    CL(clGetKernelInfo)(handle, CL_KERNEL_FUNCTION_NAME, 0, NULL, &size);
    char *name = allocate(size + 1);
    CL(clGetKernelInfo)(handle, CL_KERNEL_FUNCTION_NAME, size, name, NULL);
    struct object *program =
        known_object(INFO(void *, clGetKernelInfo, handle, CL_KERNEL_PROGRAM), IS_PROGRAM);
    kernel = new_object(handle, IS_KERNEL);
    kernel->recipe = program ? program->recipe : 0;
    kernel->tally = *name ? tally_of(kernel->recipe, name) : NULL;
    kernel->argument_count = INFO(unsigned, clGetKernelInfo, handle, CL_KERNEL_NUM_ARGS);
    kernel->arguments = allocate(kernel->argument_count * sizeof *kernel->arguments);
    free(name);
    return kernel;
}

word call_driver(word *w)
{
    word (*real)(word, ...) = current_real;
    return real(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13], w[14],
                w[15]);
}

/* A launch's time is read from its event, so every queue keeps times. */
static word create_queue(word *words)
{
    keep_times(current_call, words);
    return call_driver(words);
}

static word create_memory(word *words)
{
    void *memory = (void *)call_driver(words);
    if (memory) {
        new_object(memory, IS_MEMORY);
        CL(clSetMemObjectDestructorCallback)(memory, forget_object, NULL);
    }
    return (word)memory;
}

static word create_sampler(word *words)
{
    word sampler = call_driver(words);
    if (sampler)
        new_object((void *)sampler, IS_SAMPLER);
    return sampler;
}

static word create_built_in(word *words)
{
    word handle = call_driver(words);
    forget_object((void *)handle, NULL);
    return handle;
}

static void note_new_kernel(void *handle)
{
    forget_object(handle, NULL);
    if (handle)
        kernel_object(handle); /* now, since two threads may launch it at once */
}

static word create_kernel(word *words)
{
    word kernel = call_driver(words);
    note_new_kernel((void *)kernel);
    return kernel;
}

static word create_kernels(word *words)
{
    unsigned count = 0;
    words[3] = words[3] ?: (word)&count;
    word status = call_driver(words);
    for (unsigned index = 0; !(int)status && words[2] && index < *(unsigned *)words[3]; index++)
        note_new_kernel(((void **)words[2])[index]);
    return status;
}

static void store_argument(struct object *kernel, unsigned index, struct argument given)
{
    if (index >= kernel->argument_count)
        return;
    free(kernel->arguments[index].value);
    given.value = given.value ? memcpy(allocate(given.size), given.value, given.size) : NULL;
    kernel->arguments[index] = given;
}

static word clone_kernel(word *words)
{
    void *handle = (void *)create_kernel(words);
    if (handle) {
        struct object *original = kernel_object((void *)words[0]), *clone = kernel_object(handle);
        clone->reaches_svm = original->reaches_svm;
        for (unsigned index = 0; index < original->argument_count; index++)
            store_argument(clone, index, original->arguments[index]);
    }
    return (word)handle;
}

/* A driver need not tell an argument's type, so memory and samplers are known by their handles. */
static word set_argument(word *words)
{
    word status = call_driver(words);
    if ((int)status)
        return status;
    struct argument argument = {words[3] ? VALUE : NO_VALUE, words[2], (void *)words[3]};
    void *handle;
    if (argument.value && argument.size == sizeof handle) {
        memcpy(&handle, argument.value, sizeof handle);
        if (known_object(handle, IS_MEMORY))
            argument.kind = MEMORY;
        else if (known_object(handle, IS_SAMPLER))
            argument.kind = SAMPLER;
    }
    store_argument(kernel_object((void *)words[0]), (unsigned)words[1], argument);
    return status;
}

static word set_pointer_argument(word *words)
{
    word status = call_driver(words);
    struct argument argument = {words[2] ? SVM_POINTER : NO_VALUE, sizeof(void *), NULL};
    if (!(int)status)
        store_argument(kernel_object((void *)words[0]), (unsigned)words[1], argument);
    return status;
}

static word set_execution_info(word *words)
{
    word status = call_driver(words);
    if (!(int)status)
        kernel_object((void *)words[0])->reaches_svm = true;
    return status;
}

static const struct {
    const char *prefix; /* the first that matches counts */
    word (*handle)(word *words);
} handlers[] = {
    {"clSetKernelArgSVMPointer", set_pointer_argument},
    {"clSetKernelArgMemPointer", set_pointer_argument},
    {"clSetKernelArgDevicePointer", set_pointer_argument},
    {"clSetKernelArg", set_argument},
    {"clSetKernelExecInfo", set_execution_info},
    {"clEnqueueNDRangeKernel", launch_range},
    {"clEnqueueTask", launch_task},
    {"clCommandNDRangeKernel", record_command},
    {"clCreateCommandQueue", create_queue},
    {"clCreateBuffer", create_memory},
    {"clCreateSubBuffer", create_memory},
    {"clCreateImage", create_memory},
    {"clCreateFrom", create_memory},
    {"clCreatePipe", create_memory},
    {"clCreateSampler", create_sampler},
    {"clCreateKernelsInProgram", create_kernels},
    {"clCreateKernel", create_kernel},
    {"clCloneKernel", clone_kernel},
    {"clCreateProgramWithSource", create_from_source},
    {"clCreateProgramWithIL", create_from_il},
    {"clCreateProgramWithBinary", create_from_binary},
    {"clCreateProgramWithBuiltInKernels", create_built_in},
    {"clSetProgramSpecializationConstant", set_constant},
    {"clBuildProgram", build_program},
    {"clCompileProgram", compile_program},
    {"clLinkProgram", link_program},
    {"clGetProgramInfo", get_program_info},
    {"", call_driver},
};

static word stand_in(word w0, word w1, word w2, word w3, word w4, word w5, ...)
{
    word words[MAX_CL_WORDS] = {w0, w1, w2, w3, w4, w5};
    va_list list;
    va_start(list, w5);
    for (size_t index = REGISTER_WORDS; index < current_call->word_count; index++)
        words[index] = va_arg(list, word);
    va_end(list);
    size_t index = 0;
    while (strncmp(current_call->name, handlers[index].prefix, strlen(handlers[index].prefix)))
        index++;
    word result = handlers[index].handle(words);
    collect_finished(current_call->role == STATE ? 1 : 16);
    return result;
}

void *capturing(const struct call *call, void *real)
{
    if (!capture_settings.folder || call->name[0] != 'c' || call->role == LIST_PLATFORMS ||
        call->word_count > MAX_CL_WORDS)
        return real;
    current_call = call;
    current_real = real;
    return stand_in;
}
