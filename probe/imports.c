/* Putting hooks into the tables through which the program's libraries call the functions that they import.
 *
 * That reaches the hooks that are not exported, and plug-ins that were opened with RTLD_DEEPBIND, which look
 * past a preloaded library. It also undoes what an exported hook does to a library that only shares its name.
 */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "probe.h"

#if defined(__x86_64__)
enum { JUMP_SLOT = R_X86_64_JUMP_SLOT, GLOBAL_DATA = R_X86_64_GLOB_DAT, ABSOLUTE = R_X86_64_64 };
#else
enum { JUMP_SLOT = R_AARCH64_JUMP_SLOT, GLOBAL_DATA = R_AARCH64_GLOB_DAT, ABSOLUTE = R_AARCH64_ABS64 };
#endif

struct import {
    void **slot;
    const char *name;
    const Elf64_Sym *symbol;
    word base;
    bool is_read_only;
};

struct search {
    const char *probe;
    struct import *imports;
    size_t count, room, libraries_seen;
};

struct library {
    word base, read_only_start, read_only_end;
    word dynamic[DT_NUM], relative_count;
};

static atomic_bool has_deep_binding;
static size_t libraries_done; /* dl_iterate_phdr's lock guards these two */
static unsigned long long unloads;

static word page_of(word address)
{
    return address & -(word)getpagesize();
}

/* glibc has added the base to these addresses, unless they are read-only. */
static const void *table_in(const struct library *library, int tag)
{
    word address = library->dynamic[tag];
    return (const void *)(address < library->base ? library->base + address : address);
}

static struct library read_library(const struct dl_phdr_info *info)
{
    struct library library = {.base = info->dlpi_addr};
    for (const Elf64_Phdr *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++) {
        word start = library.base + header->p_vaddr;
        if (header->p_type == PT_GNU_RELRO) {
            library.read_only_start = page_of(start);
            library.read_only_end = page_of(start + header->p_memsz);
        }
        if (header->p_type != PT_DYNAMIC)
            continue;
        for (const Elf64_Dyn *entry = (const Elf64_Dyn *)start; entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag < DT_NUM)
                library.dynamic[entry->d_tag] = entry->d_un.d_val;
            else if (entry->d_tag == DT_RELACOUNT)
                library.relative_count = entry->d_un.d_val;
        }
    }
    return library;
}

static void add_import(struct search *search, struct import import)
{
    if (search->count == search->room) {
        search->room = 2 * search->room + 64;
        search->imports = realloc(search->imports, search->room * sizeof import);
        if (!search->imports)
            fail("interop's probe has no memory");
    }
    search->imports[search->count++] = import;
}

static void collect(struct search *search, const struct library *library, int table, int size, size_t first)
{
    const Elf64_Rela *relocations = table_in(library, table);
    for (size_t index = first; index < library->dynamic[size] / sizeof *relocations; index++) {
        const Elf64_Rela *relocation = &relocations[index];
        word type = ELF64_R_TYPE(relocation->r_info), slot = library->base + relocation->r_offset;
        if ((type != JUMP_SLOT && type != GLOBAL_DATA && type != ABSOLUTE) || relocation->r_addend)
            continue;
        const Elf64_Sym *symbol =
            (const Elf64_Sym *)table_in(library, DT_SYMTAB) + ELF64_R_SYM(relocation->r_info);
        const char *name = (const char *)table_in(library, DT_STRTAB) + symbol->st_name;
        bool is_read_only = library->read_only_start <= slot && slot < library->read_only_end;
        bool is_writable = !library->dynamic[DT_TEXTREL] && !(library->dynamic[DT_FLAGS] & DF_TEXTREL);
        if (is_writable && (call_named(name) || (has_deep_binding && !symbol->st_shndx)))
            add_import(search, (struct import){(void **)slot, name, symbol, library->base, is_read_only});
    }
}

