/* Describing a launch, and reading the memory that it is given. */
#include <stdlib.h>
#include <string.h>

#include "capture.h"

struct memory {          /* of one argument */
    void *handle, *root; /* a sub-buffer's root is its parent */
    unsigned type;
    size_t start, end, region[3];
    /* Arguments that overlap share a span, which belongs to the first of them. */
    struct memory *owner;
    size_t span_start, span_end, position;
};

static atomic_size_t bytes_under_way;

static struct memory measure(void *handle)
{
    struct memory memory = {.handle = handle, .root = handle};
    memory.type = INFO(unsigned, clGetMemObjectInfo, handle, CL_MEM_TYPE);
    if (memory.type == CL_MEM_OBJECT_BUFFER) {
        memory.root = INFO(void *, clGetMemObjectInfo, handle, CL_MEM_ASSOCIATED_MEMOBJECT) ?: handle;
        memory.start = INFO(size_t, clGetMemObjectInfo, handle, CL_MEM_OFFSET);
        memory.end = memory.start + INFO(size_t, clGetMemObjectInfo, handle, CL_MEM_SIZE);
    } else if (memory.type != CL_MEM_OBJECT_PIPE) {
        size_t layers = INFO(size_t, clGetImageInfo, handle, CL_IMAGE_ARRAY_SIZE);
        size_t height = INFO(size_t, clGetImageInfo, handle, CL_IMAGE_HEIGHT);
        size_t depth = INFO(size_t, clGetImageInfo, handle, CL_IMAGE_DEPTH);
        bool is_array_of_rows = memory.type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
        memory.region[0] = INFO(size_t, clGetImageInfo, handle, CL_IMAGE_WIDTH);
        memory.region[1] = (is_array_of_rows ? layers : height) ?: 1;
        memory.region[2] = (is_array_of_rows ? 1 : depth > layers ? depth : layers) ?: 1;
        memory.end = INFO(size_t, clGetImageInfo, handle, CL_IMAGE_ELEMENT_SIZE) * memory.region[0] *
                     memory.region[1] * memory.region[2];
    }
    memory.span_start = memory.start;
    memory.span_end = memory.end;
    return memory;
}

static bool join_two_spans(struct memory *memories, const struct memory *end)
{
    for (struct memory *one = memories; one < end; one++) {
        for (struct memory *other = one + 1; one->owner == one && other < end; other++) {
            if (other->owner != other || other->root != one->root || other->span_start >= one->span_end ||
                one->span_start >= other->span_end)
                continue;
            one->span_start = other->span_start < one->span_start ? other->span_start : one->span_start;
            one->span_end = other->span_end > one->span_end ? other->span_end : one->span_end;
            for (struct memory *member = other; member < end; member++)
                if (member->owner == other)
                    member->owner = one;
            return true;
        }
    }
    return false;
}

/* Fill in a memory for each argument that has one, and the size of all their spans. */
static enum refusal lay_out(const struct object *kernel, struct memory *memories, size_t *size)
{
    if (kernel->reaches_svm)
        return USES_SVM;
    if (!kernel->recipe)
        return BINARY_ONLY;
    for (unsigned index = 0; index < kernel->argument_count; index++) {
        const struct argument *argument = &kernel->arguments[index];
        if (argument->kind == SVM_POINTER)
            return USES_SVM;
        if (argument->kind == UNSET)
            return UNSUPPORTED;
        if (argument->kind != MEMORY)
            continue;
        if (known_object(*(void **)argument->value, IS_MEMORY))
            memories[index] = measure(*(void **)argument->value);
        if (!memories[index].end)
            return UNSUPPORTED;
        memories[index].owner = &memories[index];
    }
    while (join_two_spans(memories, memories + kernel->argument_count))
        ;
    for (struct memory *memory = memories; memory < memories + kernel->argument_count; memory++) {
        if (memory->owner == memory) {
            memory->position = *size;
            *size += memory->span_end - memory->span_start;
        }
    }
    return *size > capture_settings.max_launch_bytes ? TOO_LARGE : NOT_REFUSED;
}

