/* Settles what this kernel lets this user record, and opens it. Each step down from what was asked
 * is noted in the profile. */
#pragma once

#include "pmu/sampling/sampler.h"
#include "session/pipeline/pipeline.h"
#include "session/probes/calls.h"
#include "session/record/options.h"
#include "session/source/wakeups.h"
#include "session/target/target.h"

/* What was settled. It does not change afterwards. */
struct plan {
    const struct event_spec *cycles;  /* the time event, unless that is a clock; or NULL */
    struct event_list default_events; /* when the user named none */
    bool has_switches;
    bool has_one_channel; /* the records of tasks and switches come with the samples */
    bool may_have_twins;  /* a thread that was born during the attach has two of each event */
    struct wait_options waits;
    struct wakeup_layout wakeups; /* if waits.has_wakeups */
};

/* All are borrowed. */
struct plan_parts {
    const struct recorder_options *options;
    const struct target *target;
    struct profile *profile;
    struct pipeline *pipeline;
    struct sampler *sampler;
    struct calls *calls;
};

/* Fills a zeroed plan, and adds the profile's events; a stream's tag is its event there. */
int plan_open(struct plan *plan, const struct plan_parts *parts);
void plan_deinit(struct plan *plan);

/* Steps of plan_open, for a session that chooses its own streams. `usual_copy` is the size of a
 * stack copy where the user gave none. */
void plan_ask_for_stacks(const struct call_graph *graph, size_t usual_copy, bool kernel_frames,
                         struct perf_event_attr *attr);
int plan_add_task_stream(const struct target *target, struct sampler *sampler);
/* Opens the sampler's streams on the whole target, once it has rings. */
int plan_open_sites(const struct target *target, struct sampler *sampler);
