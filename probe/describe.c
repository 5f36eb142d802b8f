/* Notes on the drivers that the program really uses. */
#include <stdlib.h>
#include <string.h>

#include "probe.h"

static void put_mapped_files(FILE *out)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    char *text = NULL;
    size_t room = 0;
    bool is_read = maps && getdelim(&text, &room, '\0', maps) > 0;
    put_text(out, "maps", is_read ? text : "");
    free(text);
    if (maps)
        fclose(maps);
}

struct gl_version current_gl_version(void)
{
    const char *text = GL(glGetString) ? GL(glGetString)(GL_VERSION) : NULL;
    if (!text)
        return (struct gl_version){0};
    char *dot;
    long major = strtol(text + strcspn(text, "0123456789"), &dot, 10);
    int minor = *dot == '.' ? atoi(dot + 1) : 0;
    return (struct gl_version){!strncmp(text, "OpenGL ES", 9), 10 * (int)major + minor};
}

/* Each has a space before and after it. The caller frees them. */
static char *gl_extensions(void)
{
    char *names = NULL;
    size_t length;
    FILE *list = open_memstream(&names, &length);
    if (!list)
        fail("interop's probe has no memory");
    int count = 0;
    if (current_gl_version().number < 30)
        fprintf(list, " %s", GL(glGetString)(GL_EXTENSIONS) ?: "");
    else
        GL(glGetIntegerv)(GL_NUM_EXTENSIONS, &count);
    for (int index = 0; index < count; index++)
        fprintf(list, " %s", GL(glGetStringi)(GL_EXTENSIONS, (unsigned)index));
    fputc(' ', list);
    fclose(list);
    return names;
}

bool has_gl_extension(const char *name)
{
    char *names = gl_extensions(), spaced[NAME_BYTES];
    snprintf(spaced, sizeof spaced, " %s ", name);
    bool found = strstr(names, spaced);
    free(names);
    return found;
}

/* False if no context is current. */
bool describe_gl(void)
{
    if (!current_gl_version().number)
        return false;
    struct message message;
    FILE *out = begin_message(&message, "Gl");
    put_text(out, "binding", EGL(eglGetCurrentContext) && EGL(eglGetCurrentContext)() ? "egl" : "glx");
    put_text(out, "vendor", GL(glGetString)(GL_VENDOR));
    put_text(out, "renderer", GL(glGetString)(GL_RENDERER));
    put_text(out, "version", GL(glGetString)(GL_VERSION));
    char *extensions = gl_extensions();
    put_text(out, "extensions", extensions);
    free(extensions);
    put_mapped_files(out);
    send_note(&message);
    return true;
}

static void put_info(FILE *out, const char *key, get_info *get, void *object, unsigned name)
{
    size_t size = 0;
    get(object, name, 0, NULL, &size);
    char *text = calloc(size + 1, 1);
    if (text)
        get(object, name, size, text, NULL);
    put_text(out, key, text);
    free(text);
}

void describe_device(void *device)
{
    void *platform = NULL;
    uint64_t type = 0;
    if (CL(clGetDeviceInfo)(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL))
        return;
    CL(clGetDeviceInfo)(device, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    struct message message;
    FILE *out = begin_message(&message, "Cl");
    put_info(out, "device", CL(clGetDeviceInfo), device, CL_DEVICE_NAME);
    put_info(out, "vendor", CL(clGetDeviceInfo), device, CL_DEVICE_VENDOR);
    put_info(out, "driver", CL(clGetDeviceInfo), device, CL_DRIVER_VERSION);
    put_info(out, "extensions", CL(clGetDeviceInfo), device, CL_DEVICE_EXTENSIONS);
    put_info(out, "platform", CL(clGetPlatformInfo), platform, CL_PLATFORM_NAME);
    put_info(out, "version", CL(clGetPlatformInfo), platform, CL_PLATFORM_VERSION);
    fprintf(out, ",\"is_gpu\":%s", type & CL_DEVICE_TYPE_GPU ? "true" : "false");
    /* cl_khr_icd: an object begins with its driver's table of functions, of which clGetPlatformInfo is
     * second. */
    put_text(out, "library", library_of((*(void ***)platform)[1]));
    put_mapped_files(out);
    send_note(&message);
}
