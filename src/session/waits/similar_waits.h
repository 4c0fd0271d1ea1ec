/* Among thousands of threads only a fair sample of the waits gets a stack. Each of the others is
 * given that of a sampled wait of about its length: the thread's own habit, or else one of the
 * thread nearest in age that has the same name, apart from digits, and is in the same process.
 * Processes of one thread go by the name alone. */
#pragma once

#include "session/waits/wait_ledger.h"

struct seen_wait {
    struct wait_stack stack;
    uint64_t length; /* ns; 0 for none */
    bool is_habit;   /* the thread's sampled wait before it had the same stack */
};

/* The hash of a thread's name and process, and what it was worked out from. */
struct thread_kind {
    uint64_t hash;
    uint32_t name;
    pid_t pid;
};

/* A zeroed one is empty. */
struct similar_waits {
    struct thread_kind kinds[64]; /* a cache, by task index */
    VEC(struct wait_class) classes;
    struct map class_index;
};

void similar_waits_deinit(struct similar_waits *similar);

/* `own` is the caller's place for the thread's latest wait that had a stack. */
int similar_waits_add(struct similar_waits *similar, const struct profile *profile,
                      const struct task *task, struct seen_wait *own, const struct wait *wait);
/* Returns a stack that is marked as inferred and valid until the next call, or NULL. */
const struct wait_stack *similar_waits_find(struct similar_waits *similar,
                                            const struct profile *profile, const struct task *task,
                                            const struct seen_wait *own, uint64_t length);
/* See stack_table_keep. */
int similar_waits_keep_stacks(struct similar_waits *similar, struct stack_table *table,
                              struct profile *profile);
