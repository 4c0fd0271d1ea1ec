/* The stalls that are marked in a snapshot. Threads that one stall caught each have a row in the
 * profile's triggers, and here count as one. */
#pragma once

#include "model/profile.h"

struct marked_stall {
    uint64_t start, end;                   /* of all its rows together */
    const struct profile_trigger *longest; /* of them */
    size_t count;
    unsigned flags; /* enum trigger_flag, of any */
};

struct marked_stalls {
    struct marked_stall *items;
    size_t count, capacity;
};

/* Joins the rows that have the same condition and overlap. Stalls that are in no earlier snapshot
 * come first, and among them the longest. */
int marked_stalls_find(const struct profile *profile, struct marked_stalls *stalls);
/* The latest name of the row's thread, or "" if the profile does not hold that thread. */
const char *trigger_thread_name(const struct profile *profile, const struct profile_trigger *row);
/* As in "lock > 50ms: 120 ms from 4.210 s, in client 12 and 2 more". */
void marked_stall_describe(const struct profile *profile, const struct marked_stall *stall,
                           char *text, size_t size);
