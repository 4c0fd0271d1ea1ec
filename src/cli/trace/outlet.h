/* Text on its way to a reader that may stall, as a pager does. A plain write would then keep ptk
 * from its rings, its signals and --for. */
#pragma once

#include "cli/supervisor.h"

struct outlet {
    FILE *text; /* takes what is to be sent */
    int fd;     /* borrowed */
    bool is_file;
    struct supervisor *supervisor;
    char *bytes;
    size_t size, sent;
};

/* The outlet must not move afterwards. Deinit is safe on a zeroed one. */
int outlet_init(struct outlet *outlet, int fd, struct supervisor *supervisor);
void outlet_deinit(struct outlet *outlet);

/* Sends what the reader takes without a long wait. Returns whether that was all. */
int outlet_send(struct outlet *outlet);
/* Sends all. Gives -EINTR if the reader takes nothing for a while after an interrupt, or if one
 * comes well after the end of the run; but a file is always written whole. */
int outlet_drain(struct outlet *outlet);
