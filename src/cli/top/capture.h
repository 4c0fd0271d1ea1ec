/* Keeps a launched command away from the terminal while `ptk top` draws on it. Those of its
 * standard streams that are redirected stay as they are. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/error.h"

enum {
    CAPTURE_BYTES = 256 << 10
};

struct capture {
    int from_command, to_us, nothing; /* descriptors, or -1 */
    char *text;                       /* the end of what the command wrote; may hold NULs */
    size_t length;
    uint64_t dropped;

    pthread_t reader;
    atomic_bool has_reader;
};

#define CAPTURE_NONE                                                                               \
    {                                                                                              \
        .from_command = -1, .to_us = -1, .nothing = -1                                             \
    }

int capture_open(struct capture *capture);
void capture_deinit(struct capture *capture);

/* For the child, before its exec; the context is the capture. */
void capture_redirect(void *context);
/* Reads what has come, without waiting. */
void capture_read(struct capture *capture);
/* Goes on reading, on a thread, until the replay: a command that is ending must not be held up. */
int capture_keep_reading(struct capture *capture);
/* Writes what was kept to standard output, as the command would have. Processes that still hold the
 * pipe would die of SIGPIPE once ptk is gone, so a `cat` is left to pass on what they write. */
void capture_replay(struct capture *capture);
