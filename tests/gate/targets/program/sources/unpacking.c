/* Shares a texture with OpenCL, and keeps a small pixel unpack buffer bound. It ends if GL's state is
 * disturbed. */
#define CL_TARGET_OPENCL_VERSION 120
#define GL_GLEXT_PROTOTYPES
#include <CL/cl_gl.h>
#include <GL/glut.h>
#include <stdlib.h>

static cl_command_queue queue;
static cl_mem image;
static GLuint buffer;

static void draw(void)
{
    GLint bound = 0;
    glGetIntegerv(GL_PIXEL_UNPACK_BUFFER_BINDING, &bound);
    if (glGetError() || bound != buffer)
        exit(1);
    clEnqueueAcquireGLObjects(queue, 1, &image, 0, NULL, NULL);
    clEnqueueReleaseGLObjects(queue, 1, &image, 0, NULL, NULL);
    glClear(GL_COLOR_BUFFER_BIT);
    glutSwapBuffers();
    glutPostRedisplay();
}

int main(int count, char **arguments)
{
    glutInit(&count, arguments);
    glutInitDisplayMode(GLUT_DOUBLE);
    glutCreateWindow("unpacking");
    GLuint texture;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexImage2D(GL_TEXTURE_2D, 0, GL_RGBA8, 4, 4, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_PIXEL_UNPACK_BUFFER, buffer);
    glBufferData(GL_PIXEL_UNPACK_BUFFER, 64, NULL, GL_STREAM_DRAW);

    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    image = clCreateFromGLTexture(context, CL_MEM_READ_WRITE, GL_TEXTURE_2D, 0, texture, NULL);
    glutDisplayFunc(draw);
    glutMainLoop();
}
