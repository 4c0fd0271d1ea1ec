/* Spreads work on many files over threads. */
#pragma once

#include "samples/tdb/hash.h"

enum {
    DEFAULT_BUFFER_SIZE = 8192
};

struct worker_options {
    uint64_t jobs;        /* threads; 0 for one per CPU */
    uint64_t buffer_size; /* bytes per read */
};

/* Handles one item on a worker's thread. */
typedef void work_function(struct hasher *hasher, void *item);

struct work {
    const char *activity; /* for the progress line */
    work_function *handle;
    void *items;
    size_t count, item_size;
};

/* Handles every item once and returns when all are done. */
int workers_run(const struct work *work, const struct worker_options *options);
