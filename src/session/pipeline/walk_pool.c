#include "session/pipeline/walk_pool.h"

#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/prefetch.h"
#include "session/run/scheduling.h"
#include "session/target/own_threads.h"
#include "unwind/guarded_map.h"

/* What one thread writes often is kept off the cache lines that others read. */
#define OWN_LINE __attribute__((aligned(CACHE_LINE)))

/* A walk takes a few microseconds, so jobs change hands in batches. */
enum {
    BATCH = 16,
    WORTH_A_WAKEUP = 4 * BATCH,
};

/* A worker that takes longer over its batch has probably lost its CPU. */
#define LONGEST_SPIN (100 * NS_PER_US)

struct job {
    _Atomic bool is_done;
    struct walk_result result;
} OWN_LINE;

enum errand_state {
    ERRAND_NONE,
    ERRAND_WAITING,
    ERRAND_RUNNING,
};

struct batch {
    uint64_t first, end;
};

/* Jobs are numbered from 0, and taken <= claimed <= published <= submitted. */
struct walk_pool {
    struct walk_method method;
    const struct host *host;
    bool is_urgent;
    int nice; /* the owner's */
    _Atomic bool is_ending, owner_sleeps;

    OWN_LINE _Atomic uint64_t published, claimed;
    _Atomic size_t sleepers;
    _Atomic enum errand_state errand_state;
    struct errand errand;

    OWN_LINE pthread_mutex_t lock; /* only for going to sleep */
    pthread_cond_t work_came, work_done;

    /* The owner's own. */
    OWN_LINE uint64_t submitted, taken;
    uint64_t owner_time;
    struct walk walk;
    size_t worker_count;
    pthread_t workers[WALK_POOL_MOST_WORKERS];

    OWN_LINE struct walk_order orders[WALK_POOL_JOBS];
    struct job jobs[WALK_POOL_JOBS];
};

int walk_pool_create(struct walk_method method, const struct host *host, bool is_urgent,
                     struct walk_pool **pool)
{
    struct walk_pool *created = aligned_alloc(CACHE_LINE, sizeof(*created));
    if (!created)
        return error_no_memory();
    memset(created, 0, sizeof(*created));
    created->method = method;
    created->method.is_out_of_turn = true;
    created->host = host;
    created->is_urgent = is_urgent;
    created->nice = getpriority(PRIO_PROCESS, gettid());
    pthread_mutex_init(&created->lock, NULL);
    pthread_cond_init(&created->work_came, NULL);
    pthread_cond_init(&created->work_done, NULL);
    *pool = created;
    return 0;
}

void walk_pool_destroy(struct walk_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->is_ending = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->work_came);
    for (size_t i = 0; i < pool->worker_count; i++)
        pthread_join(pool->workers[i], NULL);
    for (size_t i = 0; i < WALK_POOL_JOBS; i++) {
        vec_deinit(&pool->jobs[i].result.path.nodes);
        walk_deinit(&pool->jobs[i].result.walk);
    }
    walk_deinit(&pool->walk);
    free(pool);
}

/* `walk` is the calling thread's own. */
static int carry_out(const struct walk_pool *pool, const struct walk_order *order,
                     struct walk *walk, struct walk_result *result)
{
    const struct record *record = order->record;
    TRY(sample_walk(&pool->method, pool->host, order->program, &record->sample, record->time,
                    walk));
    result->walk.end = walk->end;
    if (order->keeps_frames)
        return vec_assign(&result->walk.frames, &walk->frames);
    TRY(hashed_path_from_walk(&result->path, walk));
    path_cache_look_up(order->cache, 0, &result->path);
    return 0;
}

static const struct record *record_of(const struct walk_pool *pool, uint64_t number)
{
    return pool->orders[number % WALK_POOL_JOBS].record;
}

static void prefetch_samples(const struct walk_pool *pool, struct batch rest,
                             const struct walk *latest)
{
    if (rest.first + 2 < rest.end)
        sample_prefetch_registers(&record_of(pool, rest.first + 2)->sample);
    if (rest.first < rest.end)
        sample_prefetch_stack(pool->host, &record_of(pool, rest.first)->sample, latest);
}

static void run_batch(struct walk_pool *pool, struct batch batch, struct walk *walk)
{
    for (uint64_t number = batch.first; number < batch.end; number++) {
        prefetch_bytes(record_of(pool, number), sizeof(struct record));
        prefetch(&pool->jobs[number % WALK_POOL_JOBS]);
    }
    for (uint64_t number = batch.first; number < batch.end; number++) {
        const struct walk_order *order = &pool->orders[number % WALK_POOL_JOBS];
        struct job *job = &pool->jobs[number % WALK_POOL_JOBS];
        prefetch_samples(pool, (struct batch){number + 1, batch.end}, walk);
        job->result.is_valid = carry_out(pool, order, walk, &job->result) >= 0 &&
                               !walk_needs_its_turn(order->program, walk);
        atomic_store_explicit(&job->is_done, true, memory_order_release);
    }
}

/* A wake-up that is missed costs only time, so this goes without the lock. */
static void wake_worker_for(struct walk_pool *pool, uint64_t enough_jobs)
{
    uint64_t claimed = pool->claimed;
    if (pool->sleepers && pool->published - claimed >= enough_jobs)
        pthread_cond_signal(&pool->work_came);
}

