/* Keeps the pages of a mapped recording resident only around the place that is being read. Pages
 * that were dropped come back if they are read again, so this affects nothing but cost. */
#pragma once

#include <stdatomic.h>

#include "base/common.h"

/* Set the first three fields, and zero the rest. The others are offsets into the file. */
struct pager {
    const uint8_t *bytes;
    size_t size;
    size_t step; /* how much is paged at once; a multiple of any page size */
    size_t due;  /* the position at which the next plan is made */
    _Atomic size_t position, keep_from, dropped;
};

/* Returns whether there is work for one of the next two. Records that are still needed reach
 * `behind` bytes back from `position`. */
bool pager_plan(struct pager *pager, size_t position, size_t behind);

/* The first is for another thread, with the pager as `context`. It also maps what comes next, to
 * spare the reader its faults. The second is for the reader, if no other thread has time. */
void pager_drop_and_fetch(void *context);
void pager_drop_if_overdue(struct pager *pager);
