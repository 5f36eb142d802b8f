/* A fault-injecting OpenCL layer: it sits between the ICD loader and a real driver and makes that driver
 * misbehave, so that tests can show that the product notices.
 *
 *   FAULT         drop, corrupt, crash, hang, build, resources, error, lose-writes, advertise, or one of
 *                   wait   spins for FAULT_AMOUNT ms at FAULT_AT: launch, finish, write or acquire
 *                   copy   makes FAULT_AMOUNT extra copies of the buffer at FAULT_AT: write or acquire
 *                   vsync  holds each clFinish until the next tick of FAULT_AMOUNT Hz
 *                   leak   loses FAULT_AMOUNT KiB at each launch
 *                   wrong  spoils FAULT_AMOUNT percent of the words that each launch changes
 *                   creep  makes each launch wait FAULT_AMOUNT ms longer than the last
 *                   unbuilt  ends the process when it asks for the kernels of a program that is not built
 *   FAULT_KERNEL  only kernels whose name holds this text (for build: sources that hold it)
 *   FAULT_DEVICE  only devices whose driver version holds this text
 */

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { LAYER_API_VERSION = 0x4240, LAYER_API_VERSION_100 = 100 };

static cl_icd_dispatch dispatch;
static const cl_icd_dispatch *driver;

static int fault_is(const char *name)
{
    const char *fault = getenv("FAULT");
    return fault && !strcmp(fault, name);
}

static double amount(const char *fault, const char *place)
{
    const char *at = getenv("FAULT_AT") ? getenv("FAULT_AT") : "launch";
    return fault_is(fault) && (!place || !strcmp(at, place)) ? atof(getenv("FAULT_AMOUNT")) : 0;
}

static double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static void spin(double ms)
{
    for (double until = now_ms() + ms; ms > 0 && now_ms() < until;)
        ;
}

/* Through host memory, as a driver that only pretends to share would. */
static void copy_secretly(cl_command_queue queue, cl_mem buffer, int times)
{
    static void *host;
    static size_t room;
    size_t size = 0;
    for (; times > 0; times--) {
        driver->clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL);
        if (size > room)
            host = realloc(host, room = size);
        driver->clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, host, 0, NULL, NULL);
    }
}

static cl_int finish(cl_command_queue queue)
{
    cl_int status = driver->clFinish(queue);
    spin(amount("wait", "finish"));
    if (fault_is("vsync")) {
        double period = 1e3 / amount("vsync", NULL), now = now_ms();
        usleep(1e3 * (((long long)(now / period) + 1) * period - now)); /* as a real vsync sleeps */
    }
    return status;
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                           const void *from, cl_uint waits, const cl_event *wait, cl_event *event)
{
    spin(amount("wait", "write"));
    copy_secretly(queue, buffer, amount("copy", "write"));
    return driver->clEnqueueWriteBuffer(queue, buffer, blocks, offset, size, from, waits, wait, event);
}

static cl_int acquire(cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_uint waits,
                      const cl_event *wait, cl_event *event)
{
    spin(amount("wait", "acquire"));
    cl_int status = driver->clEnqueueAcquireGLObjects(queue, count, objects, waits, wait, event);
    for (cl_uint each = 0; each < count; each++)
        copy_secretly(queue, objects[each], amount("copy", "acquire"));
    return status;
}

static int passes(const char *filter, const char *text)
{
    return !getenv(filter) || strstr(text, getenv(filter));
}

static int is_target(cl_command_queue queue, cl_kernel kernel)
{
    char name[256] = "", version[256] = "";
    cl_device_id device;
    driver->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    driver->clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    driver->clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof version, version, NULL);
    return passes("FAULT_KERNEL", name) && passes("FAULT_DEVICE", version);
}

/* The buffers that each kernel was last given, so that its results can be spoilt. */
enum { SLOTS = 4096 };
static struct { cl_kernel kernel; cl_uint index; cl_mem buffer; } arguments[SLOTS];
static unsigned argument_count;

