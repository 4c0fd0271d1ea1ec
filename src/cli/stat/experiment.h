/* All the runs of one invocation: warm-ups, repeats, and two commands in turn. */
#pragma once

#include "cli/stat/runner.h"

struct experiment {
    struct stat_result result, versus;
    struct stat_question question; /* about these results */
};

/* Fills the results, which must be empty, and sets the confidence of the question, whose other
 * fields the caller has set. Returns the exit status of the run that failed, or 0. */
int experiment_run(struct experiment *experiment, struct runner *runner, char **command);
