/* Watches a recording's new waits and timed calls for those that meet a trigger. Times are in ns
 * since the run began. */
#pragma once

#include "model/causes/wait_signs.h"
#include "session/record/history.h"
#include "session/record/trigger_list.h"

struct trigger_hit {
    const struct trigger *trigger; /* in an open wait, NULL while no trigger is for its kind */
    uint64_t start, end;
    uint32_t tid;
    /* For a wait on a semaphore or a condition variable, a hash of its stack, and otherwise 0. It
     * may be a wait for work, which only trigger_watch_judge can tell. */
    uint64_t doubtful_site;
    bool is_python_lock; /* the doubtful wait looks like one */
    bool is_confirmed;   /* an open one has been judged a stall, for as long as it lasts */
    bool goes_on;
    bool is_written; /* a snapshot has it; for an open wait, it has been made a hit already */
};

struct trigger_hits {
    struct trigger_hit *items;
    size_t count, capacity;
};

/* A zeroed one is ready once `triggers` and `history` are set. */
struct trigger_watch {
    const struct trigger_list *triggers;
    struct history *history;
    struct trigger_hits hits; /* about in the order of their ends; the user drops the old ones */
    uint64_t overflow;        /* hits for which that list had no room */

    struct trigger_hits open; /* waits of which only the first pieces are booked */
    struct map open_index;    /* by tid */
    struct map acquittals;    /* how often in a row a doubtful site was found to be no stall */
    struct wait_signs signs;
    uint64_t checked_mark;
    size_t seen; /* samples of the profile */
};

void trigger_watch_deinit(struct trigger_watch *watch);

/* Goes through what is new. Returns whether it got to the end, which it does not while a long wait
 * lacks names, unless it is `impatient`. */
int trigger_watch_update(struct trigger_watch *watch, bool impatient);
/* Call it after history_forget, which must follow an update that got to the end. */
void trigger_watch_rewind(struct trigger_watch *watch);
/* Makes hits of the waits that have not ended, are past their threshold, and began before `time`.
 * Their ends are then no news. */
int trigger_watch_give_up(struct trigger_watch *watch, uint64_t time);

/* Whether the open wait has been made a hit that is in no snapshot yet. */
bool trigger_watch_has_unwritten(const struct trigger_watch *watch, const struct trigger_hit *open);
/* When the oldest wait or call began that has not ended, may become a hit, and began at `since` or
 * later; or UINT64_MAX. */
uint64_t trigger_watch_oldest_open(const struct trigger_watch *watch, uint64_t since,
                                   bool with_doubtful);

/* Settles the doubtful hits that end within the slice, and the open waits that are past their
 * threshold. Those are stalls that 'ptk report --waits' would list, or that are on a Python lock by
 * which the thread had seldom been held up. Other such hits are dropped. */
int trigger_watch_judge(struct trigger_watch *watch, const struct profile *slice, uint64_t from,
                        uint64_t to);