/* NVIDIA's driver does not tell an argument's type, so a buffer is known by its handle. */
static cl_mem created[SLOTS];
static unsigned created_count;

static int is_buffer(cl_kernel kernel, cl_uint index, cl_mem value)
{
    cl_kernel_arg_address_qualifier space = 0;
    char type[64] = "";
    if (driver->clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, NULL)) {
        for (unsigned slot = 0; slot < SLOTS; slot++)
            if (value && created[slot] == value)
                return 1;
        return 0;
    }
    driver->clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_NAME, sizeof type, type, NULL);
    return space == CL_KERNEL_ARG_ADDRESS_GLOBAL && strchr(type, '*');
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    int spoils = fault_is("corrupt") || fault_is("wrong");
    if (spoils && value && size == sizeof(cl_mem) && is_buffer(kernel, index, *(const cl_mem *)value)) {
        unsigned slot = 0;
        while (slot < argument_count && (arguments[slot].kernel != kernel || arguments[slot].index != index))
            slot++;
        if (slot == argument_count && argument_count < SLOTS)
            argument_count++;
        if (slot < SLOTS) {
            arguments[slot].kernel = kernel;
            arguments[slot].index = index;
            arguments[slot].buffer = *(const cl_mem *)value;
        }
    }
    return driver->clSetKernelArg(kernel, index, size, value);
}

static cl_int release_kernel(cl_kernel kernel)
{
    for (unsigned slot = 0; slot < argument_count; slot++)
        if (arguments[slot].kernel == kernel)
            arguments[slot].kernel = NULL;
    return driver->clReleaseKernel(kernel);
}

static cl_uint *read_words(cl_command_queue queue, cl_mem buffer, size_t *size)
{
    driver->clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof *size, size, NULL);
    cl_uint *words = malloc(*size);
    driver->clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, *size, words, 0, NULL, NULL);
    return words;
}

/* That moves a float by a quarter to a half, and a byte by 64. Words go in pairs, since the low one of a double
 * hardly matters. */
static void spoil_changes(cl_command_queue queue, cl_mem buffer, cl_uint *before)
{
    size_t size, changed = 0, period = 100 / amount("wrong", NULL);
    cl_uint *words = read_words(queue, buffer, &size);
    for (size_t index = 0; index + 1 < size / sizeof *words; index += 2) {
        if (memcmp(words + index, before + index, 2 * sizeof *words) && changed++ % period == 0) {
            words[index] += 1 << 22;
            words[index + 1] += 1 << 22;
        }
    }
    driver->clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, size, words, 0, NULL, NULL);
    free(words);
    free(before);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                     const size_t *size, const size_t *group, cl_uint waits, const cl_event *wait, cl_event *event)
{
    int target = is_target(queue, kernel);
    if (target && fault_is("drop"))
        return driver->clEnqueueMarkerWithWaitList(queue, waits, wait, event);
    if (target && fault_is("crash")) {
        signal(SIGSEGV, SIG_DFL); /* LLVM's handler would let it pass */
        raise(SIGSEGV);
    }
    while (target && fault_is("hang"))
        sleep(1);
    if (target && fault_is("resources"))
        return CL_OUT_OF_RESOURCES;
    if (target && fault_is("error"))
        return CL_INVALID_OPERATION;
    static double launches;
    static void *volatile lost;
    if (target)
        spin(amount("wait", "launch") + amount("creep", NULL) * launches++);
    if (target && fault_is("leak")) {
        size_t bytes = amount("leak", NULL) * 1024;
        memset(lost = malloc(bytes), 1, bytes);
    }
    static cl_uint *before[SLOTS];
    for (unsigned slot = 0; target && fault_is("wrong") && slot < argument_count; slot++)
        if (arguments[slot].kernel == kernel && arguments[slot].buffer)
            before[slot] = read_words(queue, arguments[slot].buffer, &(size_t){0});
    cl_int status = driver->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, size, group, waits, wait, event);
    for (unsigned slot = 0; target && fault_is("wrong") && slot < argument_count; slot++)
        if (arguments[slot].kernel == kernel && arguments[slot].buffer)
            spoil_changes(queue, arguments[slot].buffer, before[slot]);
    for (unsigned slot = 0; target && fault_is("corrupt") && slot < argument_count; slot++)
        if (arguments[slot].kernel == kernel && arguments[slot].buffer)
            driver->clEnqueueFillBuffer(queue, arguments[slot].buffer, "\x3f", 1, 0, 4, 0, NULL, NULL);
    return status;
}