/* Each thread that finds more work than it takes wakes one more. */
static bool claim_batch(struct walk_pool *pool, struct batch *batch)
{
    batch->first = pool->claimed;
    do {
        batch->end = MIN(batch->first + BATCH, atomic_load(&pool->published));
        if (batch->first >= batch->end)
            return false;
    } while (!atomic_compare_exchange_weak(&pool->claimed, &batch->first, batch->end));
    wake_worker_for(pool, BATCH);
    return true;
}

static void await_work(struct walk_pool *pool)
{
    AUTO_LOCK(&pool->lock);
    pool->sleepers++;
    if (!pool->is_ending && pool->claimed == pool->published &&
        pool->errand_state != ERRAND_WAITING)
        pthread_cond_wait(&pool->work_came, &pool->lock);
    pool->sleepers--;
}

static void run_errand(struct walk_pool *pool)
{
    enum errand_state expected = ERRAND_WAITING;
    if (pool->errand_state != expected ||
        !atomic_compare_exchange_strong(&pool->errand_state, &expected, ERRAND_RUNNING))
        return;
    pool->errand.run(pool->errand.context);
    pool->errand_state = ERRAND_NONE;
}

bool walk_pool_offer_errand(struct walk_pool *pool, struct errand errand)
{
    if (pool->errand_state != ERRAND_NONE)
        return false;
    pool->errand = errand;
    pool->errand_state = ERRAND_WAITING;
    wake_worker_for(pool, 0);
    return true;
}

static void *run_worker(void *context)
{
    struct walk_pool *pool = context;
    pthread_setname_np(pthread_self(), OWN_THREAD_NAME("walk"));
    guarded_maps_prepare_thread();
    /* The owner may have to wait for a worker, so they have one priority. */
    if (pool->is_urgent) {
        scheduling_wake_promptly();
        setpriority(PRIO_PROCESS, gettid(), pool->nice);
    }
    CLEANUP(walk_deinit) struct walk walk = {0};
    while (!pool->is_ending) {
        run_errand(pool);
        struct batch batch;
        if (!claim_batch(pool, &batch)) {
            await_work(pool);
            continue;
        }
        run_batch(pool, batch, &walk);
        /* Either the owner sees the results before it sleeps, or this sees that it sleeps. */
        if (atomic_exchange(&pool->owner_sleeps, false)) {
            AUTO_LOCK(&pool->lock);
            pthread_cond_signal(&pool->work_done);
        }
    }
    return NULL;
}

size_t walk_pool_grow(struct walk_pool *pool, size_t count)
{
    while (pool->worker_count < MIN(count, WALK_POOL_MOST_WORKERS) &&
           own_thread_start(run_worker, pool, &pool->workers[pool->worker_count]) == 0)
        pool->worker_count++;
    return pool->worker_count;
}

void walk_pool_submit(struct walk_pool *pool, struct walk_order order)
{
    size_t place = pool->submitted++ % WALK_POOL_JOBS;
    pool->orders[place] = order;
    atomic_store_explicit(&pool->jobs[place].is_done, false, memory_order_relaxed);
    if (pool->submitted % BATCH)
        return;
    pool->published = pool->submitted;
    wake_worker_for(pool, WORTH_A_WAKEUP);
}

static bool is_done(const struct job *job)
{
    return atomic_load_explicit(&job->is_done, memory_order_acquire);
}

static void await_worker(struct walk_pool *pool, const struct job *job)
{
    for (uint64_t until = clock_now_ns() + LONGEST_SPIN; clock_now_ns() < until;)
        if (is_done(job))
            return;
    AUTO_LOCK(&pool->lock);
    while (atomic_exchange(&pool->owner_sleeps, true), !is_done(job))
        pthread_cond_wait(&pool->work_done, &pool->lock);
}

static const struct job *finish_job(struct walk_pool *pool, uint64_t number)
{
    const struct job *job = &pool->jobs[number % WALK_POOL_JOBS];
    if (is_done(job))
        return job;
    uint64_t start = clock_now_ns();
    pool->published = pool->submitted;
    for (struct batch batch; !is_done(job);) {
        if (claim_batch(pool, &batch))
            run_batch(pool, batch, &pool->walk);
        else
            await_worker(pool, job);
    }
    pool->owner_time += clock_now_ns() - start;
    return job;
}

const struct walk_result *walk_pool_take(struct walk_pool *pool)
{
    return &finish_job(pool, pool->taken++)->result;
}

const struct walk_result *walk_pool_peek(const struct walk_pool *pool, size_t distance)
{
    uint64_t number = pool->taken + distance;
    const struct job *job = &pool->jobs[number % WALK_POOL_JOBS];
    prefetch(&pool->jobs[(number + 3) % WALK_POOL_JOBS]);
    return number < pool->submitted && is_done(job) && job->result.is_valid &&
                   !pool->orders[number % WALK_POOL_JOBS].keeps_frames
               ? &job->result
               : NULL;
}

void walk_pool_settle(struct walk_pool *pool)
{
    for (uint64_t number = pool->taken; number < pool->submitted; number++)
        finish_job(pool, number);
}

uint64_t walk_pool_owner_time(const struct walk_pool *pool)
{
    return pool->owner_time;
}
