/* An OpenCL program with no window. Its first argument names its habit, and $WORK scales its kernel's loop.
 *
 *   fixed       waits for 20 launches, and ends
 *   timed       launches for 0.3 s
 *   endless     never ends
 *   one-copy    is like `fixed`, but holds a lock
 *   polls       is like `fixed`, but asks for each launch's status
 *   argument, range, buffer    are like `fixed`, with $WORK as that of the kernel, as if they had tuned it
 *   seeded      is like `fixed`, with a new seed and time in each run
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

static const char *source =
    "kernel void spin(global float *values, global const int *more, int turns, uint seed, float time) {"
    "    float x = get_global_id(0);"
    "    for (int turn = 0; turn < turns + *more; turn++) x = x * 0.5f + 1;"
    "    values[get_global_id(0)] = x;"
    "}"
    "kernel void idle(void) {}";
static const char *habit;

static int has(const char *name)
{
    return !strcmp(habit, name);
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static void wait_for(cl_event event)
{
    cl_int status = CL_QUEUED;
    while (has("polls") && status != CL_COMPLETE)
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    if (!has("polls"))
        clWaitForEvents(1, &event);
    clReleaseEvent(event);
}

int main(int count, char **words)
{
    habit = count > 1 ? words[1] : "fixed";
    if (has("one-copy") && flock(open("computing.lock", O_CREAT | O_RDWR, 0600), LOCK_EX | LOCK_NB))
        return 1;
    int work = atoi(getenv("WORK") ?: "1");
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 0, NULL, "", NULL, NULL))
        return 1;
    cl_kernel kernel = clCreateKernel(program, "spin", NULL);

    size_t range = has("range") ? 64 * work : 64, group = 8;
    int turns = has("argument") ? 20000 * work : 20000, more = has("buffer") ? 20000 * (work - 1) : 0;
    unsigned seed = has("seeded") ? 0x80000000u + getpid() : 0;
    float time = has("seeded") ? seconds() : 0;
    cl_mem values = clCreateBuffer(context, CL_MEM_WRITE_ONLY, range * sizeof(float), NULL, NULL);
    cl_mem parameters = clCreateBuffer(context, CL_MEM_READ_ONLY, sizeof more, NULL, NULL);
    clEnqueueWriteBuffer(queue, parameters, CL_TRUE, 0, sizeof more, &more, 0, NULL, NULL);
    clSetKernelArg(kernel, 0, sizeof values, &values);
    clSetKernelArg(kernel, 1, sizeof parameters, &parameters);
    clSetKernelArg(kernel, 2, sizeof turns, &turns);
    clSetKernelArg(kernel, 3, sizeof seed, &seed);
    clSetKernelArg(kernel, 4, sizeof time, &time);
    double started = seconds();
    for (int done = 0; has("endless") || (has("timed") ? seconds() - started < 0.3 : done < 20); done++) {
        cl_event event;
        if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &range, &group, 0, NULL, &event))
            return 1;
        clFlush(queue);
        wait_for(event);
    }
}
