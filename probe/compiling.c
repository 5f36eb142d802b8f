/* Naming an OpenCL program by its kernels, and telling the launches in which a driver may compile. */
#include <stdlib.h>
#include <string.h>

#include "steps.h"

enum { MAX_NAMED = 3, MAX_KERNELS = 4096 };

static int by_name(const void *first, const void *second)
{
    return strcmp(*(char *const *)first, *(char *const *)second);
}

/* The name is empty until the program is built. Drivers list the kernels in different orders. */
void name_program(void *program, char name[NAME_BYTES])
{
    size_t size = 0, count = 0;
    *name = '\0';
    if (!program || CL(clGetProgramInfo)(program, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &size))
        return;
    char *list = calloc(size + 1, 1), **kernels = calloc(MAX_KERNELS, sizeof *kernels), *rest;
    if (!list || !kernels)
        fail("interop's probe has no memory");
    CL(clGetProgramInfo)(program, CL_PROGRAM_KERNEL_NAMES, size, list, NULL);
    for (char *kernel = strtok_r(list, ";", &rest); kernel && count < MAX_KERNELS;
         kernel = strtok_r(NULL, ";", &rest))
        kernels[count++] = kernel;
    qsort(kernels, count, sizeof *kernels, by_name);
    int length = 0;
    for (size_t index = 0; index < count && index < MAX_NAMED; index++)
        length += sprintf(name + length, "%s%.32s", index ? ", " : "", kernels[index]);
    if (count > MAX_NAMED)
        sprintf(name + length, " and %zu more", count - MAX_NAMED);
    free(list);
    free(kernels);
}

/* PoCL compiles a kernel for each size of its work-groups, which it may choose by the range. Two programs
 * may have kernels of one name. */
bool is_first_of_its_shape(const struct call *call, const word *words)
{
    static _Atomic word seen[1 << 12];
    word shape = work_of(call, words).shape;
    shape = shape * 31 + INFO(word, clGetKernelInfo, (void *)words[1], CL_KERNEL_PROGRAM);
    const size_t *local = call->word_count > 5 ? (const size_t *)words[5] : NULL;
    for (unsigned index = 0; local && index < (unsigned)words[2] && index < 3; index++)
        shape = shape * 31 + local[index];
    return atomic_exchange(&seen[shape % (LENGTH(seen) - 3)], shape) != shape;
}
