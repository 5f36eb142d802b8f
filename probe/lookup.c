/* Finding the real function behind each hook, and handing hooks to programs that look functions up by name.
 */
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "probe.h"

#if defined(__x86_64__)
#define DLSYM_VERSION "GLIBC_2.2.5"
#else
#define DLSYM_VERSION "GLIBC_2.17"
#endif

#if __has_attribute(musttail)
#define TAIL_CALL __attribute__((musttail))
#else
#define TAIL_CALL /* GCC makes one at -O2 */
#endif

typedef void *dlsym_type(void *handle, const char *name);

UNSANITIZED static dlsym_type *real_dlsym(void)
{
    static dlsym_type *found;
    if (!found)
        found = (dlsym_type *)dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);
    return found;
}

const char *library_of(void *address)
{
    Dl_info info;
    return dladdr(address, &info) && info.dli_fname ? info.dli_fname : "";
}

bool is_in_driver(void *address)
{
    static const char *const marks[] = {
        "_dri.so", "libgallium", "libGLX",    "libEGL",     "libGL.so",    "libGLdispatch", "libglapi",
        "libLLVM", "libclang",   "libnvidia", "libcuda.so", "libOpenCL",   "OpenCL.so",     "libpocl",
        "libamd",  "libhsa",     "libigd",    "libigc",     "libintelocl", "libtbb",        "libvulkan",
        "libdrm",  "libxcb",     "libX11",    "libmali",
    };
    const char *path = library_of(address), *slash = strrchr(path, '/');
    for (size_t index = 0; slash && index < LENGTH(marks); index++)
        if (strstr(slash, marks[index]))
            return true;
    return false;
}

/* The library stays loaded from then on, since the probe keeps pointers into it and SDL unloads GL. */
static void *in_loaded_library(const char *library, const char *name)
{
    void *handle = *library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = handle ? real_dlsym()(handle, name) : NULL;
    dlerror(); /* a failure here is none of the program's */
    return found;
}

/* A Python module, or a plug-in, may link to a library that is not in the global scope. */
UNSANITIZED void *next_definition(const char *name, void *caller)
{
    void *found = real_dlsym()(RTLD_NEXT, name);
    return found || !caller ? found : in_loaded_library(library_of(caller), name);
}

void *glx_function(const char *name)
{
    void *found = in_loaded_library("libGL.so.1", name);
    return found ? found : in_loaded_library("libGLX.so.0", name);
}

void *x11_function(const char *name)
{
    return in_loaded_library("libX11.so.6", name);
}

void *egl_function(const char *name)
{
    return in_loaded_library("libEGL.so.1", name);
}

void *gl_function(const char *name)
{
    bool is_on_egl = EGL(eglGetCurrentContext) && EGL(eglGetCurrentContext)();
    get_proc_address *find = (get_proc_address *)(is_on_egl ? egl_function("eglGetProcAddress")
                                                            : glx_function("glXGetProcAddressARB"));
    return find ? find(name) : NULL;
}

/* From the loader that the program uses. pyopencl brings its own. */
void *cl_function(const char *name)
{
    for (struct call *call = calls; call->name; call++) {
        void *found = call->real && call->name[0] == 'c' ? next_definition(name, call->real) : NULL;
        if (found)
            return found;
    }
    return NULL;
}

static bool is_ocl_icd(const char *loader)
{
    FILE *file = fopen(loader, "re");
    char *text = NULL;
    size_t room = 0;
    bool found = false;
    while (file && !found && getdelim(&text, &room, '\0', file) > 0)
        found = strstr(text, "OPENCL_VENDOR_PATH"); /* a variable that only ocl-icd reads */
    free(text);
    if (file)
        fclose(file);
    return found;
}

/* A profile names one driver by a file in OCL_ICD_VENDORS. Khronos's loader takes only a folder there, and a
 * library in OCL_ICD_FILENAMES. That cannot simply be set for all: ocl-icd would list the driver twice, or
 * never. */
void name_driver_to_loader(void *loader_function)
{
    static atomic_bool was_done;
    const char *named = getenv("OCL_ICD_VENDORS");
    struct stat state;
    if (atomic_exchange(&was_done, true) || !named || !*named ||
        (!stat(named, &state) && S_ISDIR(state.st_mode)) || is_ocl_icd(library_of(loader_function)))
        return;
    char line[PATH_MAX];
    const char *suffix = strrchr(named, '.');
    if (suffix && !strcmp(suffix, ".icd")) {
        snprintf(line, sizeof line, "%s%s", access(named, R_OK) ? "/etc/OpenCL/vendors/" : "", named);
        FILE *file = fopen(line, "re");
        named = file ? fgets(line, sizeof line, file) : NULL;
        line[strcspn(line, "\r\n")] = '\0';
        if (file)
            fclose(file);
    }
    if (named)
        setenv("OCL_ICD_FILENAMES", named, false);
}

void *resolve(struct call *call, void *caller)
{
    void *found = next_definition(call->name, caller);
    if (!found || found == call->hook) { /* a tail call hides the library that made it */
        if (call->name[0] == 'c')
            found = cl_function(call->name);
        else
            found = call->name[0] == 'e' ? egl_function(call->name) : gl_function(call->name);
    }
    if (!found || found == call->hook) {
        fprintf(stderr, "%s was called, but no library that is loaded has it.\n", call->name);
        _exit(127);
    }
    in_loaded_library(library_of(found), call->name);
    return call->real = found;
}

static struct call *call_named(const char *name)
{
    for (struct call *call = calls; name && call->name; call++)
        if (!strcmp(call->name, name))
            return call;
    return NULL;
}

void *hook_in_place_of(void *found, const char *name, void *caller)
{
    struct call *call = call_named(name);
    if (!call || !found || found == call->hook || is_in_driver(caller))
        return found;
    /* Another preloaded library, such as an overlay, is looking for the function that it stands in for. */
    void *next = call->real ? call->real : next_definition(name, NULL);
    dlerror();
    if (next && !strcmp(library_of(next), library_of(caller)))
        return found;
    if (!call->real) {
        in_loaded_library(library_of(found), name);
        call->real = found;
    }
    return call->hook;
}

__attribute__((noinline)) static void *look_up(void *handle, struct call *call, void *caller)
{
    void *found = real_dlsym()(handle, call->name);
    /* The hook is in the global scope even where the program has no such library, and must not be found then.
     */
    if (found == call->hook)
        found = next_definition(call->name, caller);
    if (found == call->hook)
        found = NULL;
    if (!found)
        return real_dlsym()(RTLD_NEXT, call->name); /* which fails too, and leaves the reason for dlerror */
    return settings.folder ? hook_in_place_of(found, call->name, caller) : found;
}

EXPORTED UNSANITIZED void *dlsym(void *handle, const char *name)
{
    bool may_be_hooked = handle != RTLD_NEXT && name[0] && (name[1] == 'l' || name[1] == 'g');
    struct call *call = may_be_hooked ? call_named(name) : NULL;
    if (call)
        return look_up(handle, call, CALLER);
    /* What RTLD_NEXT and RTLD_DEFAULT mean depends on the caller, which only a tail call keeps. */
    TAIL_CALL return real_dlsym()(handle, name);
}
