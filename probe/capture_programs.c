/* How each OpenCL program was made.
 *
 * A recipe is a line of JSON for one step, which names its inputs by their hashes. Sources and recipes lie in
 * the folder under those. A link from a binary's hash to its recipe lets any process follow a cached binary
 * back to its source. */
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture.h"

static uint64_t hash_of(const void *bytes, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325; /* FNV-1a */
    for (size_t index = 0; index < size; index++)
        hash = (hash ^ ((const unsigned char *)bytes)[index]) * 0x100000001b3;
    return hash >> 1; /* which JSON's writer takes as a positive number */
}

static char *path_of(char path[PATH_MAX], const char *kind, uint64_t hash)
{
    snprintf(path, PATH_MAX, "%s/%s-%" PRIu64, capture_settings.folder, kind, hash);
    return path;
}

static uint64_t store(const void *bytes, size_t size)
{
    char path[PATH_MAX];
    uint64_t hash = hash_of(bytes, size);
    if (access(path_of(path, "blob", hash), F_OK))
        write_whole(path, bytes, size, NULL, 0);
    return hash;
}

FILE *begin_text(struct message *text)
{
    text->out = open_memstream(&text->text, &text->length);
    if (!text->out)
        fail("interop's probe has no memory");
    return text->out;
}

static uint64_t store_text(struct message *text)
{
    fclose(text->out);
    uint64_t hash = store(text->text, text->length);
    free(text->text);
    return hash;
}

static FILE *begin_recipe(struct message *recipe, const char *step, uint64_t input)
{
    fprintf(begin_text(recipe), "{\"step\":\"%s\",\"input\":%" PRIu64, step, input);
    return recipe->out;
}

static uint64_t store_recipe(struct message *recipe)
{
    fputc('}', recipe->out);
    return store_text(recipe);
}

static void note_origin(word program, const char *step, uint64_t blob)
{
    struct message recipe;
    begin_recipe(&recipe, step, blob);
    new_object((void *)program, IS_PROGRAM)->origin = store_recipe(&recipe);
}

word create_from_source(word *words)
{
    word program = call_driver(words);
    if (!program)
        return 0;
    const char *const *parts = (const char *const *)words[2];
    const size_t *lengths = (const size_t *)words[3];
    struct message source;
    begin_text(&source);
    for (unsigned index = 0; index < (unsigned)words[1]; index++) {
        size_t longest = lengths && lengths[index] ? lengths[index] : SSIZE_MAX;
        fwrite(parts[index], 1, strnlen(parts[index], longest), source.out);
    }
    note_origin(program, "source", store_text(&source));
    return program;
}

word create_from_il(word *words)
{
    word program = call_driver(words);
    if (program)
        note_origin(program, "il", store((const void *)words[1], words[2]));
    return program;
}

word create_from_binary(word *words)
{
    word handle = call_driver(words);
    if (!handle)
        return 0;
    struct object *program = new_object((void *)handle, IS_PROGRAM);
    char path[PATH_MAX], target[32] = "";
    uint64_t hash = hash_of(*(const void *const *)words[4], *(const size_t *)words[3]);
    if (readlink(path_of(path, "binary", hash), target, sizeof target - 1) > 0)
        program->recipe = strtoull(target, NULL, 10);
    return handle;
}

word get_program_info(word *words)
{
    word status = call_driver(words);
    void *handle = (void *)words[0], *const *binaries = (void *const *)words[3];
    if ((int)status || (unsigned)words[1] != CL_PROGRAM_BINARIES || !binaries)
        return status;
    const struct object *program = known_object(handle, IS_PROGRAM);
    size_t count = INFO(unsigned, clGetProgramInfo, handle, CL_PROGRAM_NUM_DEVICES);
    size_t *sizes = allocate(count * sizeof *sizes);
    CL(clGetProgramInfo)(handle, CL_PROGRAM_BINARY_SIZES, count * sizeof *sizes, sizes, NULL);
    for (size_t index = 0; program && index < count && index < words[2] / sizeof *binaries; index++) {
        char path[PATH_MAX], target[32];
        snprintf(target, sizeof target, "%" PRIu64, program->recipe);
        if (binaries[index] &&
            symlink(target, path_of(path, "binary", hash_of(binaries[index], sizes[index]))))
            continue; /* it has been seen before */
    }
    free(sizes);
    return status;
}

word set_constant(word *words)
{
    word status = call_driver(words);
    struct object *program = known_object((void *)words[0], IS_PROGRAM);
    if (program && !(int)status) {
        struct message recipe;
        FILE *out = begin_recipe(&recipe, "constant", program->origin);
        put_number(out, "id", (unsigned)words[1]);
        put_bytes(out, "value", (const void *)words[3], words[2]);
        program->origin = store_recipe(&recipe);
    }
    return status;
}

/* Before the build, since its callback may let another thread go on to make kernels. */
static word note_and_build(word *words, unsigned header_count)
{
    struct object *program = known_object((void *)words[0], IS_PROGRAM);
    if (!program || !program->origin)
        return call_driver(words);
    struct message recipe;
    char directory[PATH_MAX];
    FILE *out = begin_recipe(&recipe, "build", program->origin);
    put_text(out, "options", (const char *)words[3]);
    put_text(out, "directory", getcwd(directory, sizeof directory));
    fputs(",\"headers\":[", out);
    for (unsigned index = 0; words[5] && words[6] && index < header_count; index++) {
        const struct object *header = known_object(((void **)words[5])[index], IS_PROGRAM);
        fprintf(out, "%s{\"input\":%" PRIu64, index ? "," : "", header ? header->origin : 0);
        put_text(out, "name", ((const char **)words[6])[index]);
        fputc('}', out);
    }
    fputc(']', out);
    program->recipe = store_recipe(&recipe);
    return call_driver(words);
}

word build_program(word *words)
{
    return note_and_build(words, 0);
}

word compile_program(word *words)
{
    return note_and_build(words, (unsigned)words[4]);
}

word link_program(word *words)
{
    word handle = call_driver(words);
    if (!handle)
        return 0;
    struct message recipe;
    FILE *out = begin_recipe(&recipe, "link", 0);
    put_text(out, "options", (const char *)words[3]);
    fputs(",\"units\":[", out);
    for (unsigned index = 0; index < (unsigned)words[4]; index++) {
        const struct object *unit = known_object(((void **)words[5])[index], IS_PROGRAM);
        fprintf(out, "%s%" PRIu64, index ? "," : "", unit ? unit->recipe : 0);
    }
    fputc(']', out);
    new_object((void *)handle, IS_PROGRAM)->recipe = store_recipe(&recipe);
    return handle;
}
