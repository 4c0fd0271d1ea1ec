/* A queue of samples to walk, and the worker threads that walk them. Its owner, the thread that
 * commits, takes the results in the order in which it gave the samples. Rather than wait for one,
 * it walks too, so nothing depends on a worker ever waking up. */
#pragma once

#include "session/pipeline/path_cache.h"
#include "session/pipeline/pipeline.h"
#include "session/pipeline/sample_walk.h"

enum {
    WALK_POOL_JOBS = 512,
    WALK_POOL_MOST_WORKERS = 31,
};

struct walk_order {
    const struct record *record;
    const struct program *program;
    const struct path_cache *cache;
    bool keeps_frames; /* a frame provider is going to rewrite them */
};

struct walk_result {
    bool is_valid;           /* if not, the owner has to walk the sample in its turn */
    struct hashed_path path; /* unless the frames were kept */
    struct walk walk;        /* its end, and the frames if they were kept */
};

struct walk_pool;

/* It has no workers at first. With `is_urgent`, they ask to be scheduled as the reader of rings is.
 */
int walk_pool_create(struct walk_method method, const struct host *host, bool is_urgent,
                     struct walk_pool **pool);
/* Drops the walks that have not begun. */
void walk_pool_destroy(struct walk_pool *pool);

/* Starts workers until there are `count`, or until the system refuses one. Returns their number. */
size_t walk_pool_grow(struct walk_pool *pool, size_t count);

/* At most WALK_POOL_JOBS may be outstanding. What the order points to must stay as it is until its
 * result is taken, or walk_pool_settle has returned. */
void walk_pool_submit(struct walk_pool *pool, struct walk_order order);
/* The result of the oldest order. It is valid until the next order is given. */
const struct walk_result *walk_pool_take(struct walk_pool *pool);
/* The result that comes `distance` after the next, if it is ready; for prefetching. */
const struct walk_result *walk_pool_peek(const struct walk_pool *pool, size_t distance);
/* Finishes every outstanding walk. */
void walk_pool_settle(struct walk_pool *pool);

/* As pipeline_offer_errand. */
bool walk_pool_offer_errand(struct walk_pool *pool, struct errand errand);

/* The ns that the owner has spent walking, or waiting for a worker. */
uint64_t walk_pool_owner_time(const struct walk_pool *pool);
