/* Times the calls of functions that are probed at both entry and return.
 *
 * Each of the two probes is opened a second time, for small records in a ring of their own, so the
 * times do not depend on how often stacks are sampled or on how many of those are lost. A return
 * belongs to the entry with the same thread and stack pointer. */
#pragma once

#include "model/latency.h"
#include "pmu/sampling/record.h"
#include "pmu/sampling/sampler.h"
#include "unwind/space.h"

struct open_call {
    uint64_t time, return_address;
};

struct trigger;

/* A call that took longer than its trigger's threshold. */
struct slow_call {
    const struct trigger *trigger;
    uint64_t start, end;
    uint32_t tid;
};

struct timed_function {
    const struct event_spec *entry;
    const struct trigger *trigger; /* NULL unless it is timed for one, and not for its latency */
    uint64_t threshold;
    struct map open; /* from stack pointer and thread to a slot */
    struct latency latency;
    uint64_t entries, returns;
};

/* A zeroed one times nothing. */
struct calls {
    VEC(struct timed_function) functions; /* by the tag of their streams */
    VEC(struct open_call) slots;
    VEC(uint32_t) free_slots;
    VEC(struct slow_call) slow; /* the user empties it */
    bool reports_latency;
    bool mends_stacks;
    VEC(uint64_t) stack, registers; /* of the sample that was mended last */
};

/* Adds streams on CHANNEL_CALLS for each pair among the sampler's streams. A run that is handed out
 * in slices gets no latencies, since they would be those of the whole run. */
int calls_plan(struct calls *calls, struct sampler *sampler, bool is_sliced,
               struct profile *profile);
/* After that: times a function of which no samples are taken. The streams are as for samples. */
int calls_plan_trigger(struct calls *calls, struct sampler *sampler, const struct stream pair[2],
                       const struct trigger *trigger, uint64_t threshold);
void calls_deinit(struct calls *calls);

int calls_take(struct calls *calls, const struct stream *stream, const struct record *record);
/* When the oldest call began that is timed for a trigger, has not returned, and began at `since` or
 * later; or UINT64_MAX. */
uint64_t calls_oldest_open(const struct calls *calls, uint64_t since);
/* After lost records, a return could be taken for that of an earlier call. */
void calls_forget(struct calls *calls);

/* The kernel sees a return by putting the address of its trampoline in place of the return address.
 * This points `sample` at copies in which the true ones are back, valid until the next call. */
int calls_mend_stack(struct calls *calls, uint32_t tid, const struct space *space,
                     struct record_sample *sample);

/* Stores the results as facts. `lost` counts the records of CHANNEL_CALLS. */
int calls_finish(const struct calls *calls, uint64_t lost, struct profile *profile);
