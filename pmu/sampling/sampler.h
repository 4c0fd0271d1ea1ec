/* The events of one recording and the rings that they write to. */
#pragma once

#include <sched.h>

#include "base/clock.h"
#include "base/map.h"
#include "pmu/open.h"
#include "pmu/sampling/order.h"

/* A thread that is being forked while events are enabled or disabled may inherit the old state. So
 * the command is repeated after this long, and once more in case that fork was preempted. */
#define SAMPLER_FIRST_REPEAT NS_PER_MS
#define SAMPLER_LAST_REPEAT (100 * NS_PER_MS)

/* Each CPU has a ring for each channel, so that a flood of one kind cannot cost another's records.
 */
enum channel {
    CHANNEL_SAMPLES,
    CHANNEL_WAIT_STACKS,
    CHANNEL_SWITCHES,
    CHANNEL_TASKS, /* forks, execs, names and mappings */
    CHANNEL_CALLS, /* entries and returns of timed functions */
    CHANNEL_COUNT,
};

/* One kind of event, opened at every site. */
struct stream {
    struct perf_event_attr attr;
    enum channel channel;
    const char *name;               /* for messages */
    const struct event_spec *event; /* borrowed, for its filter and group; or NULL */
    const struct cpu_list *cpus;    /* borrowed: where it can be opened; NULL or empty for all */
    uint32_t tag;                   /* the owner's own */
    uint64_t rate;                  /* records a second to be ready for, or 0 if unknown */
    /* Of a clock: each event has a random period of up to the given one, and is for one sample. */
    bool is_one_shot;
    VEC(int) fds;     /* -1 for a one-shot event that is closed */
    VEC(int) fd_cpus; /* the CPU of each */
};

static inline bool stream_runs_on(const struct stream *stream, int cpu)
{
    return !stream->cpus || !stream->cpus->count || cpu_list_has(stream->cpus, cpu);
}

struct ring_plan {
    size_t size[CHANNEL_COUNT]; /* 0 for a channel that is not used */
    size_t watermark[CHANNEL_COUNT];
};

/* A zeroed sampler is empty. */
struct sampler {
    VEC(struct stream) streams;
    VEC(struct ring) rings;
    struct map ring_index, stream_index;
    struct map one_shots; /* by id: the place in its stream's `fds` */
    struct ring_order order;
    int poll_fd; /* once there are rings: readable when one has reached its watermark */
    bool was_full[CHANNEL_COUNT];
    VEC(int) trials; /* the events of sampler_try */
    bool is_on[CHANNEL_COUNT];
    uint64_t commanded_at[CHANNEL_COUNT], repeat_after[CHANNEL_COUNT]; /* ns; 0 for no repeat */
};

/* Opens all the rings or none; EAGAIN means that smaller ones may do. */
int sampler_open_rings(struct sampler *sampler, const struct cpu_list *cpus,
                       const struct ring_plan *plan);
/* Opens every stream at a site on one CPU. A thread that has ended is no error. */
int sampler_open_site(struct sampler *sampler, struct event_site site);
/* Closes a one-shot event, and returns whether it was still open. */
bool sampler_close_one_shot(struct sampler *sampler, uint64_t id);
/* Starts or stops a channel's events, in the threads that inherited them too. Later drains repeat
 * it: see SAMPLER_FIRST_REPEAT. */
void sampler_set_enabled(struct sampler *sampler, enum channel channel, bool on);
/* The same for some CPUs at once; the others follow when the command is repeated. Each CPU's
 * command interrupts every running thread of the target, wherever it runs. */
void sampler_set_enabled_on(struct sampler *sampler, enum channel channel, const cpu_set_t *cpus,
                            bool on);
/* When a drain should come to repeat that, or UINT64_MAX. */
uint64_t sampler_next_repeat(const struct sampler *sampler);
void sampler_deinit(struct sampler *sampler);

/* As ring_order_lend and ring_order_settle. */
int sampler_lend(struct sampler *sampler, loan_handler *handler, void *context);
void sampler_settle(struct sampler *sampler);
/* The stream behind a record's id, or NULL. */
static inline const struct stream *sampler_stream(const struct sampler *sampler, uint64_t id)
{
    int index = map_get(&sampler->stream_index, id, 0);
    return index < 0 ? NULL : &sampler->streams.items[index];
}

/* Asks the kernel, since the last losses have no later record to announce them. */
uint64_t sampler_count_lost(const struct sampler *sampler, enum channel channel);
/* Whether a ring may ever have had no room for a record. */
bool sampler_was_full(const struct sampler *sampler, enum channel channel);
/* How long the stream was counting, in ns, summed over threads. */
uint64_t stream_running_time(const struct stream *stream);
/* How many events they have counted, whether or not a sample stands for them. */
uint64_t stream_count(const struct stream *stream);

/* Finds out whether this user may open `attr`, dropping the features that an older kernel lacks.
 * Returns 0, or -errno without a message. The event stays open until sampler_end_trials. Closing a
 * tracepoint's last event takes tens of milliseconds, so call that once the real ones are open. */
int sampler_try(struct sampler *sampler, struct perf_event_attr *attr, struct event_site site);
void sampler_end_trials(struct sampler *sampler);
