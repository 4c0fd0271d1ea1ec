/* Who gets the snapshots of a flight recorder, or the parts of a continuous profile. */
#pragma once

#include "model/profile.h"

struct slice_consumer {
    /* While it has no room, a slice is put off, and the recording goes on. */
    bool (*has_room)(void *context);
    /* Whether it wants any more snapshots of triggers. */
    bool (*wants_triggered)(void *context);
    /* Owns the slice from then on, also if it fails. */
    int (*take)(void *context, struct profile *slice);
    void *context;
};
