/* SimpleGL in plain C: OpenCL writes a wave into a GL vertex buffer through cl_khr_gl_sharing, and GL draws
 * it. Where no device can share, it says so and copies. It knows nothing of interop, and is a program to
 * gate:
 *
 *   cc -O2 examples/simplegl.c -o simplegl -lGL -lX11 -lOpenCL
 *   interop compare old new --program "./simplegl examples/simplegl.cl 512"
 */
#define CL_TARGET_OPENCL_VERSION 120
#define GL_GLEXT_PROTOTYPES
#include <CL/cl_gl.h>
#include <GL/glx.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WINDOW_SIDE = 512, MOST_PLATFORMS = 16, MOST_DEVICES = 16, NVIDIA_VENDOR_ID = 0x10de };

static void require(bool holds, const char *otherwise)
{
    if (!holds) {
        fprintf(stderr, "simplegl: %s\n", otherwise);
        exit(1);
    }
}

static Window open_window(Display *display)
{
    int wanted[] = {GLX_RGBA, GLX_DOUBLEBUFFER, GLX_RED_SIZE, 8, None};
    XVisualInfo *visual = glXChooseVisual(display, DefaultScreen(display), wanted);
    require(visual, "the display has no GL");
    Window root = DefaultRootWindow(display);
    XSetWindowAttributes attributes = {.colormap = XCreateColormap(display, root, visual->visual, AllocNone)};
    Window window = XCreateWindow(display, root, 0, 0, WINDOW_SIDE, WINDOW_SIDE, 0, visual->depth,
                                  InputOutput, visual->visual, CWColormap | CWBorderPixel, &attributes);
    XStoreName(display, window, "SimpleGL");
    XMapWindow(display, window);
    require(glXMakeCurrent(display, window, glXCreateContext(display, visual, NULL, True)), "no GL context");
    XFree(visual);
    return window;
}

/* The loader offers clGetGLContextInfoKHR for every platform, and crashes in it if the driver has none, as
 * Mesa 22's have not. So ask only a driver that lists the extension, or NVIDIA's, which may have it unlisted.
 */
static bool may_share(cl_platform_id platform)
{
    cl_device_id devices[MOST_DEVICES];
    cl_uint count = 0;
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, &count);
    for (cl_uint index = 0; index < count && index < MOST_DEVICES; index++) {
        char extensions[16384] = "";
        cl_uint vendor = 0;
        clGetDeviceInfo(devices[index], CL_DEVICE_EXTENSIONS, sizeof extensions, extensions, NULL);
        clGetDeviceInfo(devices[index], CL_DEVICE_VENDOR_ID, sizeof vendor, &vendor, NULL);
        if (strstr(extensions, "cl_khr_gl_sharing") || vendor == NVIDIA_VENDOR_ID)
            return true;
    }
    return false;
}

/* Returns a context on the device behind the current GL context, or NULL. */
static cl_context sharing_context(cl_platform_id platform, cl_device_id *device)
{
    cl_context_properties properties[] = {
        CL_CONTEXT_PLATFORM,
        (cl_context_properties)platform,
        CL_GL_CONTEXT_KHR,
        (cl_context_properties)glXGetCurrentContext(),
        CL_GLX_DISPLAY_KHR,
        (cl_context_properties)glXGetCurrentDisplay(),
        0,
    };
    clGetGLContextInfoKHR_fn find =
        (clGetGLContextInfoKHR_fn)clGetExtensionFunctionAddressForPlatform(platform, "clGetGLContextInfoKHR");
    size_t size = 0;
    if (!find || find(properties, CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR, sizeof *device, device, &size) ||
        !size)
        return NULL;
    return clCreateContext(properties, 1, device, NULL, NULL, NULL);
}

