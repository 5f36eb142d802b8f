/* The OpenCL queues that the program uses, and waiting for their work. */
#include <pthread.h>
#include <string.h>

#include "steps.h"

enum { MAX_QUEUE_PROPERTIES = 32 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *_Atomic queues[16];
static void *described[16]; /* devices */
static atomic_int unset_user_events;

static void note_device_of(void *queue)
{
    void *device;
    if (CL(clGetCommandQueueInfo)(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL))
        return;
    for (size_t index = 0; index < LENGTH(described) && described[index] != device; index++) {
        if (!described[index]) {
            described[index] = device;
            describe_device(device);
            hook_imports();
            return;
        }
    }
}

void note_queue(void *queue)
{
    for (size_t index = 0; index < LENGTH(queues); index++)
        if (queues[index] == queue)
            return;
    pthread_mutex_lock(&lock);
    size_t slot = 0;
    while (slot < LENGTH(queues) - 1 && queues[slot] && queues[slot] != queue)
        slot++;
    queues[slot] = queue;
    note_device_of(queue);
    pthread_mutex_unlock(&lock);
}

/* At any release, since it may be the last. The next use notes it again. */
void forget_queue(void *queue)
{
    pthread_mutex_lock(&lock);
    for (size_t index = 0; index < LENGTH(queues); index++)
        if (queues[index] == queue)
            queues[index] = NULL;
    pthread_mutex_unlock(&lock);
}

void *any_queue(void)
{
    for (size_t index = 0; index < LENGTH(queues); index++)
        if (queues[index])
            return queues[index];
    return NULL;
}

/* Work may depend on an event that the program has yet to set, and a wait for it would never end. */
void count_user_events(int change)
{
    unset_user_events += change;
}

/* Not by clFinish: if that is what got slow, only the program's own calls of it should show that. */
void wait_for_queue(void *queue)
{
    void *marker;
    if (unset_user_events > 0 || CL(clEnqueueMarker)(queue, &marker))
        return;
    CL(clWaitForEvents)(1, &marker);
    CL(clReleaseEvent)(marker);
}

/* Wait for a launch, and return how long the device says that it ran, or 0 if that is not known. */
int64_t wait_for_device_ns(void *event)
{
    if (unset_user_events > 0 || !event || CL(clWaitForEvents)(1, &event))
        return 0;
    int64_t start_ns = INFO(int64_t, clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START);
    int64_t end_ns = INFO(int64_t, clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END);
    return start_ns > 0 && end_ns > start_ns ? end_ns - start_ns : 0;
}

/* Change the arguments of a call that makes a queue, so that its events have times. */
void keep_times(const struct call *call, word *words)
{
    if (!strstr(call->name, "WithProperties")) {
        words[2] |= CL_QUEUE_PROFILING_ENABLE;
        return;
    }
    static PER_THREAD uint64_t properties[MAX_QUEUE_PROPERTIES];
    uint64_t flags = CL_QUEUE_PROFILING_ENABLE;
    size_t count = 0;
    for (const uint64_t *pair = (const uint64_t *)words[2]; pair && pair[0]; pair += 2) {
        if (count + 4 >= LENGTH(properties))
            return;
        if (pair[0] == CL_QUEUE_PROPERTIES) {
            flags |= pair[1];
        } else {
            properties[count++] = pair[0];
            properties[count++] = pair[1];
        }
    }
    memcpy(properties + count, (uint64_t[]){CL_QUEUE_PROPERTIES, flags, 0}, 3 * sizeof flags);
    if (!(flags & CL_QUEUE_ON_DEVICE))
        words[2] = (word)properties;
}

void wait_for_queues(void)
{
    pthread_mutex_lock(&lock);
    for (size_t index = 0; index < LENGTH(queues); index++)
        if (queues[index])
            wait_for_queue(queues[index]);
    pthread_mutex_unlock(&lock);
}
