/* The experiment that tells a copy from a wait: handing over an object of a given size on the program's own
 * queue, with no frame around it. A copy grows with the size, and a wait does not. */
#include <stdlib.h>
#include <string.h>

#include "probe.h"

enum { REPEATS = 6, TEXTURE_WIDTH = 1024 };
static atomic_bool shares_textures;

void note_shared_texture(void)
{
    shares_textures = true;
}

static void put_times(FILE *out, const char *name, const int64_t *times_ns)
{
    fprintf(out, ",\"%s\":[", name);
    for (int repeat = 1; repeat < REPEATS; repeat++) /* the first one also allocates */
        fprintf(out, repeat > 1 ? ",%lld" : "%lld", (long long)times_ns[repeat]);
    fputc(']', out);
}

static void time_hand_overs(FILE *out, void *queue, void *object)
{
    int64_t acquire_ns[REPEATS], release_ns[REPEATS];
    GL(glFinish)();
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        int64_t started_ns = now_ns();
        if (CL(clEnqueueAcquireGLObjects)(queue, 1, &object, 0, NULL, NULL))
            return;
        wait_for_queue(queue);
        acquire_ns[repeat] = now_ns() - started_ns;
        if (!shares_textures) { /* a driver may skip the copy of what nothing touched */
            CL(clEnqueueFillBuffer)(queue, object, &repeat, sizeof repeat, 0, sizeof repeat, 0, NULL, NULL);
            wait_for_queue(queue);
        }
        started_ns = now_ns();
        CL(clEnqueueReleaseGLObjects)(queue, 1, &object, 0, NULL, NULL);
        wait_for_queue(queue);
        release_ns[repeat] = now_ns() - started_ns;
    }
    put_times(out, "acquire_ns", acquire_ns);
    put_times(out, "release_ns", release_ns);
}

static void *share_buffer(void *context, size_t size_bytes, unsigned *name)
{
    int bound = 0;
    GL(glGetIntegerv)(GL_ARRAY_BUFFER_BINDING, &bound);
    GL(glGenBuffers)(1, name);
    GL(glBindBuffer)(GL_ARRAY_BUFFER, *name);
    GL(glBufferData)(GL_ARRAY_BUFFER, size_bytes, NULL, GL_DYNAMIC_DRAW);
    GL(glBindBuffer)(GL_ARRAY_BUFFER, (unsigned)bound);
    GL(glFinish)();
    return CL(clCreateFromGLBuffer)(context, CL_MEM_READ_WRITE, *name, NULL);
}

static void *share_texture(void *context, size_t size_bytes, unsigned *name)
{
    int bound = 0, unpacked = 0, height = (int)(size_bytes / 4 / TEXTURE_WIDTH);
    GL(glGetIntegerv)(GL_TEXTURE_BINDING_2D, &bound);
    /* With an unpack buffer bound, NULL below would mean its start. Older GL has none, and would give an
     * error. */
    struct gl_version version = current_gl_version();
    if (version.number >= (version.is_es ? 30 : 21))
        GL(glGetIntegerv)(GL_PIXEL_UNPACK_BUFFER_BINDING, &unpacked);
    if (unpacked)
        GL(glBindBuffer)(GL_PIXEL_UNPACK_BUFFER, 0);
    GL(glGenTextures)(1, name);
    GL(glBindTexture)(GL_TEXTURE_2D, *name);
    GL(glTexParameteri)(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    GL(glTexImage2D)(GL_TEXTURE_2D, 0, GL_RGBA8, TEXTURE_WIDTH, height, 0, GL_RGBA, GL_UNSIGNED_BYTE, NULL);
    GL(glBindTexture)(GL_TEXTURE_2D, (unsigned)bound);
    if (unpacked)
        GL(glBindBuffer)(GL_PIXEL_UNPACK_BUFFER, (unsigned)unpacked);
    GL(glFinish)();
    return CL(clCreateFromGLTexture)(context, CL_MEM_READ_WRITE, GL_TEXTURE_2D, 0, *name, NULL);
}

static void sweep_sharing(FILE *out, void *context, void *queue, size_t size_bytes)
{
    unsigned name = 0;
    void *object = shares_textures ? share_texture(context, size_bytes, &name)
                                   : share_buffer(context, size_bytes, &name);
    if (object) {
        time_hand_overs(out, queue, object);
        CL(clReleaseMemObject)(object);
    }
    if (shares_textures)
        GL(glDeleteTextures)(1, &name);
    else
        GL(glDeleteBuffers)(1, &name);
}

static void time_transfers(FILE *out, const char *name, transfer *call, void *queue, void *buffer,
                           size_t size_bytes, void *host)
{
    int64_t times_ns[REPEATS];
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        int64_t started_ns = now_ns();
        if (call(queue, buffer, true, 0, size_bytes, host, 0, NULL, NULL))
            return;
        times_ns[repeat] = now_ns() - started_ns;
    }
    put_times(out, name, times_ns);
}

static void sweep_transfers(FILE *out, void *context, void *queue, size_t size_bytes)
{
    void *buffer = CL(clCreateBuffer)(context, CL_MEM_READ_WRITE, size_bytes, NULL, NULL);
    void *host = malloc(size_bytes);
    if (buffer && host) {
        memset(host, 1, size_bytes);
        time_transfers(out, "write_ns", CL(clEnqueueWriteBuffer), queue, buffer, size_bytes, host);
        time_transfers(out, "read_ns", CL(clEnqueueReadBuffer), queue, buffer, size_bytes, host);
    }
    if (buffer)
        CL(clReleaseMemObject)(buffer);
    free(host);
}

void send_sweep(size_t size_bytes)
{
    struct message message;
    FILE *out = begin_message(&message, "Sweep");
    void *queue = any_queue(), *context;
    if (queue && !CL(clGetCommandQueueInfo)(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL)) {
        if (counts.acquires) /* PoCL ends a process that tries to share */
            sweep_sharing(out, context, queue, size_bytes);
        sweep_transfers(out, context, queue, size_bytes);
    }
    send_reply(&message);
}