/* The read waits for what the launch waits for. Memory that the host may not read goes by way of a copy. */
static int enqueue_read(const struct launch *launch, const struct memory *memory, char *to, void **event)
{
    static const size_t origin[3];
    void *queue = launch->queue, *handle = memory->handle, *copied;
    bool is_buffer = memory->type == CL_MEM_OBJECT_BUFFER;
    size_t size = memory->end - memory->start;
    unsigned count = launch->wait_count;
    uint64_t flags = INFO(uint64_t, clGetMemObjectInfo, handle, CL_MEM_FLAGS);
    if (!(flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS))) {
        if (is_buffer)
            return CL(clEnqueueReadBuffer)(queue, handle, false, 0, size, to, count, launch->waits, event);
        return CL(clEnqueueReadImage)(queue, handle, false, origin, memory->region, 0, 0, to, count,
                                      launch->waits, event);
    }
    int status;
    void *context = INFO(void *, clGetMemObjectInfo, handle, CL_MEM_CONTEXT);
    void *copy = CL(clCreateBuffer)(context, CL_MEM_READ_WRITE, size, NULL, &status);
    if (!copy)
        return status;
    if (is_buffer)
        status = CL(clEnqueueCopyBuffer)(queue, handle, copy, 0, 0, size, count, launch->waits, &copied);
    else
        status = CL(clEnqueueCopyImageToBuffer)(queue, handle, copy, origin, memory->region, 0, count,
                                                launch->waits, &copied);
    if (!status) {
        status = CL(clEnqueueReadBuffer)(queue, copy, false, 0, size, to, 1, &copied, event);
        CL(clReleaseEvent)(copied);
    }
    CL(clReleaseMemObject)(copy);
    return status;
}

static void put_sizes(FILE *out, const char *key, const size_t *sizes, unsigned count)
{
    fprintf(out, ",\"%s\":[", key);
    for (unsigned index = 0; sizes && index < count; index++)
        fprintf(out, "%s%zu", index ? "," : "", sizes[index]);
    fputc(']', out);
}

static void put_info(FILE *out, const char *key, get_info *get, void *object, unsigned name)
{
    size_t size = 0;
    get(object, name, 0, NULL, &size);
    char *text = allocate(size + 1);
    get(object, name, size, text, NULL);
    put_text(out, key, text);
    free(text);
}

