/* A set of regions, as regions.c measures them and region_results.c reports them. */
#pragma once

#include <ptk.h>

#include "lib/boundary.h"
#include "lib/region_log.h"
#include "lib/thread_events.h"

struct ptk_regions {
    struct resident resident;
    struct thread_events events;
    struct region_cost *costs; /* one for each measure */

    pthread_mutex_t lock;     /* guards the rest; taken before a log's */
    struct region_table past; /* every name in the order of first use, and the threads that ended */
    bool lacks_threads;       /* memory ran out when one ended */
    VEC(struct membership *) members;
    size_t references; /* the caller's and each member's: the last frees this struct */
};

/* Fills an empty table with the calls that have ended on all threads. */
int regions_gather(ptk_regions *regions, struct region_table *table);