/* It may call nothing of the dynamic linker's, which would take that one's locks in the wrong order. */
static int collect_if_new(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    if (info->dlpi_subs != unloads)
        libraries_done = 0;
    unloads = info->dlpi_subs;
    if (++search->libraries_seen <= libraries_done)
        return 0;
    libraries_done = search->libraries_seen;
    if (!is_drivers_file(info->dlpi_name) && info->dlpi_name != search->probe) {
        struct library library = read_library(info);
        collect(search, &library, DT_RELA, DT_RELASZ, library.relative_count);
        collect(search, &library, DT_JMPREL, DT_PLTRELSZ, 0);
    }
    return 0;
}

static void store(const struct import *import, void *function)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    void *page = (void *)page_of((word)import->slot);
    pthread_mutex_lock(&lock);
    if (!import->is_read_only) {
        *import->slot = function;
    } else if (!mprotect(page, 1, PROT_READ | PROT_WRITE)) {
        *import->slot = function;
        mprotect(page, 1, PROT_READ);
    }
    pthread_mutex_unlock(&lock);
}

/* What the slot should hold. An exported hook must not make a function seem present, nor hide a variable.
 * It opens no library of the driver's: that would run its constructor, and another's may be under way. */
static void *target_of(const struct import *import, const char *importer)
{
    void *now = *import->slot;
    struct call *call = call_named(import->name);
    if (import->symbol->st_shndx) {
        bool is_hidden = is_hook(now) && ELF64_ST_TYPE(import->symbol->st_info) == STT_OBJECT;
        return is_hidden ? (void *)(import->base + import->symbol->st_value) : now;
    }
    if (is_hook(now)) {
        bool is_optional = ELF64_ST_BIND(import->symbol->st_info) == STB_WEAK;
        return is_optional && !next_definition(import->name, import->slot) ? NULL : now;
    }
    void *hook = call ? hook_of(call) : probes_own(import->name);
    if (!now || !hook || (call && !is_wanted(call)))
        return now;
    bool is_bound = library_at(now) != importer;
    const char *definer = library_at(is_bound ? now : first_definition(import->name));
    if (definer && definer != importer && !*definer)
        return now; /* the executable's own function, or its stub for one that it imports */
    if (call && call->role == WAYLAND_CONNECT) {
        leave_mark("wayland");
        return now;
    }
    return call && is_bound ? hook_for(call, now) : hook;
}

void hook_imports(void)
{
    static PER_THREAD bool is_under_way;
    if (!settings.folder || is_under_way)
        return;
    is_under_way = true;
    struct search search = {.probe = library_at(calls)};
    dl_iterate_phdr(collect_if_new, &search);
    if (search.count)
        dladdr(calls, &(Dl_info){0}); /* which waits for any thread that is still loading a library */
    for (struct import *import = search.imports; search.count--; import++) {
        const char *importer = library_at(import->slot);
        void *target = importer ? target_of(import, importer) : NULL;
        if (importer && target != *import->slot)
            store(import, target);
    }
    free(search.imports);
    dlerror(); /* a failure here is none of the program's */
    is_under_way = false;
}

__attribute__((noinline)) static void *open_and_hook(const char *file, int flags)
{
    void *handle = REAL(dlopen)(file, flags);
    if (handle)
        hook_imports();
    return handle;
}

/* Where a library is looked for depends on the caller, which only a tail call keeps. So new libraries get
 * their hooks at the next dlsym, unless the executable names a path: the search is then the same from here.
 */
EXPORTED UNSANITIZED void *dlopen(const char *file, int flags)
{
    if (flags & RTLD_DEEPBIND && settings.folder) {
        has_deep_binding = true;
        const char *caller = library_at(CALLER);
        if (file && strchr(file, '/') && !strchr(file, '$') && caller && !*caller)
            return open_and_hook(file, flags);
    }
    TAIL_CALL return REAL(dlopen)(file, flags);
}
