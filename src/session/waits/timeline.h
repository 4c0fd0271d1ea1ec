/* What waits.c, which follows the switches, shares with looks.c, which looks at blocked threads. */
#pragma once

#include "base/clock.h"
#include "session/waits/clues.h"
#include "session/waits/similar_waits.h"
#include "session/waits/waits.h"

/* Looks are eager while waits slip by unseen, and else just catch the long ones. */
#define EAGER_INTERVAL NS_PER_MS
#define CALM_INTERVAL (8 * NS_PER_MS)
/* Where switches are sampled, shorter waits are left to the samples. */
#define SHORTEST_WORTH_A_LOOK (500 * NS_PER_US)

enum phase {
    PHASE_ENDED,
    PHASE_RUNNING,
    PHASE_PREEMPTED,
    PHASE_BLOCKED
};

/* A fast disk answers sooner than a look can be taken. While a thread has a page fetched from
 * storage for each of its waits, those that go unseen are put down to the disk, under the call path
 * of the latest such wait that was seen and a frame that says so. */
struct disk_hint {
    uint64_t checked, bytes; /* at the last check */
    uint64_t waits;          /* since then */
    uint64_t seen;           /* when the fallback stack was */
    bool holds;
    struct wait_stack fallback_stack;
};

/* What the latest look at a thread found, beside its `stack`. */
struct last_look {
    uint64_t place; /* 0 if it is of no further use */
    uint64_t began;
    struct wait_object object;
    unsigned flags;
};

struct timeline {
    enum phase phase;
    uint64_t since;
    int cpu;        /* of its latest switch, or -1 */
    bool uncertain; /* switch records were lost since */
    bool is_long;   /* earlier parts of this wait are booked */
    /* The stack of this wait, or of the coming one while the thread still runs. A look at the
     * thread holds only if the wait outlasts it. */
    bool has_stack;
    struct wait_stack stack;
    uint64_t look_ended; /* 0 for a sample */
    uint64_t next_look;
    uint32_t brief_waits;           /* grows with each, and is halved by any other */
    bool relies_on_looks;           /* samples of its switches lack the frames of its runtime */
    struct wait_stack native_stack; /* from such a sample, for this wait; or with no weight */
    struct wait_clues clues;
    struct last_look last_look;
    struct disk_hint disk;
    struct seen_wait latest_seen;
    struct wait_pools pools;
};

struct waits {
    struct wait_parts parts;
    struct wait_ledger ledger;
    bool traced; /* switches are sampled */
    uint64_t origin, start_margin;
    VEC(struct timeline) timelines; /* by task */
    size_t ready;                   /* threads that run or could */
    size_t alive;
    bool has_many_threads; /* or had; a frugal run too sees only a sample of the waits */
    uint64_t stalled_since, all_waiting;
    uint64_t last_wanted_sample;
    uint64_t unsure_until; /* after an attach: a thread born earlier may have blocked unseen */

    struct clue_reader clue_reader;
    struct similar_waits similar;
    struct walk walk;
    size_t next_to_look_at;
    uint64_t last_round, next_round, missed; /* ns of waits that a look might have caught */
    uint64_t eager_until, busy_poll_until;
    uint64_t short_looks_paid_until; /* in a frugal run */
};

static inline bool is_traced(const struct waits *waits, const struct timeline *timeline)
{
    return waits->traced && !timeline->relies_on_looks;
}

void timeline_enter_phase(struct waits *waits, struct timeline *timeline, enum phase phase,
                          uint64_t time);
/* Asks the host, and not the records. */
enum run_state task_state_now(const struct waits *waits, const struct task *task);
