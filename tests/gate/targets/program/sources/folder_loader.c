/* A stand-in for Khronos's OpenCL loader, which takes a library from OCL_ICD_FILENAMES only. It prints that.
 */
#include <stdio.h>
#include <stdlib.h>

int clGetPlatformIDs(unsigned room, void *platforms, unsigned *count)
{
    const char *named = getenv("OCL_ICD_FILENAMES");
    return puts(named ? named : "none") < 0;
}
