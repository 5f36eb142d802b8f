/* A fault-injecting OpenCL layer. It adds $BUILD_OPTION to each program whose source holds $BUILD_KERNEL, as
 * if the driver's compiler had changed. */
#define CL_TARGET_OPENCL_VERSION 300
#define _GNU_SOURCE
#include <CL/cl_layer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static cl_icd_dispatch dispatch;
static const cl_icd_dispatch *driver;

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                    void (*notify)(cl_program, void *), void *data)
{
    size_t size = 0;
    driver->clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &size);
    char *source = calloc(size + 1, 1), *all;
    driver->clGetProgramInfo(program, CL_PROGRAM_SOURCE, size, source, NULL);
    const char *added = strstr(source, getenv("BUILD_KERNEL")) ? getenv("BUILD_OPTION") : "";
    if (asprintf(&all, "%s %s", options ? options : "", added) < 0)
        abort();
    cl_int status = driver->clBuildProgram(program, count, devices, all, notify, data);
    free(source);
    free(all);
    return status;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *value, size_t *size)
{
    if (name != CL_LAYER_API_VERSION)
        return CL_INVALID_VALUE;
    if (value && room >= sizeof(cl_uint))
        *(cl_uint *)value = CL_LAYER_API_VERSION_100;
    if (size)
        *size = sizeof(cl_uint);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *below, cl_uint *own_entries,
                   const cl_icd_dispatch **own)
{
    cl_uint known = sizeof dispatch / sizeof(void *);
    driver = below;
    dispatch.clBuildProgram = build;
    *own_entries = entries < known ? entries : known;
    *own = &dispatch;
    return CL_SUCCESS;
}

/* pyopencl's loader passes over a layer in silence unless it has these two as well. */
cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *below, cl_uint *own_entries,
                                 const cl_icd_dispatch **own, const cl_properties *properties)
{
    (void)properties;
    return clInitLayer(entries, below, own_entries, own);
}

cl_int clDeinitLayer(void)
{
    return CL_SUCCESS;
}
