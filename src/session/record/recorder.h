/* A recording of a live target: the pipeline's profile, with the system's statistics beside it and
 * a .ptk file that follows it. session/run/run.h drives it through its engine.
 *
 * One thread at a time; the one that creates it must live until recorder_destroy. */
#pragma once

#include "session/record/options.h"
#include "session/run/run.h"
#include "session/target/target.h"

struct handover;
struct history;
struct recorder;

/* Opens the events, stopped. Borrows what `options` points to, and the target. */
int recorder_create(const struct recorder_options *options, const struct target *target,
                    struct recorder **recorder);
void recorder_destroy(struct recorder *recorder);
DEFINE_CLEANUP(recorder)

/* A launched command starts being sampled at its exec. */
struct run_engine recorder_engine(struct recorder *recorder);
/* The recorder owns it. The caller may add facts and notices. */
struct profile *recorder_profile(const struct recorder *recorder);
/* With `slice_length`, once the engine has started; otherwise NULL. Such a recorder's own profile
 * is of no use for a file. */
struct history *recorder_history(const struct recorder *recorder);
/* Switches the events off, also after a failure. */
void recorder_halt(struct recorder *recorder);

/* From now on the profile is also written to `out` (borrowed) as a .ptk file. A failure to write
 * does not end the recording; recorder_close_file reports it. */
int recorder_write_to(struct recorder *recorder, FILE *out);
/* Writes what remains, and the end mark. */
int recorder_close_file(struct recorder *recorder);

/* These four are for a target that is this process, which is paused before it is stopped. The time
 * of a pause is left out of the run; steps go on. */
int recorder_pause(struct recorder *recorder);
int recorder_resume(struct recorder *recorder);
/* Once no name is outstanding, these two give the profile as if the run had ended at the last step.
 * A failure to copy does the recorder no harm. */
int recorder_catch_up(struct recorder *recorder);
int recorder_copy_profile(struct recorder *recorder, struct profile **copy);

/* Moves the samples and stacks so far out of the profile, which is then of no use for a file. Call
 * it after a step, or once the run is finished. */
int recorder_hand_over(struct recorder *recorder, struct handover *handover);
