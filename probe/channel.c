/* Talking to the parent, in lines of JSON. Replies go over its socket. Notes go into a file, which any
 * process can add to at any time and which outlasts a crash. Numbers are whole, since the program may set a
 * locale. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "probe.h"

static int parent = -1;

_Noreturn void fail(const char *what)
{
    perror(what);
    _exit(125);
}

FILE *begin_message(struct message *message, const char *kind)
{
    message->out = open_memstream(&message->text, &message->length);
    if (!message->out)
        fail("interop's probe has no memory");
    fprintf(message->out, "{\"type\":\"%s\"", kind);
    put_number(message->out, "pid", getpid());
    return message->out;
}

void put_text(FILE *out, const char *key, const char *text)
{
    fprintf(out, ",\"%s\":\"", key);
    for (const unsigned char *byte = (const unsigned char *)text; byte && *byte; byte++) {
        if (*byte < ' ' || *byte == '"' || *byte == '\\')
            fprintf(out, "\\u%04x", *byte);
        else
            fputc(*byte, out);
    }
    fputc('"', out);
}

void put_number(FILE *out, const char *key, int64_t number)
{
    fprintf(out, ",\"%s\":%lld", key, (long long)number);
}

void put_counts(FILE *out)
{
    fprintf(out, ",\"counts\":{\"draws\":%lld", (long long)counts.draws);
    put_number(out, "launches", counts.launches);
    put_number(out, "acquires", counts.acquires);
    put_number(out, "build_ns", counts.build_ns);
    put_number(out, "slept_ns", counts.slept_ns);
    put_number(out, "spun_ns", counts.spun_ns);
    put_number(out, "timeouts", counts.timeouts);
    put_number(out, "wakeups", counts.wakeups);
    fputc('}', out);
}

static void end_message(struct message *message)
{
    fputs("}\n", message->out);
    if (fclose(message->out))
        fail("interop's probe has no memory");
}

int open_in_folder(const char *name, int flags)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", settings.folder, name);
    int file = open(path, flags | O_CLOEXEC, 0600);
    if (file < 0)
        fail("interop's probe cannot reach its folder");
    return file;
}

/* An empty folder, which says that something has happened in one of the program's processes. */
void leave_mark(const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", settings.folder, name);
    mkdir(path, 0700);
}

void send_note(struct message *message)
{
    end_message(message);
    int file = open_in_folder("notes", O_WRONLY | O_APPEND);
    if (write(file, message->text, message->length) != (ssize_t)message->length)
        fail("interop's probe cannot write its notes");
    close(file);
    free(message->text);
}

void send_reply(struct message *message)
{
    end_message(message);
    for (size_t done = 0; done < message->length;) {
        ssize_t sent = send(parent, message->text + done, message->length - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            break; /* the parent has hung up, which the next request shows */
        if (sent > 0)
            done += (size_t)sent;
    }
    free(message->text);
}

void connect_to_parent(void)
{
    /* By way of a descriptor, since the folder's own path may be too long for an address. */
    int folder = open_in_folder(".", O_RDONLY | O_DIRECTORY);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", folder);
    parent = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(parent, (struct sockaddr *)&address, sizeof address) && errno != ECONNREFUSED)
        fail("interop's probe cannot reach its parent");
    close(folder);
}

void leave_parent(void)
{
    if (parent >= 0)
        close(parent);
    parent = -1;
}

/* The parent sends one line, and no other until it has the reply. False if it has hung up. */
bool read_request(char *line, size_t room)
{
    size_t length = 0;
    while (length == 0 || line[length - 1] != '\n') {
        ssize_t received = recv(parent, line + length, room - 1 - length, 0);
        if (received > 0)
            length += (size_t)received;
        else if (received == 0 || errno != EINTR)
            return false;
    }
    line[length] = '\0';
    return true;
}
