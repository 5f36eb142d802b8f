/* Finding the real function behind each hook, and handing hooks to programs that look functions up by name.
 */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "steps.h"

#if defined(__x86_64__)
#define DLSYM_VERSION "GLIBC_2.2.5"
#else
#define DLSYM_VERSION "GLIBC_2.17"
#endif

typedef void *dlsym_type(void *handle, const char *name);

UNSANITIZED static dlsym_type *real_dlsym(void)
{
    static dlsym_type *found;
    if (!found)
        found = (dlsym_type *)dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);
    return found;
}

static int find_holder(struct dl_phdr_info *info, size_t size, void *address_then_path)
{
    (void)size;
    const void **found = address_then_path;
    for (const Elf64_Phdr *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++) {
        if (header->p_type == PT_LOAD && (word)*found - info->dlpi_addr - header->p_vaddr < header->p_memsz) {
            *found = info->dlpi_name;
            return true;
        }
    }
    return false;
}

/* The path is the same pointer each time, and is empty for the executable. NULL: the address is in no
 * library. Not by dladdr, which takes a millisecond in a large program. */
const char *library_at(const void *address)
{
    return dl_iterate_phdr(find_holder, &address) ? address : NULL;
}

const char *library_of(void *address)
{
    return library_at(address) ?: "";
}

bool is_drivers_file(const char *path)
{
    static const char *const marks[] = {
        "_dri.so",       "libgallium",       "libGLX",   "libEGL",    "libGL.so",   "libGLdispatch",
        "libglapi",      "libLLVM",          "libclang", "libnvidia", "libcuda.so", "libOpenCL",
        "libMesaOpenCL", "libRusticlOpenCL", "libpocl",  "libamd",    "libhsa",     "libigd",
        "libigc",        "libintelocl",      "libtbb",   "libvulkan", "libdrm",     "libxcb",
        "libX11",        "libmali",
    };
    const char *slash = strrchr(path, '/');
    for (size_t index = 0; slash && index < LENGTH(marks); index++)
        if (strstr(slash, marks[index]))
            return true;
    return false;
}

bool is_in_driver(void *address)
{
    return is_drivers_file(library_of(address));
}

/* The library stays loaded from then on, since the probe keeps pointers into it and SDL unloads GL. */
static void *in_loaded_library(const char *library, const char *name)
{
    void *handle = *library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = handle ? real_dlsym()(handle, name) : NULL;
    dlerror(); /* a failure here is none of the program's */
    return found;
}

void *first_definition(const char *name)
{
    return real_dlsym()(RTLD_DEFAULT, name);
}

/* The probe's stand-in for a function of the C library, if it has one. */
void *probes_own(const char *name)
{
    const char *probe = library_at(calls);
    void *found = in_loaded_library(probe, name);
    return found && library_at(found) == probe ? found : NULL;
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
static void *_Atomic in_cl_loader;

void *cl_function(const char *name)
{
    return next_definition(name, in_cl_loader);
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

static void *in_usual_library(const char *name)
{
    switch (name[0]) {
    case 'c':
        return cl_function(name);
    case 'e':
        return egl_function(name);
    case 'g':
        return gl_function(name);
    case 'v':
        return in_loaded_library("libvulkan.so.1", name);
    case 'x':
        return in_loaded_library("libxcb.so.1", name);
    default:
        return x11_function(name);
    }
}

static void set_real(struct call *call, void *real)
{
    in_loaded_library(library_of(real), call->name);
    if (call->name[0] == 'c' && !in_cl_loader && in_loaded_library(library_of(real), "clGetPlatformIDs"))
        in_cl_loader = real;
    call->real = real;
}

void *resolve(struct call *call, void *caller)
{
    void *found = next_definition(call->name, caller);
    if (!found || is_hook(found)) /* a tail call hides the library that made it */
        found = in_usual_library(call->name);
    if (!found || is_hook(found)) {
        fprintf(stderr, "%s was called, but no library that is loaded has it.\n", call->name);
        _exit(127);
    }
    set_real(call, found);
    return found;
}

bool is_wanted(const struct call *call)
{
    return call->role != STATE || settings.is_detailed || (has_steps() && step_role_of(call) != NO_STEP);
}

/* All of GL's functions of one name lead to the current context's driver. Those of other libraries may not.
 */
void *hook_for(struct call *call, void *function)
{
    if (call->name[0] == 'g' || call->name[0] == 'e')
        return hook_of(call);
    void *usual = call->real ? call->real : next_definition(call->name, NULL);
    dlerror();
    if (usual && usual != function)
        call = spare_call(call, function);
    return call ? hook_of(call) : function;
}

void *hook_in_place_of(void *found, const char *name, void *caller)
{
    struct call *call = call_named(name);
    if (!call || !is_wanted(call) || !found || is_hook(found) || is_in_driver(caller))
        return found;
    if (call->role == WAYLAND_CONNECT) {
        leave_mark("wayland");
        return found;
    }
    /* Another preloaded library, such as an overlay, is looking for the function that it stands in for. */
    void *next = call->real ? call->real : next_definition(name, NULL);
    dlerror();
    if (next && library_at(next) == library_at(caller))
        return found;
    void *hook = hook_for(call, found);
    if (hook == hook_of(call) && !call->real)
        set_real(call, found);
    return hook;
}

__attribute__((noinline)) static void *look_up(void *handle, struct call *call, void *caller)
{
    void *found = real_dlsym()(handle, call->name);
    /* The hook is in the global scope even where the program has no such library, and must not be found then.
     * RTLD_DEFAULT also stands for the caller's own libraries. */
    if (is_hook(found) || (!found && handle == RTLD_DEFAULT))
        found = next_definition(call->name, handle == RTLD_DEFAULT ? caller : NULL);
    if (!found || is_hook(found)) {
        real_dlsym()(RTLD_NEXT, call->name); /* which fails too, and leaves the reason for dlerror */
        return NULL;
    }
    return settings.folder ? hook_in_place_of(found, call->name, caller) : found;
}

EXPORTED UNSANITIZED void *dlsym(void *handle, const char *name)
{
    if (settings.folder && handle != RTLD_NEXT && !is_in_driver(CALLER))
        hook_imports(); /* of a library that has just been opened */
    struct call *call = handle == RTLD_NEXT ? NULL : call_named(name);
    if (call)
        return look_up(handle, call, CALLER);
    /* What RTLD_NEXT and RTLD_DEFAULT mean depends on the caller, which only a tail call keeps. */
    TAIL_CALL return real_dlsym()(handle, name);
}
