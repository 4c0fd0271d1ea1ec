/* Turns the profile's views into the page's series, and writes those as it goes. */
#pragma once

#include "export/html/page_tree.h"
#include "export/html/series.h"
#include "export/viewer/about.h"
#include "model/causes/longest_waits.h"

/* How the page refers to a row of the profile's threads. */
enum thread_use {
    THREAD_UNUSED,
    THREAD_NAMED, /* only as a waker */
    THREAD_SHOWN,
};

/* Set the first three fields and zero the rest. Deinit is safe after a failure. */
struct page_views {
    FILE *out;
    const struct profile *profile;
    const struct view_options *options;

    struct page_tree tree;
    VEC(uint8_t) threads; /* an enum thread_use for each of the profile's */
    uint64_t end;         /* of the last row, in microseconds */

    struct run_history history; /* zeroed if the profile has no wake-ups */
    struct stalls stalls;
    struct map stall_pieces; /* the time and the thread's identity of each one's last piece */
    struct map series_index; /* by a hash of the rows, and their number */
    json_t *about;
};

/* Sets "views", "missingViews", "series" and "tracks" (run.js). */
int page_views_add(struct page_views *views, json_t *about);
void page_views_deinit(struct page_views *views);
