/* Lets workers walk samples before their turn. Records wait in a queue, and go through the pipeline
 * one by one in their order, exactly as they would without it. A walk that was made ahead is used
 * only if the sample turns out to belong to that very program, and the program has not changed
 * since. So the profile does not depend on the number of workers. */
#pragma once

#include "session/pipeline/pipeline.h"
#include "session/pipeline/stacks.h"
#include "session/pipeline/tasks.h"
#include "session/pipeline/walk_load.h"
#include "session/pipeline/walk_pool.h"

struct waiting_record {
    struct record *record;
    bool has_job;
    const struct program *program; /* that the job is good for, or NULL */
};

/* Set the first four fields, which are borrowed, call lookahead_init, and zero the rest. */
struct lookahead {
    const struct pipeline_options *options;
    const struct host *host;
    const struct tasks *tasks;
    struct stacks *stacks;

    struct walk_load load;
    uint64_t walks, walk_time; /* of those in their turn that a worker could have made */
    size_t workers;
    struct walk_pool *pool; /* NULL until the load needs one; so is the next */
    struct waiting_record *queue;
    uint64_t added, handed_back;
    /* By a hash of the pid: how many records must be handed back before its mappings are known. */
    uint64_t unsettled_until[256];

    /* While a record is being handed back: its walk, and the program that this is good for. */
    const struct walk_result *result;
    const struct program *result_program;
    struct walk walk;
};

int lookahead_init(struct lookahead *lookahead);
void lookahead_deinit(struct lookahead *lookahead);

/* As pipeline_queue and pipeline_flush. */
int lookahead_add(struct lookahead *lookahead, const struct record_taker *taker,
                  struct record *record);
int lookahead_flush(struct lookahead *lookahead, const struct record_taker *taker);

/* Must be called before a program changes or ends. */
void lookahead_forget(struct lookahead *lookahead, const struct program *program);

/* Commits the user stack of the sample whose turn it is, and walks it first if no worker has.
 * Returns whether it has frames. */
int lookahead_add_stack(struct lookahead *lookahead, struct program *program,
                        const struct record *record, struct call_path *path);

/* The ns that the calling thread has spent on walks that a worker could make, or waiting for one.
 */
uint64_t lookahead_walk_time(const struct lookahead *lookahead);
