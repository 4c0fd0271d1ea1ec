/* The source for a target that runs now: opens events on it, and feeds what the kernel writes to a
 * pipeline. The thread that creates it must live until it is destroyed. */
#pragma once

#include "session/pipeline/pipeline.h"
#include "session/record/options.h"
#include "session/target/target.h"

struct calls;
struct live_source;
struct sampler;

/* Also creates the profile, the live host and the pipeline, and owns all three. Fills in the
 * options' `max_chain`, and borrows the target. */
int live_source_create(const struct target *target, struct pipeline_options options,
                       struct live_source **source);
void live_source_destroy(struct live_source *source);
struct profile *live_source_profile(const struct live_source *source);
struct pipeline *live_source_pipeline(const struct live_source *source);

/* Opens, stopped, what the options ask for, and adds those events to the profile. */
int live_source_open(struct live_source *source, const struct recorder_options *options);
/* Instead of that, a caller may open streams of its own here. A sample's `event` is then its
 * stream's tag. */
struct sampler *live_source_sampler(struct live_source *source);

/* Learns the threads and mappings of a target that already runs, and follows their changes. */
int live_source_attach(struct live_source *source);
/* These start and resume the pipeline at `time`. The first enables the events only if asked to; a
 * launched command's are enabled by its exec. */
int live_source_start(struct live_source *source, uint64_t time, bool enables);
int live_source_resume(struct live_source *source, uint64_t time);
/* Disables all but the records of tasks and mappings, or with `for_good` those too. */
void live_source_disable(struct live_source *source, bool for_good);

/* Readable when a ring has filled up to its watermark. */
int live_source_fd(const struct live_source *source);
bool live_source_has_switches(const struct live_source *source);
bool live_source_has_wakeups(const struct live_source *source);
/* Feeds every record so far to the pipeline. */
int live_source_drain(struct live_source *source);
/* Does that, and all else that is due while the run goes. Lowers `next` to when it wants the next
 * call. */
int live_source_step(struct live_source *source, uint64_t *next);
/* Tells the pipeline also of the latest losses, which no record has announced yet. */
int live_source_count_losses(struct live_source *source);
/* Warns in `profile` of events that have had a counter for only part of the time so far. */
int live_source_note_multiplexing(const struct live_source *source, struct profile *profile);
/* For when the profile's threads get other ids. */
void live_source_forget_threads(struct live_source *source);
/* The functions whose calls are timed, and how many of their records were lost so far. */
struct calls *live_source_calls(struct live_source *source);
uint64_t live_source_lost_calls(const struct live_source *source);
/* Once disabled and drained: notes in the profile what only the events know, and closes them. */
int live_source_close(struct live_source *source);