static cl_program create_program(cl_context context, cl_uint count, const char **texts, const size_t *lengths,
                                 cl_int *status)
{
    const char *broken = "#error injected by the fault layer\n";
    if (fault_is("build") && passes("FAULT_KERNEL", texts[0]))
        return driver->clCreateProgramWithSource(context, 1, &broken, NULL, status);
    return driver->clCreateProgramWithSource(context, count, texts, lengths, status);
}

static cl_int program_info(cl_program program, cl_program_info name, size_t room, void *value, size_t *size)
{
    cl_int status = driver->clGetProgramInfo(program, name, room, value, size);
    if (fault_is("unbuilt") && status == CL_INVALID_PROGRAM_EXECUTABLE)
        _exit(1);
    return status;
}

/* A driver that works in a private copy of host memory. */
static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status)
{
    if (fault_is("lose-writes") && flags & CL_MEM_USE_HOST_PTR)
        flags ^= CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR;
    return created[created_count++ % SLOTS] = driver->clCreateBuffer(context, flags, size, host, status);
}

/* A driver that lists an extension which it does not have. */
static cl_int device_info(cl_device_id device, cl_device_info name, size_t room, void *value, size_t *size)
{
    static const char extra[] = "cl_khr_gl_sharing ";
    if (!fault_is("advertise") || name != CL_DEVICE_EXTENSIONS)
        return driver->clGetDeviceInfo(device, name, room, value, size);
    size_t length = sizeof extra - 1;
    if (value)
        memcpy(value, extra, length);
    cl_int status = driver->clGetDeviceInfo(device, name, value ? room - length : 0,
                                            value ? (char *)value + length : NULL, size);
    if (size)
        *size += length;
    return status;
}

cl_int clGetLayerInfo(cl_uint name, size_t room, void *value, size_t *size)
{
    if (name != LAYER_API_VERSION)
        return CL_INVALID_VALUE;
    if (value && room >= sizeof(cl_uint))
        *(cl_uint *)value = LAYER_API_VERSION_100;
    if (size)
        *size = sizeof(cl_uint);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *below, cl_uint *own_entries, const cl_icd_dispatch **own)
{
    cl_uint known = sizeof dispatch / sizeof(void *);
    driver = below;
    dispatch.clSetKernelArg = set_argument;
    dispatch.clReleaseKernel = release_kernel;
    dispatch.clEnqueueNDRangeKernel = launch;
    dispatch.clCreateProgramWithSource = create_program;
    dispatch.clGetProgramInfo = program_info;
    dispatch.clCreateBuffer = create_buffer;
    dispatch.clFinish = finish;
    dispatch.clEnqueueWriteBuffer = write_buffer;
    dispatch.clEnqueueAcquireGLObjects = acquire;
    dispatch.clGetDeviceInfo = device_info;
    *own_entries = entries < known ? entries : known;
    *own = &dispatch;
    return CL_SUCCESS;
}

/* pyopencl's loader passes over a layer in silence unless it has these two as well. */
cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *below, cl_uint *own_entries,
                                 const cl_icd_dispatch **own, const void *properties)
{
    (void)properties;
    return clInitLayer(entries, below, own_entries, own);
}

cl_int clDeinitLayer(void)
{
    return CL_SUCCESS;
}
