/* Finds the single waits that held a thread up for longest, and who is to blame for each. */
#pragma once

#include "model/causes/hot_path.h"
#include "model/causes/run_history.h"

struct stall {
    uint64_t start, end; /* ns since the run began */
    uint32_t sample;     /* its last piece */
    struct wait_facts facts;
    struct hot_path path;
    /* If it has a waker: the thread that most of the blame goes to, and what that did meanwhile. In
     * a queue for a lock, that is the holder, while the waker is the thread before it in the queue.
     */
    uint32_t holder;
    bool is_traced; /* for the most part, no wake-up on the way to the holder was inferred */
    struct hot_path holder_path;
};

struct stalls {
    struct stall *items;
    size_t count, capacity;
    /* Long waits of an unknown kind that were left out, though any of them may have been a stall.
     */
    size_t unjudged;
    uint64_t longest_unjudged; /* ns */
};

/* The longest first, and at most `limit`. Waits that are a thread's daily business are left out:
 * for work, for a request, for a child, or on a timer that nothing else waits for. Of the options,
 * the thread, the time and the focus apply. Fails as schedule_check does. */
int stalls_find(struct run_history *history, const struct view_options *options, size_t limit,
                struct stalls *stalls);
/* Fills in the path and the holder of any single wait, given its times and its sample. */
int stall_explain(const struct schedule *schedule, struct stall *stall);
void stalls_deinit(struct stalls *stalls);
