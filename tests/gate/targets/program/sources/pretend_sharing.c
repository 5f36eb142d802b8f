/* An OpenCL layer that makes any driver look as if it had cl_khr_gl_sharing, and copies buffers at the
 * release. Real sharing is tested by scripts/test-emulated-gpu. */
#define CL_TARGET_OPENCL_VERSION 300
#define GL_GLEXT_PROTOTYPES
#include <CL/cl_icd.h>
#include <GL/gl.h>
#include <string.h>

enum { LAYER_API_VERSION_100 = 100, MAX_BUFFERS = 256 };
static cl_icd_dispatch dispatch;
static const cl_icd_dispatch *driver;
static cl_mem shared[MAX_BUFFERS]; /* by GL's name */

static cl_int describe(cl_device_id device, cl_device_info name, size_t room, void *value, size_t *size)
{
    static const char extensions[] = "cl_khr_gl_sharing";
    if (name != CL_DEVICE_EXTENSIONS || room < sizeof extensions)
        return driver->clGetDeviceInfo(device, name, room, value, size);
    strcpy(value, extensions);
    return CL_SUCCESS;
}

static cl_int find_device(const cl_context_properties *properties, cl_gl_context_info name, size_t room,
                          void *device, size_t *size)
{
    *size = sizeof(cl_device_id);
    return driver->clGetDeviceIDs((cl_platform_id)properties[1], CL_DEVICE_TYPE_ALL, 1, device, NULL);
}

static void *find_function(cl_platform_id platform, const char *name)
{
    if (!strcmp(name, "clGetGLContextInfoKHR"))
        return find_device;
    return driver->clGetExtensionFunctionAddressForPlatform(platform, name);
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *), void *data,
                                 cl_int *status)
{
    return driver->clCreateContext(NULL, count, devices, notify, data, status);
}

static cl_mem share(cl_context context, cl_mem_flags flags, cl_GLuint name, cl_int *status)
{
    GLint size = 0;
    glGetNamedBufferParameteriv(name, GL_BUFFER_SIZE, &size);
    return shared[name] = driver->clCreateBuffer(context, flags, size, NULL, status);
}

static cl_mem share_texture(cl_context context, cl_mem_flags flags, cl_GLenum target, cl_GLint level,
                            cl_GLuint name, cl_int *status)
{
    GLint width = 0, height = 0;
    glGetTextureLevelParameteriv(name, level, GL_TEXTURE_WIDTH, &width);
    glGetTextureLevelParameteriv(name, level, GL_TEXTURE_HEIGHT, &height);
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = width, .image_height = height};
    return width ? driver->clCreateImage(context, flags, &format, &shape, NULL, status) : NULL;
}

static cl_int acquire(cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_uint waits,
                      const cl_event *wait, cl_event *event)
{
    return CL_SUCCESS;
}

static cl_int release(cl_command_queue queue, cl_uint count, const cl_mem *objects, cl_uint waits,
                      const cl_event *wait, cl_event *event)
{
    for (GLuint name = 1; name < MAX_BUFFERS; name++) {
        if (shared[name] != objects[0] || !glIsBuffer(name))
            continue;
        GLint size = 0;
        glGetNamedBufferParameteriv(name, GL_BUFFER_SIZE, &size);
        driver->clEnqueueReadBuffer(queue, objects[0], CL_TRUE, 0, size,
                                    glMapNamedBuffer(name, GL_WRITE_ONLY), 0, NULL, NULL);
        glUnmapNamedBuffer(name);
    }
    return CL_SUCCESS;
}

cl_int clGetLayerInfo(cl_uint name, size_t room, void *value, size_t *size)
{
    if (value)
        *(cl_uint *)value = LAYER_API_VERSION_100;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *below, cl_uint *own_entries,
                   const cl_icd_dispatch **own)
{
    driver = below;
    dispatch.clGetDeviceInfo = describe;
    dispatch.clGetExtensionFunctionAddressForPlatform = find_function;
    dispatch.clCreateContext = create_context;
    dispatch.clCreateFromGLBuffer = share;
    dispatch.clCreateFromGLTexture = share_texture;
    dispatch.clEnqueueAcquireGLObjects = acquire;
    dispatch.clEnqueueReleaseGLObjects = release;
    *own_entries = entries;
    *own = &dispatch;
    return CL_SUCCESS;
}
