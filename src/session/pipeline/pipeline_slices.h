/* For a run of any length that is handed out in slices (see model/slice.h), and whose pipeline lets
 * go of what is past. Create the pipeline with `is_sliced`. */
#pragma once

#include "model/slice.h"
#include "model/thread_sweep.h"
#include "session/pipeline/pipeline.h"

/* What the pipeline counts over the run. A slice gets the difference between two tallies. */
enum tally_item {
    TALLY_LOST_SAMPLES,
    TALLY_LOST_RECORDS,
    TALLY_LOST_SWITCHES,
    TALLY_THROTTLES,
    TALLY_THROTTLED_NS,
    TALLY_STANDSTILL_NS,
    TALLY_DEEP_REPLACED,
    TALLY_FACT_COUNT, /* those before this are stored as facts */
    TALLY_BLOCKED_NS = TALLY_FACT_COUNT,
    TALLY_WITHOUT_STACK_NS,
    /* See struct reweigher. */
    TALLY_CAPTURED,
    TALLY_DROPPED,
    TALLY_INCOMPLETE,
    TALLY_UNREAD,
    TALLY_COVERED,
    TALLY_COUNT,
};

struct tally {
    uint64_t of[TALLY_COUNT];
};

/* Call it right after a checkpoint at `time`. */
struct tally pipeline_tally(const struct pipeline *pipeline, uint64_t time);

/* The pipeline must have caught up with the range's end, or be finished. The slice lacks its
 * threads' times until the second call, before which it should be given its CPU time. */
int pipeline_slice(struct pipeline *pipeline, struct slice_range range, struct profile **slice);
int pipeline_finish_slice(const struct pipeline *pipeline, const struct tally *first,
                          const struct tally *last, struct profile *slice);

/* Drops the stacks that no sample has. The others get new ids. */
int pipeline_sweep_stacks(struct pipeline *pipeline);
/* See thread_sweep_visit. It also keeps the threads that lived after `since`, on the profile's
 * clock. */
void pipeline_sweep_threads(struct pipeline *pipeline, struct thread_sweep *sweep, uint64_t since);
