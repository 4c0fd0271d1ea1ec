/* Cuts a profile by time: copies a span of it out as a profile of its own, and drops what lies
 * before a moment. Both divide a wait that crosses the cut in the same way, so nothing is lost or
 * counted twice. The samples must have their times. */
#pragma once

#include "model/profile.h"

struct slice_range {
    uint64_t from, to; /* ns since the run began */
    /* Rows before `from` are taken too, at the slice's start. That suits rows which came late,
     * after all earlier ones were dropped. */
    bool takes_earlier;
    bool takes_later; /* likewise for those after `to`, at the end of a run */
};

/* The slice's times and counters begin at `from`, and it holds only the threads, stacks and names
 * that it needs. Facts are copied as they are. Lives are cut to the range and have no time in any
 * state, since that must be worked out from the slice's rows. */
int profile_slice(const struct profile *profile, struct slice_range range, struct profile **slice);

/* Drops the samples and readings before `time`, but for each counter's last reading, and the facts
 * that later ones have replaced. Stacks and threads stay. */
int profile_drop_before(struct profile *profile, uint64_t time);
