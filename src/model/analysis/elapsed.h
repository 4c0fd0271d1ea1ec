/* Divides a run's elapsed time among the things that can use it up. It follows the critical path
 * where there is one, and otherwise goes by the threads' totals. docs/waits.md has the method. */
#pragma once

#include "model/causes/run_history.h"

enum use {
    USE_CPU,
    USE_DISK,
    USE_RUNQUEUE,
    USE_UNKNOWN_KIND, /* waits that have no stack */
    /* The rest are the kinds of "sleep or lock". */
    USE_LOCK,
    USE_SLEEP,
    USE_IO,
    USE_IDLE,
    USE_UNEXPLAINED, /* for another thread that was not found, or in a call that is not known */
    USE_COUNT,
};

struct charge_list {
    struct charge *items;
    size_t count, capacity;
};

struct elapsed {
    double shares[USE_COUNT];
    double kernel_part; /* of the time on the CPU */
    bool is_by_path;    /* the critical path explains most of it */

    const struct profile *profile;
    double ns, all_waiting;
    const struct schedule *schedule; /* the history's */
    const struct charges *path;
    VEC(double) stalled; /* by sample: its part of the time in which all threads were blocked */
};

/* Borrows the history. `ns` and `all_waiting` are the profile's facts. Deinit is safe after a
 * failure. */
int elapsed_init(struct elapsed *elapsed, struct run_history *history, uint64_t ns,
                 uint64_t all_waiting);
void elapsed_deinit(struct elapsed *elapsed);

/* Adds the samples that are behind a share, each with its time. For a lock they are the waiters',
 * and for idle time those of all the busy time.
 */
int elapsed_evidence(const struct elapsed *elapsed, enum use use, struct charge_list *evidence);
