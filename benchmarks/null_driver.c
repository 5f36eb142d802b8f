/* A driver that does nothing, and a program that times its calls. With and without the probe, the difference
 * is the probe's own cost, which a real driver's noise would hide. -DDRIVER builds the first. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

void glXSwapBuffers(void), glDrawArrays(void), glUniform1i(void);
int clEnqueueNDRangeKernel(void *queue);
extern long readbacks;

#ifdef DRIVER
long readbacks;
void glXSwapBuffers(void) {}
void glDrawArrays(void) {}
void glUniform1i(void) {}
void glFinish(void) {}
void glReadPixels(void) { readbacks++; }
const char *glGetString(void) { return "2.1"; }
void *glXGetProcAddressARB(const char *name) { return dlsym(dlopen("libGL.so.1", RTLD_LAZY), name); }
int clEnqueueNDRangeKernel(void *queue) { return 0; }
int clGetKernelInfo(void *kernel, int what, size_t room, char *name) { return !strcpy(name, "a_kernel"); }
int clEnqueueMarker(void) { return -1; }
int clGetCommandQueueInfo(void) { return -1; }
#else
static void launch(void) { clEnqueueNDRangeKernel(&readbacks); }

static double ns_each(void (*call)(void), long count)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long each = 0; each < count; each++)
        call();
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((end.tv_sec - start.tv_sec) * 1e9 + (end.tv_nsec - start.tv_nsec)) / count;
}

/* null_driver COUNT RESULT_FILE */
int main(int argument_count, char **arguments)
{
    long count = atol(arguments[1]);
    glXSwapBuffers();
    double frame_ns = ns_each(glXSwapBuffers, count);
    double draw_ns = ns_each(glDrawArrays, count), launch_ns = ns_each(launch, count);
    double state_ns = ns_each(glUniform1i, count);
    FILE *file = fopen(arguments[2], "w");
    fprintf(file, "%f %f %f %f %ld\n", frame_ns, draw_ns, launch_ns, state_ns, readbacks);
    fclose(file);
    glXSwapBuffers();
}
#endif
