/* Continuous profiling: hands a run out in parts that follow each other with no gap. */
#pragma once

#include "session/record/history.h"
#include "session/record/slice_consumer.h"

/* A zeroed one is ready once its first three fields are set. Times are in ns since the run began.
 */
struct parts {
    struct history *history;
    struct slice_consumer consumer;
    uint64_t length;

    uint64_t from;      /* where the next part to be handed out begins */
    uint64_t early_end; /* when the present part was told to end, or 0 */
    uint64_t dropped;   /* ns of parts for which there was no room, since the latest that had it */
    VEC(uint64_t) ends; /* of the parts that are over and wait for their names */
};

void parts_deinit(struct parts *parts);
/* Call it after each step of the recorder. `ends_now` ends the present part early. */
int parts_step(struct parts *parts, bool ends_now, uint64_t *next);
/* Once the run is finished: hands out the parts that are left, and gives the last one. */
int parts_finish(struct parts *parts, struct profile **last);
