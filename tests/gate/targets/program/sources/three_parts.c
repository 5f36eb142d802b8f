/* A GLUT program whose frame is three kernels, an upload and three shaders of about equal cost.
 *
 *   three_parts KERNELS.cl SHADER.glsl
 *
 * HEAVY names a part: first, second or third (a kernel), 1, 2 or 3 (a shader), or "program" (its own code).
 * That part does HEAVY_TIMES its usual work. The picture stays the same.
 */
#define CL_TARGET_OPENCL_VERSION 120
#define GL_GLEXT_PROTOTYPES
#include <CL/cl.h>
#include <GL/glut.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PARTS = 3, ITEMS = 1 << 14, SIDE = 192, KERNEL_STEPS = 100, SHADER_STEPS = 100, OWN_STEPS = 10000 };
static const char *const kernel_names[] = {"first", "second", "third"};
static const char *const shader_names[] = {"1", "2", "3"};
static cl_command_queue queue;
static cl_kernel kernels[PARTS];
static cl_mem buffer;
static GLuint shaders[PARTS];
static float values[ITEMS];

static int steps_of(const char *part, int usual)
{
    const char *heavy = getenv("HEAVY");
    return heavy && !strcmp(heavy, part) ? usual * atof(getenv("HEAVY_TIMES")) : usual;
}

static const char *text_of(const char *path)
{
    char *text = NULL;
    size_t room = 0;
    FILE *file = fopen(path, "r");
    if (!file || getdelim(&text, &room, '\0', file) < 0)
        exit(2);
    fclose(file);
    return text;
}

static void start_opencl(const char *source)
{
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof values, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    if (clBuildProgram(program, 0, NULL, "", NULL, NULL))
        exit(2);
    for (int each = 0; each < PARTS; each++) {
        int steps = steps_of(kernel_names[each], KERNEL_STEPS);
        kernels[each] = clCreateKernel(program, kernel_names[each], NULL);
        clSetKernelArg(kernels[each], 0, sizeof buffer, &buffer);
        clSetKernelArg(kernels[each], 1, sizeof steps, &steps);
    }
}

static void start_gl(const char *source)
{
    for (int each = 0; each < PARTS; each++) {
        char heading[64];
        snprintf(heading, sizeof heading, "#define BAND %d.0\n", each + 1);
        GLuint fragment = glCreateShader(GL_FRAGMENT_SHADER);
        glShaderSource(fragment, 2, (const char *[]){heading, source}, NULL);
        glCompileShader(fragment);
        shaders[each] = glCreateProgram();
        glAttachShader(shaders[each], fragment);
        glLinkProgram(shaders[each]);
        glUseProgram(shaders[each]);
        glUniform1i(glGetUniformLocation(shaders[each], "steps"), steps_of(shader_names[each], SHADER_STEPS));
    }
}

static void frame(void)
{
    for (volatile int step = steps_of("program", OWN_STEPS); step > 0; step--)
        ;
    clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof values, values, 0, NULL, NULL);
    for (int each = 0; each < PARTS; each++)
        clEnqueueNDRangeKernel(queue, kernels[each], 1, NULL, (size_t[]){ITEMS}, NULL, 0, NULL, NULL);
    clFinish(queue);
    for (int each = 0; each < PARTS; each++) {
        float low = -1 + 2.0f * each / PARTS, high = low + 2.0f / PARTS;
        glUseProgram(shaders[each]);
        glUniform1f(glGetUniformLocation(shaders[each], "seconds"), glutGet(GLUT_ELAPSED_TIME) / 1000.0f);
        glEnableClientState(GL_VERTEX_ARRAY);
        glVertexPointer(2, GL_FLOAT, 0, (float[]){-1, low, 1, low, -1, high, 1, high});
        glDrawArrays(GL_TRIANGLE_STRIP, 0, 4);
    }
    glutSwapBuffers();
    glutPostRedisplay();
}

int main(int count, char **arguments)
{
    glutInit(&count, arguments);
    glutInitDisplayMode(GLUT_RGBA | GLUT_DOUBLE);
    glutInitWindowSize(SIDE, SIDE);
    glutCreateWindow("three parts");
    start_opencl(text_of(arguments[1]));
    start_gl(text_of(arguments[2]));
    glutDisplayFunc(frame);
    glutMainLoop();
}
