#include "cli/top/capture.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>

#include "base/units.h"
#include "cli/messages.h"

enum {
    READER_CHECK_MS = 10
};

int capture_open(struct capture *capture)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno("cannot make a pipe for the command's output");
    capture->from_command = ends[0];
    capture->to_us = ends[1];
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    fcntl(ends[0], F_SETPIPE_SZ, CAPTURE_BYTES);
    capture->nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (capture->nothing < 0)
        return error_errno("cannot open /dev/null");
    capture->text = malloc(2 * (size_t)CAPTURE_BYTES);
    return capture->text ? 0 : error_no_memory();
}

void capture_deinit(struct capture *capture)
{
    cleanup_close(&capture->from_command);
    cleanup_close(&capture->to_us);
    cleanup_close(&capture->nothing);
    free(TAKE(capture->text));
    capture->length = capture->dropped = 0;
}

void capture_redirect(void *context)
{
    const struct capture *capture = context;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (isatty(fd))
            dup2(fd == STDIN_FILENO ? capture->nothing : capture->to_us, fd);
}

void capture_read(struct capture *capture)
{
    if (!capture->text)
        return;
    if (capture->length > CAPTURE_BYTES) {
        /* Cutting at a line keeps characters and escape sequences whole. */
        size_t cut = capture->length - CAPTURE_BYTES;
        const char *line_end = memchr(capture->text + cut, '\n', CAPTURE_BYTES);
        cut = line_end ? (size_t)(line_end + 1 - capture->text) : cut;
        capture->length -= cut;
        capture->dropped += cut;
        memmove(capture->text, capture->text + cut, capture->length);
    }
    ssize_t count = read(capture->from_command, capture->text + capture->length, CAPTURE_BYTES);
    capture->length += MAX(count, 0);
}

static void *keep_reading(void *context)
{
    struct capture *capture = context;
    while (capture->has_reader)
        if (poll(&(struct pollfd){capture->from_command, POLLIN, 0}, 1, READER_CHECK_MS) > 0)
            capture_read(capture);
    return NULL;
}

int capture_keep_reading(struct capture *capture)
{
    if (!capture->text)
        return 0;
    capture->has_reader = true;
    int code = pthread_create(&capture->reader, NULL, keep_reading, capture);
    capture->has_reader = code == 0;
    return code ? error_set(code, "cannot read the command's output: %s", strerror(code)) : 0;
}

static void leave_relay(const struct capture *capture)
{
    struct pollfd pipe = {capture->from_command, POLLIN, 0};
    if (poll(&pipe, 1, 0) > 0 && pipe.revents == POLLHUP)
        return;
    fcntl(pipe.fd, F_SETFL, 0);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int code = posix_spawn_file_actions_adddup2(&actions, pipe.fd, STDIN_FILENO);
    if (!code)
        code = posix_spawnp(NULL, "cat", &actions, &attributes, (char *[]){"cat", NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (code)
        say("cannot run cat (%s), so what the command left running can write no more output",
            strerror(code));
}

static void print_kept(const struct capture *capture)
{
    if (!capture->length)
        return;
    fwrite(capture->text, 1, capture->length, stdout);
    if (capture->text[capture->length - 1] != '\n')
        putchar('\n');
    fflush(stdout);
    if (capture->dropped)
        say("the first %s of the command's output were dropped; redirect it to keep all",
            format_bytes(capture->dropped).text);
}

void capture_replay(struct capture *capture)
{
    if (!capture->text)
        return;
    if (atomic_exchange(&capture->has_reader, false))
        pthread_join(capture->reader, NULL);
    cleanup_close(&capture->to_us);
    capture_read(capture);
    print_kept(capture);
    leave_relay(capture);
}
