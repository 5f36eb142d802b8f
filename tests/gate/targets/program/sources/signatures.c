/* A made-up driver (-DDRIVER) that prints what it is given, and a program whose calls have every kind of
 * argument. The program prints the same with the probe as without it. */
#include <dlfcn.h>
#include <stdio.h>

#define FIVE(type, x) type x##1, type x##2, type x##3, type x##4, type x##5
#define SUM(x) (x##1 + 2 * x##2 + 3 * x##3 + 4 * x##4 + 5 * x##5)

void glMapGrid2d(int a, double b, double c, int d, double e, double f);
void glDrawTextureNV(int a, int b, FIVE(float, c), float d, float e, float f, float g);
int glAsyncCopyImageSubDataNVX(FIVE(int, a), FIVE(int, b), FIVE(int, c), FIVE(int, d), int e, int f, int g);
void *clGetExtensionFunctionAddressForPlatform(long platform, const char *name);
void *glXGetProcAddressARB(const char *name);
int has_own_variable(void);

#ifdef DRIVER
void glMapGrid2d(int a, double b, double c, int d, double e, double f)
{
    printf("%d %a %a %d %a %a\n", a, b, c, d, e, f);
}

void glDrawTextureNV(int a, int b, FIVE(float, c), float d, float e, float f, float g)
{
    printf("%d %d %a %a %a %a %a\n", a, b, SUM(c), d, e, f, g);
}

int glAsyncCopyImageSubDataNVX(FIVE(int, a), FIVE(int, b), FIVE(int, c), FIVE(int, d), int e, int f, int g)
{
    return printf("%d %d %d %d %d %d %d\n", SUM(a), SUM(b), SUM(c), SUM(d), e, f, g);
}

static int first_platforms(void)
{
    return 1;
}

static int second_platforms(void)
{
    return 2;
}

void *clGetExtensionFunctionAddressForPlatform(long platform, const char *name)
{
    return platform == 1 ? first_platforms : platform == 2 ? second_platforms : NULL;
}

void *glXGetProcAddressARB(const char *name)
{
    return NULL;
}
#elif defined(LOADER)
void (*glUseProgram)(unsigned); /* as a loader of GL's functions that was written by hand has it */

int has_own_variable(void)
{
    return !glUseProgram;
}
#else
void glDispatchCompute(void) __attribute__((weak)), glClearTexImage(void) __attribute__((weak));

int main(void)
{
    glMapGrid2d(1, 0.1, 0.2, 2, 0.3, 0.4);
    glDrawTextureNV(1, 2, 0.1f, 0.2f, 0.3f, 0.4f, 0.5f, 0.6f, 0.7f, 0.8f, 0.9f);
    printf("%d\n", glAsyncCopyImageSubDataNVX(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18,
                                              19, 20, 21, 22, 23));
    for (long platform = 1; platform <= 3; platform++) {
        int (*allocate)(void) = clGetExtensionFunctionAddressForPlatform(platform, "clHostMemAllocINTEL");
        printf("%d\n", allocate ? allocate() : 0);
    }
    printf("%d %d %d %d %d\n", !glDispatchCompute, !glClearTexImage, !dlsym(RTLD_DEFAULT, "glDrawArrays"),
           !glXGetProcAddressARB("glDrawArrays"), has_own_variable());
}
#endif
