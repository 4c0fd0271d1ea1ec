/* Decides what limited a run's speed, from its threads' states and waits. docs/waits.md describes
 * the method. */
#pragma once

#include "model/causes/hot_path.h"
#include "model/causes/run_history.h"

enum bound {
    BOUND_CPU,
    BOUND_KERNEL, /* CPU-bound, and mostly in the kernel */
    BOUND_DISK,
    BOUND_LOCKS_OR_SLEEP,
    BOUND_TOO_FEW_CPUS,
    BOUND_UNKNOWN_WAITS,
    BOUND_COUNT,
};

/* Finer than the bound. */
enum verdict_cause {
    CAUSE_UNKNOWN,
    CAUSE_CPU,
    CAUSE_KERNEL,
    CAUSE_DISK,
    CAUSE_LOCK,
    CAUSE_SLEEP,
    CAUSE_IO,
    CAUSE_IDLE,
    CAUSE_CPU_QUOTA,
    CAUSE_OTHER_PROCESSES,
    CAUSE_OWN_THREADS,
    CAUSE_STEAL,
    CAUSE_COUNT,
};

/* The texts may contain unescaped names, so print them through base/text.h. */
struct verdict {
    /* False if waits were not recorded or the run is too short; the other fields are then zero. */
    bool known;
    enum bound bound;
    enum verdict_cause cause;
    double share; /* of the elapsed time, 0 to 1: the bound's */
    bool is_estimate;
    bool follows_critical_path; /* and does not go by the threads' totals */
    char headline[512];

    /* The call path that has most of the cause's time. For a lock it is the holder's if that is
     * known, and for an idle program that of its busy time. May be empty. */
    struct short_path path;
    double path_share;
    const char *path_subject; /* words for what `path_share` is a share of */
    const char *file;         /* the profile's string, or NULL: see struct hot_path */
    uint32_t line;
    struct short_path waiter_path; /* where threads waited for that holder; otherwise empty */

    const char *view_name; /* the --view that shows the cause, with --focus path.focus */
};

int verdict_init(struct verdict *verdict, const struct profile *profile);
/* The same, for a caller that has other uses for the history. */
int verdict_init_from(struct verdict *verdict, struct run_history *history);
/* Much cheaper: leaves out the paths and the view. */
int verdict_init_headline(struct verdict *verdict, const struct profile *profile);
/* Fixed words for scripts, such as "disk". */
const char *bound_name(enum bound bound);
const char *verdict_cause_name(enum verdict_cause cause);
