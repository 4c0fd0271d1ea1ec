/* Knows which of the target's processes are linked by a pipe or a socket. It asks the host again
 * from time to time, and spends at most a hundredth of the time on that. */
#pragma once

#include "session/pipeline/tasks.h"

/* A zeroed one knows nothing. */
struct links {
    struct endpoints endpoints;
    struct map by_descriptor; /* pid and fd, to an endpoint */
    struct map holders;       /* an endpoint's id and a pid that holds it */
    struct map pairs;         /* two pids, to enum link bits */
    struct map traits;        /* a pid, to enum link_trait bits */
    bool is_frugal;           /* it spends a hundredth of the usual */
    uint64_t read_at, kept_for, paid_until;
    size_t threads_then; /* rows of the profile's threads at that time */
};

enum link {
    LINK_PIPE = 1,
    LINK_SOCKET = 2,
};

enum link_trait {
    TRAIT_SERVES = 1,         /* it listens, or has accepted a connection */
    TRAIT_TALKS_OUTWARDS = 2, /* it has a connection whose other end is not the target's */
};

void links_deinit(struct links *links);
/* Asks the host, if what is known may be out of date and the budget allows it. `is_wanting` says
 * that the caller missed something. */
int links_refresh(struct links *links, const struct tasks *tasks, bool is_wanting);

/* NULL if the descriptor is no pipe or socket, or is not known. */
const struct endpoint *links_endpoint(const struct links *links, pid_t pid, int fd);
bool links_holds(const struct links *links, pid_t pid, uint64_t endpoint);
/* These return bits. A process may be linked to itself. */
unsigned links_between(const struct links *links, pid_t a, pid_t b);
unsigned links_traits(const struct links *links, pid_t pid);
