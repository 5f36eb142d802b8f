/* GL's shader programs, which are numbered as they are linked, since GL's own names differ between drivers.
 *
 * A turn's signature has a bit for each shader program, kernel and window in use. It changes with the phase.
 */
#include <stdlib.h>

#include "probe.h"

enum { MAX_STAGES = 16, SIGNATURE_BITS = 61 };
static atomic_int linked, numbers[1 << 16]; /* by GL's name */
static PER_THREAD unsigned in_use;
static _Atomic int64_t signature;

void note_in_use(uint64_t identity)
{
    int64_t bit = INT64_C(1) << identity % SIGNATURE_BITS;
    if (!(signature & bit))
        signature |= bit;
}

/* By its name, since some programs make a new kernel object for each launch. */
void note_kernel_in_use(void *kernel)
{
    char name[1024];
    if (!has_drawn_frames() || CL(clGetKernelInfo)(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL))
        return;
    uint64_t hash = 0;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 31 + (unsigned char)*letter;
    note_in_use(hash);
}

int64_t take_signature(void)
{
    note_in_use((uint64_t)shader_in_use());
    return atomic_exchange(&signature, 0);
}

static void note_source(int number, unsigned shader)
{
    int room = 0;
    GL(glGetShaderiv)(shader, GL_SHADER_SOURCE_LENGTH, &room);
    char *source = calloc((size_t)room + 1, 1);
    if (source)
        GL(glGetShaderSource)(shader, room, NULL, source);
    struct message message;
    FILE *out = begin_message(&message, "Shader");
    put_number(out, "number", number);
    put_text(out, "source", source);
    send_note(&message);
    free(source);
}

/* Just before the link, after which the program may detach its shaders. */
void note_link(unsigned program)
{
    int number = ++linked;
    numbers[program % LENGTH(numbers)] = number;
    if (!settings.is_detailed || !GL(glGetAttachedShaders))
        return;
    unsigned shaders[MAX_STAGES];
    int count = 0;
    GL(glGetAttachedShaders)(program, MAX_STAGES, &count, shaders);
    for (int index = 0; index < count; index++)
        note_source(number, shaders[index]);
}

void use_program(unsigned program)
{
    in_use = program;
    note_in_use((uint64_t)shader_in_use());
}

/* 0 for none. */
int shader_in_use(void)
{
    return in_use ? numbers[in_use % LENGTH(numbers)] : 0;
}
