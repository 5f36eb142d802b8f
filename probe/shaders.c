/* GL's shader programs. They are numbered as they are linked, since GL's own names differ between drivers. */
#include <stdlib.h>

#include "probe.h"

enum { MAX_STAGES = 16 };
static atomic_int linked, numbers[1 << 16]; /* by GL's name */
static PER_THREAD unsigned in_use;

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
}

/* 0 for none. */
int shader_in_use(void)
{
    return in_use ? numbers[in_use % LENGTH(numbers)] : 0;
}
