/* Books each thread's time: its life by state, and its waits as samples.
 *
 * The switch records give every wait's length, but only some waits have a stack and a kind. Short
 * waits are pooled by thread and length for a few milliseconds, and a pool's time is shared among
 * the stacks that it got. So totals stay exact, the weights unbiased and the rows few. A pool
 * without a stack goes under "[no stack]". While rows are few, the longer waits of a pool still get
 * one each, so that their order is kept. */
#pragma once

#include "model/thread_sweep.h"
#include "session/pipeline/pipeline.h"
#include "session/pipeline/stacks.h"
#include "session/waits/wakers.h"

struct wait_stack {
    struct call_path path;
    /* STATE_WAIT_UNKNOWN leaves the kind to the path's kernel frames, once they have names. */
    enum thread_state state;
    uint64_t weight; /* how much time it stands for, relative to the others in its pool */
    uint32_t count;
    bool is_inferred;    /* it is another wait's, and a last frame will say so */
    struct wait_end end; /* in a pool: that of one of the waits with this stack */
};

struct wait {
    uint64_t start, length; /* ns on the source's clock */
    uint64_t stalled;       /* ns for which it held up every thread */
    struct wait_end end;
    uint32_t pooled; /* for a part of a pool: how many waits it stands for, */
    uint64_t span;   /* and the ns in which they lie */
    bool preempted;
    bool is_long;                            /* part of a wait that is booked in pieces */
    const struct wait_stack *stack;          /* or NULL */
    const struct wait_stack *fallback_stack; /* for a pool or a long wait without one, or NULL */
};

struct pool_member {
    uint64_t start, length, stalled;
    struct wait_end end;
    int stack; /* in the pool's, or -1 */
};

struct wait_pool {
    uint64_t start, end, length, stalled;
    uint32_t count;
    VEC(struct pool_member) members; /* of use only if all `count` are here */
    VEC(struct wait_stack) stacks;
    struct wait_stack fallback_stack; /* its weight is the time that it may stand for */
};

/* Blocked below 32 us, 128 us, 512 us, 2 ms and 8 ms, and preempted below 512 us and 8 ms. Longer
 * waits stand alone. */
enum {
    BLOCKED_POOLS = 5,
    POOL_COUNT = BLOCKED_POOLS + 2,
};

/* One thread's. A zeroed one is empty. */
struct wait_pools {
    struct wait_pool pools[POOL_COUNT];
};

struct thread_account {
    struct profile_life life;
    bool is_exit; /* the row holds nothing but the end of a process's exit */
    /* The ns that the time event's samples stand for. */
    uint64_t user_weight, kernel_weight;
    uint64_t running_at_sample; /* its time on the CPU as of the latest one */
    uint64_t unsampled;         /* ns on the CPU that were booked as not sampled */
    uint64_t carry;             /* ns left over from rounding to microseconds */
};

struct booked_wait {
    struct profile_sample sample;
    bool is_inferred;
};

struct wait_ledger {
    struct profile *profile;
    struct wait_options options;
    uint64_t origin; /* of the profile's times */
    uint16_t event;
    VEC(struct thread_account) accounts;     /* by profile thread */
    VEC(struct booked_wait) unclassified;    /* waiting for their kernel frames' names */
    double squared_weights;                  /* summed over the time event's samples */
    uint64_t blocked, blocked_without_stack; /* ns */
    uint64_t members_paid_until;             /* each member moves it on, which limits their rate */
};

int wait_ledger_init(struct wait_ledger *ledger, struct profile *profile,
                     const struct wait_options *options);
/* The part of that which gives the profile its facts and markers. */
int wait_ledger_describe(const struct wait_ledger *ledger);
void wait_ledger_deinit(struct wait_ledger *ledger);
void wait_ledger_set_origin(struct wait_ledger *ledger, uint64_t origin);

int wait_ledger_add_running(struct wait_ledger *ledger, uint32_t thread, uint64_t start,
                            uint64_t length);
/* Time on the CPU, in the kernel, under the wait's stack. It gets a row unless it `has_sample`. */
int wait_ledger_add_exit(struct wait_ledger *ledger, uint32_t thread, const struct wait *running,
                         bool has_sample);
/* `pools` may be NULL for a wait that `is_long`. */
int wait_ledger_add_wait(struct wait_ledger *ledger, uint32_t thread, struct wait_pools *pools,
                         const struct wait *wait);
/* A sample of the time event, for the split into user and kernel. Book the thread's running time
 * up to the sample first. */
int wait_ledger_add_sample(struct wait_ledger *ledger, uint32_t thread,
                           const struct record_sample *sample);

/* Turns the pools into samples. */
int wait_ledger_flush(struct wait_ledger *ledger, uint32_t thread, struct wait_pools *pools);
void wait_pools_deinit(struct wait_pools *pools);
/* Moves the samples whose kind can be told by now into the profile. */
int wait_ledger_settle(struct wait_ledger *ledger, const struct stacks *stacks, bool no_kernel);
/* Adds the threads' lives to the ledger's profile or a copy of it, and leaves the ledger as it is.
 */
int wait_ledger_finish(const struct wait_ledger *ledger, struct profile *profile);

/* These put the stacks that they hold back into the profile: see stack_table_keep. */
int wait_ledger_keep_stacks(struct wait_ledger *ledger, struct stack_table *table);
int wait_pools_keep_stacks(struct wait_pools *pools, struct stack_table *table,
                           struct profile *profile);

/* See thread_sweep_visit. The first also keeps the threads that lived after `since`, which is on
 * the profile's clock. */
void wait_ledger_sweep_threads(struct wait_ledger *ledger, struct thread_sweep *sweep,
                               uint64_t since);
void wait_pools_sweep_threads(struct wait_pools *pools, struct thread_sweep *sweep);

/* Of all threads so far, in ns. */
uint64_t wait_ledger_running_time(const struct wait_ledger *ledger);
