/* The few parts of GL, GLX, EGL and OpenCL that the probe itself calls, so that it builds with no headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    GL_MAP_READ_BIT = 1,
    GL_CONTEXT_FLAG_FORWARD_COMPATIBLE_BIT = 1,
    GL_CONTEXT_COMPATIBILITY_PROFILE_BIT = 2,
    GL_FRONT = 0x0404,
    GL_BACK = 0x0405,
    GL_READ_BUFFER = 0x0C02,
    GL_DOUBLEBUFFER = 0x0C32,
    GL_MAP_COLOR = 0x0D10,
    GL_RED_SCALE = 0x0D14,
    GL_RED_BIAS = 0x0D15,
    GL_GREEN_SCALE = 0x0D18,
    GL_GREEN_BIAS = 0x0D19,
    GL_BLUE_SCALE = 0x0D1A,
    GL_BLUE_BIAS = 0x0D1B,
    GL_TEXTURE_2D = 0x0DE1,
    GL_TEXTURE_WIDTH = 0x1000,
    GL_TEXTURE_HEIGHT = 0x1001,
    GL_PACK_ROW_LENGTH = 0x0D02,
    GL_PACK_SKIP_ROWS = 0x0D03,
    GL_PACK_SKIP_PIXELS = 0x0D04,
    GL_PACK_ALIGNMENT = 0x0D05,
    GL_UNSIGNED_BYTE = 0x1401,
    GL_INT = 0x1404,
    GL_UNSIGNED_INT = 0x1405,
    GL_FLOAT = 0x1406,
    GL_RGBA = 0x1908,
    GL_VENDOR = 0x1F00,
    GL_RENDERER = 0x1F01,
    GL_VIEWPORT = 0x0BA2,
    GL_VERSION = 0x1F02,
    GL_EXTENSIONS = 0x1F03,
    GL_NEAREST = 0x2600,
    GL_TEXTURE_MIN_FILTER = 0x2801,
    GL_RGBA8 = 0x8058,
    GL_TEXTURE_BINDING_2D = 0x8069,
    GL_SAMPLE_BUFFERS = 0x80A8,
    GL_FRAMEBUFFER_ATTACHMENT_COMPONENT_TYPE = 0x8211,
    GL_NUM_EXTENSIONS = 0x821D,
    GL_CONTEXT_FLAGS = 0x821E,
    GL_PACK_INVERT_MESA = 0x8758,
    GL_DRAW_BUFFER0 = 0x8825,
    GL_ARRAY_BUFFER = 0x8892,
    GL_ARRAY_BUFFER_BINDING = 0x8894,
    GL_READ_ONLY = 0x88B8,
    GL_DYNAMIC_DRAW = 0x88E8,
    GL_PIXEL_PACK_BUFFER = 0x88EB,
    GL_PIXEL_UNPACK_BUFFER = 0x88EC,
    GL_PIXEL_PACK_BUFFER_BINDING = 0x88ED,
    GL_PIXEL_UNPACK_BUFFER_BINDING = 0x88EF,
    GL_SHADER_SOURCE_LENGTH = 0x8B88,
    GL_FRAMEBUFFER_BINDING = 0x8CA6,
    GL_RENDERBUFFER_BINDING = 0x8CA7,
    GL_READ_FRAMEBUFFER = 0x8CA8,
    GL_DRAW_FRAMEBUFFER = 0x8CA9,
    GL_READ_FRAMEBUFFER_BINDING = 0x8CAA,
    GL_FRAMEBUFFER_ATTACHMENT_OBJECT_TYPE = 0x8CD0,
    GL_FRAMEBUFFER_ATTACHMENT_OBJECT_NAME = 0x8CD1,
    GL_FRAMEBUFFER_ATTACHMENT_TEXTURE_LEVEL = 0x8CD2,
    GL_FRAMEBUFFER_COMPLETE = 0x8CD5,
    GL_COLOR_ATTACHMENT0 = 0x8CE0,
    GL_FRAMEBUFFER = 0x8D40,
    GL_RENDERBUFFER = 0x8D41,
    GL_RENDERBUFFER_WIDTH = 0x8D42,
    GL_RENDERBUFFER_HEIGHT = 0x8D43,
    GL_CONTEXT_PROFILE_MASK = 0x9126,
    GL_PACK_REVERSE_ROW_ORDER_ANGLE = 0x93A4,
    GLX_WIDTH = 0x801D,
    GLX_HEIGHT = 0x801E,
    EGL_HEIGHT = 0x3056,
    EGL_WIDTH = 0x3057,
    EGL_DRAW = 0x3059,
    EGL_READ = 0x305A,
};

enum {
    CL_COMPLETE = 0,
    CL_MEM_READ_WRITE = 1,
    CL_QUEUE_PROFILING_ENABLE = 2,
    CL_DEVICE_TYPE_GPU = 4,
    CL_QUEUE_ON_DEVICE = 4,
    CL_MEM_HOST_WRITE_ONLY = 0x80,
    CL_MEM_HOST_NO_ACCESS = 0x200,
    CL_PLATFORM_VERSION = 0x0901,
    CL_PLATFORM_NAME = 0x0902,
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_NAME = 0x102B,
    CL_DEVICE_VENDOR = 0x102C,
    CL_DRIVER_VERSION = 0x102D,
    CL_DEVICE_EXTENSIONS = 0x1030,
    CL_DEVICE_PLATFORM = 0x1031,
    CL_QUEUE_CONTEXT = 0x1090,
    CL_QUEUE_DEVICE = 0x1091,
    CL_QUEUE_PROPERTIES = 0x1093,
    CL_MEM_OBJECT_BUFFER = 0x10F0,
    CL_MEM_OBJECT_IMAGE1D_ARRAY = 0x10F5,
    CL_MEM_OBJECT_PIPE = 0x10F7,
    CL_MEM_TYPE = 0x1100,
    CL_MEM_FLAGS = 0x1101,
    CL_MEM_SIZE = 0x1102,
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
    CL_PROGRAM_KERNEL_NAMES = 0x1168,
    CL_KERNEL_FUNCTION_NAME = 0x1190,
    CL_KERNEL_NUM_ARGS = 0x1191,
    CL_KERNEL_PROGRAM = 0x1194,
    CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3,
    CL_PROFILING_COMMAND_START = 0x1282,
    CL_PROFILING_COMMAND_END = 0x1283,
};

typedef void *get_proc_address(const char *name);
typedef void glBindBuffer_type(unsigned target, unsigned buffer);
typedef void glBindFramebuffer_type(unsigned target, unsigned framebuffer);
typedef glBindFramebuffer_type glBindFramebufferEXT_type, glBindFramebufferOES_type;
typedef void glBindRenderbuffer_type(unsigned target, unsigned renderbuffer);
typedef void glBindTexture_type(unsigned target, unsigned texture);
typedef void glBufferData_type(unsigned target, size_t size, const void *data, unsigned usage);
typedef unsigned glCheckFramebufferStatus_type(unsigned target);
typedef void glDeleteBuffers_type(int count, const unsigned *buffers);
typedef void glDeleteTextures_type(int count, const unsigned *textures);
typedef void glFinish_type(void);
typedef void glGenBuffers_type(int count, unsigned *buffers);
typedef void glGenTextures_type(int count, unsigned *textures);
typedef void glGetAttachedShaders_type(unsigned program, int room, int *count, unsigned *shaders);
typedef void glGetFloatv_type(unsigned name, float *value);
typedef void glGetFramebufferAttachmentParameteriv_type(unsigned target, unsigned attachment, unsigned name,
                                                        int *value);
typedef void glGetIntegerv_type(unsigned name, int *value);
typedef void glGetRenderbufferParameteriv_type(unsigned target, unsigned name, int *value);
typedef void glGetShaderiv_type(unsigned shader, unsigned name, int *value);
typedef void glGetShaderSource_type(unsigned shader, int room, int *length, char *source);
typedef const char *glGetString_type(unsigned name);
typedef const char *glGetStringi_type(unsigned name, unsigned index);
typedef void glGetTextureLevelParameteriv_type(unsigned texture, int level, unsigned name, int *value);
typedef unsigned char glIsFramebuffer_type(unsigned framebuffer), glIsList_type(unsigned list);
typedef void glPixelStorei_type(unsigned name, int value);
typedef void glPixelTransferf_type(unsigned name, float value);
typedef void glReadBuffer_type(unsigned buffer);
typedef void glReadPixels_type(int x, int y, int width, int height, unsigned format, unsigned type,
                               void *pixels);
typedef void glTexImage2D_type(unsigned target, int level, int internal_format, int width, int height,
                               int border, unsigned format, unsigned type, const void *pixels);
typedef void glTexParameteri_type(unsigned target, unsigned name, int value);
typedef void *glXGetCurrentContext_type(void), *glXGetCurrentDisplay_type(void);
typedef uintptr_t glXGetCurrentDrawable_type(void), glXGetCurrentReadDrawable_type(void);
typedef int make_current(void *display, uintptr_t drawn, uintptr_t read, void *context);
typedef make_current glXMakeContextCurrent_type, eglMakeCurrent_type;
typedef void glXQueryDrawable_type(void *display, unsigned long drawable, int name, unsigned *value);
typedef int error_handler(void *display, void *error);
typedef error_handler *XSetErrorHandler_type(error_handler *handler);
typedef void *eglGetCurrentContext_type(void), *eglGetCurrentDisplay_type(void);
typedef uintptr_t eglGetCurrentSurface_type(int which);
typedef unsigned eglQuerySurface_type(void *display, void *surface, int name, int *value);
typedef unsigned eglSwapInterval_type(void *display, int interval);

typedef int get_info(void *object, unsigned name, size_t room, void *value, size_t *size);
typedef get_info clGetCommandQueueInfo_type, clGetDeviceInfo_type, clGetKernelInfo_type,
    clGetMemObjectInfo_type, clGetPlatformInfo_type;
typedef int hand_over(void *queue, unsigned count, void *const *objects, unsigned waits, const void *wait,
                      void *event);
typedef hand_over clEnqueueAcquireGLObjects_type, clEnqueueReleaseGLObjects_type;
typedef int transfer(void *queue, void *buffer, unsigned blocks, size_t offset, size_t size, void *host,
                     unsigned waits, const void *wait, void *event);
typedef transfer clEnqueueReadBuffer_type, clEnqueueWriteBuffer_type;
typedef void *clCreateBuffer_type(void *context, uint64_t flags, size_t size, void *host, int *status);
typedef void *clCreateFromGLBuffer_type(void *context, uint64_t flags, unsigned buffer, int *status);
typedef void *clCreateFromGLTexture_type(void *context, uint64_t flags, unsigned target, int level,
                                         unsigned texture, int *status);
typedef int clEnqueueFillBuffer_type(void *queue, void *buffer, const void *pattern, size_t pattern_size,
                                     size_t offset, size_t size, unsigned waits, const void *wait,
                                     void *event);
typedef int clEnqueueMarker_type(void *queue, void **event);
typedef int clReleaseEvent_type(void *event);
typedef int clReleaseMemObject_type(void *object);
typedef int clWaitForEvents_type(unsigned count, void *const *events);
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

/* The driver's own function, past the probe's hooks. Each place looks it up once. */
#define FOUND_BY(find, name)                                                                                 \
    ({                                                                                                       \
        static void *found;                                                                                  \
        if (!found)                                                                                          \
            found = find(#name);                                                                             \
        (name##_type *)found;                                                                                \
    })
#define GL(name) FOUND_BY(gl_function, name)
#define GLX(name) FOUND_BY(glx_function, name)
#define X11(name) FOUND_BY(x11_function, name)
#define EGL(name) FOUND_BY(egl_function, name)
#define CL(name) FOUND_BY(cl_function, name)

/* A number or a handle that `get` tells of an object, or 0. */
#define INFO(type, get, object, name)                                                                        \
    ({                                                                                                       \
        type told = 0;                                                                                       \
        CL(get)(object, name, sizeof told, &told, NULL);                                                     \
        told;                                                                                                \
    })
