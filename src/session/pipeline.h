/* The recorder's parts, and the way of one record through them. For recorder.c only. */
#pragma once

#include "session/deep.h"
#include "session/plan.h"
#include "session/waits.h"

struct pipeline {
    const struct recorder_options *options;
    const struct target *target;
    struct profile *profile;
    struct plan plan;
    struct sampler sampler;
    struct images images;
    struct namer *namer;
    struct tasks tasks;
    struct stacks stacks;
    struct waits waits; /* if plan.waits */
    struct deep deep;
    uint64_t origin; /* when the run began, on the kernel's clock */

    VEC(uint64_t) carries; /* by event: ns left over from rounding to microseconds */
    struct map owners;     /* which event's records count, by thread, CPU and stream */
    struct map throttles;  /* when each throttled event was stopped, in ms */
    uint64_t throttle_count, throttled_ms;
};

/* A record_handler whose context is the pipeline. */
record_handler pipeline_take_record;
