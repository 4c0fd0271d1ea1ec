/* The subcommands. Each returns the exit status, or a negative code for main to report. */
#pragma once

#include "samples/tdb/workers.h"

/* What the command line asked for. */
struct request {
    const char *folder;
    bool folder_is_default;
    const char *operand; /* PATH or FILE */
    const char *key, *output;
    uint64_t limit;
    struct worker_options workers;
    bool verbose, empty, force, dpkg, rpm, strict, cold;
};

int command_init(const struct request *request);
int command_add(const struct request *request);
int command_del(const struct request *request);
int command_clear(const struct request *request);
int command_load(const struct request *request);
int command_dump(const struct request *request);
int command_search(const struct request *request);
int command_count(const struct request *request);
int command_check(const struct request *request);
