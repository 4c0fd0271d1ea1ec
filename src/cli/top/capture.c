#include "cli/top/capture.h"

#include <fcntl.h>
#include <string.h>

#include "base/units.h"
#include "cli/messages.h"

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

void capture_replay(struct capture *capture)
{
    capture_read(capture);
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
