/* What a profile says about its run as a whole. */
#pragma once

#include "model/profile.h"
#include "session/record/options.h"
#include "session/target/launch.h"
#include "session/target/own_threads.h"
#include "session/target/target.h"

/* The machine, the target and the method. */
int run_facts_describe(struct profile *profile, const struct target *target,
                       const struct recorder_options *options);
/* CPU time and how the command ended, once the last readings are in the profile. `command` is the
 * launched command if it has ended, or NULL; `survivors` counts the processes that still run. */
int run_facts_conclude(struct profile *profile, const struct target *target,
                       const struct launch *command, size_t survivors);

/* Replaces a slice's facts about the whole run by its own, as far as its readings give them. */
int run_facts_narrow(struct profile *slice, uint64_t from, uint64_t to, bool is_last);

/* For a process that records itself. `sum` is its CPU time while the recording was not paused: the
 * process's total is taken off it at each resume, and added at each pause. The second call also
 * notes the sum in `profile`. */
int run_facts_subtract_own_time(struct cpu_time *sum);
int run_facts_add_own_time(struct cpu_time *sum, struct profile *profile);