static void put_device(FILE *out, void *queue)
{
    void *device = INFO(void *, clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
    void *platform = INFO(void *, clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
    fprintf(out, "\"device\":{\"type\":%u",
            (unsigned)INFO(uint64_t, clGetDeviceInfo, device, CL_DEVICE_TYPE));
    put_info(out, "name", CL(clGetDeviceInfo), device, CL_DEVICE_NAME);
    put_info(out, "platform", CL(clGetPlatformInfo), platform, CL_PLATFORM_NAME);
    put_info(out, "driver", CL(clGetDeviceInfo), device, CL_DRIVER_VERSION);
    put_info(out, "extensions", CL(clGetDeviceInfo), device, CL_DEVICE_EXTENSIONS);
    fputc('}', out);
    put_text(out, "loader", library_of(CL(clGetDeviceInfo)));
    put_text(out, "pyopencl_home", getenv("PYOPENCL_HOME")); /* its loader finds PyPI's PoCL there */
}

static void put_argument(FILE *out, const struct argument *argument, const struct memory *memory,
                         int64_t span)
{
    fprintf(out, "{\"size\":%zu", memory->owner ? memory->end - memory->start : argument->size);
    if (memory->owner) {
        put_number(out, "memory", span);
        put_number(out, "offset", (int64_t)(memory->start - memory->owner->span_start));
    } else if (argument->kind == SAMPLER) {
        void *sampler = *(void **)argument->value;
        size_t state[] = {INFO(unsigned, clGetSamplerInfo, sampler, CL_SAMPLER_NORMALIZED_COORDS),
                          INFO(unsigned, clGetSamplerInfo, sampler, CL_SAMPLER_ADDRESSING_MODE),
                          INFO(unsigned, clGetSamplerInfo, sampler, CL_SAMPLER_FILTER_MODE)};
        put_sizes(out, "sampler", state, LENGTH(state));
    } else if (argument->kind == VALUE) {
        put_bytes(out, "value", argument->value, argument->size);
    }
    fputc('}', out);
}

static void put_span(FILE *out, const struct memory *memory)
{
    fprintf(out, "{\"size\":%zu", memory->span_end - memory->span_start);
    put_number(out, "flags", INFO(int64_t, clGetMemObjectInfo, memory->root, CL_MEM_FLAGS));
    if (memory->type != CL_MEM_OBJECT_BUFFER) {
        unsigned format[2] = {0};
        CL(clGetImageInfo)(memory->handle, CL_IMAGE_FORMAT, sizeof format, format, NULL);
        fprintf(out, ",\"image\":{\"type\":%u,\"order\":%u,\"channel\":%u", memory->type, format[0],
                format[1]);
        put_sizes(out, "region", memory->region, 3);
        fputc('}', out);
    }
    fputc('}', out);
}

static void describe(FILE *out, const struct launch *launch, const struct memory *memories)
{
    unsigned count = launch->kernel->argument_count;
    fputc('{', out);
    put_device(out, launch->queue);
    put_sizes(out, "global_offset", launch->offset, launch->dimensions);
    put_sizes(out, "global_size", launch->global, launch->dimensions);
    put_sizes(out, "local_size", launch->local, launch->dimensions);
    fputs(",\"arguments\":[", out);
    for (unsigned index = 0; index < count; index++) {
        int64_t span = 0;
        for (const struct memory *other = memories; memories[index].owner && other < memories[index].owner;
             other++)
            span += other->owner == other;
        fputs(index ? "," : "", out);
        put_argument(out, &launch->kernel->arguments[index], &memories[index], span);
    }
    fputs("],\"memories\":[", out);
    for (const struct memory *memory = memories; memory < memories + count; memory++) {
        if (memory->owner == memory) {
            fputs(memory->position ? "," : "", out);
            put_span(out, memory);
        }
    }
    fputs("]}\n", out);
    fclose(out);
}

struct inputs *read_inputs(const struct launch *launch)
{
    unsigned count = launch->kernel->argument_count;
    struct memory *memories = allocate(count * sizeof *memories);
    struct inputs *inputs = allocate(sizeof *inputs);
    inputs->reads = allocate(count * sizeof *inputs->reads);
    inputs->refusal = lay_out(launch->kernel, memories, &inputs->size);
    if (!inputs->refusal && bytes_under_way + inputs->size <= capture_settings.max_total_bytes)
        inputs->bytes = malloc(inputs->size ?: 1);
    if (inputs->bytes) {
        bytes_under_way += inputs->size;
        describe(begin_text(&inputs->description), launch, memories);
    } else if (!inputs->refusal) {
        inputs->refusal = NO_ROOM;
    }
    for (const struct memory *memory = memories; !inputs->refusal && memory < memories + count; memory++) {
        if (!memory->owner || (memory->owner != memory && memory->owner->handle == memory->handle))
            continue;
        char *to = inputs->bytes + memory->owner->position + (memory->start - memory->owner->span_start);
        if (enqueue_read(launch, memory, to, &inputs->reads[inputs->read_count]))
            inputs->refusal = UNSUPPORTED;
        else
            inputs->read_count++;
    }
    free(memories);
    return inputs;
}

void free_inputs(struct inputs *inputs)
{
    for (unsigned index = 0; index < inputs->read_count; index++)
        CL(clReleaseEvent)(inputs->reads[index]);
    if (inputs->bytes)
        bytes_under_way -= inputs->size;
    free(inputs->bytes);
    free(inputs->reads);
    free(inputs->description.text);
    free(inputs);
}