static cl_context create_context(cl_device_id *device, bool *shares)
{
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint count = 0;
    require(!clGetPlatformIDs(MOST_PLATFORMS, platforms, &count) && count, "there is no OpenCL platform");
    count = count < MOST_PLATFORMS ? count : MOST_PLATFORMS;
    cl_context context = NULL;
    for (cl_uint index = 0; index < count && !context; index++)
        if (may_share(platforms[index]))
            context = sharing_context(platforms[index], device);
    *shares = context;
    for (cl_uint index = 0; index < count && !context; index++) /* a platform may have no device */
        if (!clGetDeviceIDs(platforms[index], CL_DEVICE_TYPE_ALL, 1, device, NULL))
            context = clCreateContext(NULL, 1, device, NULL, NULL, NULL);
    require(context, "there is no OpenCL device");
    if (!*shares)
        fputs("simplegl: no OpenCL device shares with this GL, so each frame is copied\n", stderr);
    return context;
}

static cl_kernel build_kernel(cl_context context, const char *path)
{
    char *source = NULL;
    size_t room = 0;
    FILE *file = fopen(path, "r");
    require(file && getdelim(&source, &room, '\0', file) > 0, "the kernel's file cannot be read");
    fclose(file);
    cl_program program = clCreateProgramWithSource(context, 1, (const char **)&source, NULL, NULL);
    free(source);
    require(!clBuildProgram(program, 0, NULL, "", NULL, NULL), "the kernel does not build");
    return clCreateKernel(program, "wave", NULL);
}

static double now_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int count, char **arguments)
{
    int side = count == 3 ? atoi(arguments[2]) : 256;
    require((count == 2 || count == 3) && side > 0 && side <= 8192, "usage: simplegl KERNEL.cl [MESH_SIDE]");
    size_t mesh[] = {side, side}, size_bytes = mesh[0] * mesh[1] * sizeof(cl_float4);
    Display *display = XOpenDisplay(NULL);
    require(display, "there is no X display");
    Window window = open_window(display);

    GLuint buffer;
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_ARRAY_BUFFER, buffer);
    glBufferData(GL_ARRAY_BUFFER, size_bytes, NULL, GL_DYNAMIC_DRAW);
    glVertexPointer(4, GL_FLOAT, 0, NULL);
    glEnableClientState(GL_VERTEX_ARRAY);
    glColor3f(1, 0.3f, 0.1f);
    glScalef(0.65f, 0.65f, 0.5f);
    glRotatef(30, 1, 0, 0);
    glRotatef(30, 0, 1, 0);
    glFinish();

    cl_device_id device;
    bool shares;
    cl_context context = create_context(&device, &shares);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_kernel kernel = build_kernel(context, arguments[1]);
    cl_mem vertices = shares ? clCreateFromGLBuffer(context, CL_MEM_WRITE_ONLY, buffer, NULL)
                             : clCreateBuffer(context, CL_MEM_WRITE_ONLY, size_bytes, NULL, NULL);
    void *copy = shares ? NULL : malloc(size_bytes);
    require(vertices && (shares || copy), "there is no memory for the mesh");
    clSetKernelArg(kernel, 0, sizeof vertices, &vertices);

    for (double started = now_seconds();;) {
        float seconds = now_seconds() - started;
        clSetKernelArg(kernel, 1, sizeof seconds, &seconds);
        if (shares) {
            glFinish();
            require(!clEnqueueAcquireGLObjects(queue, 1, &vertices, 0, NULL, NULL), "the acquire failed");
        }
        require(!clEnqueueNDRangeKernel(queue, kernel, 2, NULL, mesh, NULL, 0, NULL, NULL),
                "the launch failed");
        if (shares) {
            require(!clEnqueueReleaseGLObjects(queue, 1, &vertices, 0, NULL, NULL), "the release failed");
            clFinish(queue);
        } else {
            clEnqueueReadBuffer(queue, vertices, CL_TRUE, 0, size_bytes, copy, 0, NULL, NULL);
            glBufferSubData(GL_ARRAY_BUFFER, 0, size_bytes, copy);
        }
        glClear(GL_COLOR_BUFFER_BIT);
        glDrawArrays(GL_POINTS, 0, side * side);
        glXSwapBuffers(display, window);
    }
}
