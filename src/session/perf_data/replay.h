/* Feeds a recording's records to a pipeline, once they are in time order. */
#pragma once

#include "session/perf_data/header.h"
#include "session/perf_data/perf_data.h"
#include "session/perf_data/queue.h"
#include "session/pipeline/pipeline.h"

struct replay;

/* Call it once the header has all its events. Borrows the four, and gives items back to `queue`. */
int replay_create(const struct perf_header *header, const struct perf_data_options *options,
                  struct profile *profile, struct record_queue *queue, struct replay **replay);
void replay_destroy(struct replay *replay);

/* Takes over `item`, also on failure. It may have to wait while earlier samples are walked. */
int replay_take(struct replay *replay, struct queued_record *item);
/* The size of the records that wait. */
size_t replay_waiting(const struct replay *replay);
/* As pipeline_flush and pipeline_offer_errand. */
int replay_flush(struct replay *replay);
bool replay_offer_errand(struct replay *replay, struct errand errand);
/* Ends the run at its last record and awaits the names, after which the profile is complete. */
int replay_finish(struct replay *replay);
