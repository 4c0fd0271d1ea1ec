/* Holds the last stretch of a run, and hands out snapshots of it: on request, when a trigger is
 * met, and at the end. docs/flight-recorder.md has the rules. Times are in ns since the run began.
 */
#pragma once

#include "session/record/slice_consumer.h"
#include "session/record/trigger_watch.h"

/* A zeroed one is ready once `keep`, `consumer` and the watch's first fields are set. */
struct flight_recorder {
    uint64_t keep;
    struct slice_consumer consumer;
    struct trigger_watch watch;

    uint64_t requested;      /* when a snapshot was asked for, or 0 */
    uint64_t last_triggered; /* when the latest snapshot of a trigger was taken, or 0 */
    uint64_t pause;          /* after that one, before the next */
    uint64_t next_judgement; /* of doubtful hits */
    uint64_t next_forgetting;
    uint64_t missed; /* hits since the latest snapshot that were forgotten without one */
};

void flight_recorder_deinit(struct flight_recorder *flight);
/* Call it after each step of the recorder. */
int flight_recorder_step(struct flight_recorder *flight, bool is_requested, uint64_t *next);
/* Once the run is finished: hands out the snapshots that were due, and gives the last one. */
int flight_recorder_finish(struct flight_recorder *flight, struct profile **last);
