/* The inside of a pipeline, for the files that implement pipeline.h: pipeline.c for its life cycle,
 * intake.c for each record, and step.c for what a live target needs between records. */
#pragma once

#include "base/clock.h"
#include "session/pipeline/deep.h"
#include "session/pipeline/exits.h"
#include "session/pipeline/fields.h"
#include "session/pipeline/lookahead.h"
#include "session/pipeline/pipeline.h"
#include "session/pipeline/reweigh.h"
#include "session/pipeline/tasks.h"
#include "session/runtimes/captures.h"
#include "session/waits/waits.h"

/* A runtime's memory changes after a sample, and is gone once the process ends. So for a while
 * after each sample of such a process, the rings are read this often. */
#define PROMPT_INTERVAL (10 * NS_PER_MS)
#define PROMPT_SPELL (200 * NS_PER_MS)

struct pipeline {
    struct pipeline_options options;
    struct profile *profile;
    struct host *host;
    struct images images;
    struct namer *namer;
    struct tasks tasks;
    struct stacks stacks;
    struct lookahead lookahead;
    struct deep deep;
    struct captures *captures; /* or NULL */
    struct reweigher reweigher;
    struct exits exits;
    struct field_decoder *fields; /* or NULL */
    struct waits *waits;          /* or NULL */

    uint64_t origin;    /* when the run began, moved on by each pause */
    uint64_t paused_at; /* 0 unless it is paused */
    uint64_t prompt_until;
    int time_event;
    VEC(uint64_t) carries; /* by event: ns left over from rounding to microseconds */
    uint64_t lost[LOSS_KINDS];
    bool needs_recovery;
    uint64_t next_recovery;
    struct map throttles; /* when each throttled event was stopped, in ms */
    uint64_t throttle_count, throttled_ms;
};

static inline uint64_t since_origin(const struct pipeline *pipeline, uint64_t time)
{
    return time - MIN(pipeline->origin, time);
}

static inline bool follows_waits(const struct pipeline *pipeline, const struct task *task)
{
    return pipeline->waits && !pipeline->paused_at && task_is_live_thread(task);
}

/* Books the time of the exits that have ended. `next` may be NULL. */
int pipeline_poll_exits(struct pipeline *pipeline, uint64_t now, uint64_t *next);
