/* A run's schedule and its critical path, which the verdict and the longest waits both need. They
 * are costly, so they are worked out once, when they are first asked for. */
#pragma once

#include "model/causes/charges.h"

/* Zeroed but for `profile`, it is ready. It must not be moved. */
struct run_history {
    const struct profile *profile;
    struct schedule schedule; /* only its causes, unless schedule_is_possible */
    struct charges path;      /* likewise empty, and also if the run did not end by itself */
    bool is_built;
};

/* Does nothing the second time. After a failure, the history can only be deinitialised. */
int run_history_build(struct run_history *history);
void run_history_deinit(struct run_history *history);
