#include "session/pipeline/lookahead.h"

#include "base/clock.h"

/* A live target's rings last for 30 to 120 ms, and a worker may take a CPU from it. A recording
 * only has to be long enough to pay for a thread. */
#define LIVE_PATIENCE (20 * NS_PER_MS)
#define RECORDED_PATIENCE NS_PER_MS

_Static_assert((int)PIPELINE_QUEUE_LENGTH <= (int)WALK_POOL_JOBS, "each record may need a job");

static struct walk_method method_of(const struct lookahead *lookahead)
{
    return (struct walk_method){lookahead->options->walker, lookahead->options->max_chain, false};
}

static int start_workers(struct lookahead *lookahead, size_t count)
{
    if (count <= lookahead->workers)
        return 0;
    if (!lookahead->queue &&
        !(lookahead->queue = calloc(PIPELINE_QUEUE_LENGTH, sizeof(*lookahead->queue))))
        return error_no_memory();
    if (!lookahead->pool)
        TRY(walk_pool_create(method_of(lookahead), lookahead->host, lookahead->host->threads,
                             &lookahead->pool));
    lookahead->workers = walk_pool_grow(lookahead->pool, count);
    return 0;
}

int lookahead_init(struct lookahead *lookahead)
{
    lookahead->load.is_eager = !lookahead->host->threads;
    lookahead->load.patience = lookahead->host->threads ? LIVE_PATIENCE : RECORDED_PATIENCE;
    return start_workers(lookahead, lookahead->options->first_workers);
}

void lookahead_deinit(struct lookahead *lookahead)
{
    walk_pool_destroy(lookahead->pool);
    free(lookahead->queue);
    walk_deinit(&lookahead->walk);
}

uint64_t lookahead_walk_time(const struct lookahead *lookahead)
{
    return lookahead->walk_time + (lookahead->pool ? walk_pool_owner_time(lookahead->pool) : 0);
}

static struct waiting_record *place_of(const struct lookahead *lookahead, uint64_t number)
{
    return &lookahead->queue[number % PIPELINE_QUEUE_LENGTH];
}

/* What a worker wrote is in another core's cache, and the profile's indexes are in none. */
static void prefetch_for_commits(const struct lookahead *lookahead)
{
    const struct walk_result *result;
    if ((result = walk_pool_peek(lookahead->pool, 6)))
        hashed_path_prefetch(&result->path);
    if ((result = walk_pool_peek(lookahead->pool, 3)))
        stacks_prefetch_frames(lookahead->stacks, &result->path);
    if ((result = walk_pool_peek(lookahead->pool, 1)))
        stacks_prefetch_branch(lookahead->stacks, &result->path);
}

static int hand_back_one(struct lookahead *lookahead, const struct record_taker *taker)
{
    const struct waiting_record *first = place_of(lookahead, lookahead->handed_back++);
    if (first->has_job) {
        lookahead->result = walk_pool_take(lookahead->pool);
        lookahead->result_program = lookahead->result->is_valid ? first->program : NULL;
        prefetch_for_commits(lookahead);
    }
    int code = taker->take(taker->context, first->record);
    lookahead->result_program = NULL;
    return code;
}

static void drop_all(struct lookahead *lookahead)
{
    while (lookahead->handed_back < lookahead->added)
        if (place_of(lookahead, lookahead->handed_back++)->has_job)
            walk_pool_take(lookahead->pool);
}

static int hand_back_until(struct lookahead *lookahead, const struct record_taker *taker,
                           uint64_t count)
{
    while (lookahead->handed_back < count)
        TRY(hand_back_one(lookahead, taker));
    return 0;
}

static uint64_t *unsettled_until(struct lookahead *lookahead, uint32_t pid)
{
    return &lookahead->unsettled_until[pid % COUNT_OF(lookahead->unsettled_until)];
}

/* Has the process's later samples wait for the record that was added last, since walks before it
 * would be in vain. Other processes are not held up. */
static void expect_change(struct lookahead *lookahead, uint32_t pid)
{
    *unsettled_until(lookahead, pid) = lookahead->added;
}

static int order_walk(struct lookahead *lookahead, const struct record_taker *taker,
                      struct waiting_record *waiting)
{
    const struct record *record = waiting->record;
    TRY(hand_back_until(lookahead, taker, *unsettled_until(lookahead, record->pid)));
    const struct program *program = tasks_find_program(lookahead->tasks, record->pid);
    /* This sample may be what discovers the process, or what shows that its exec is through. */
    if (program ? program_is_loading(program) : record->sample.mode == MODE_USER) {
        expect_change(lookahead, record->pid);
        return 0;
    }
    if (!program || program_is_read_late(program))
        return 0;
    TRY(stacks_open_cache(lookahead->stacks));
    walk_pool_submit(lookahead->pool, (struct walk_order){record, program, lookahead->stacks->cache,
                                                          program_has_providers(program)});
    waiting->has_job = true;
    waiting->program = program;
    return 0;
}

static int add_to_queue(struct lookahead *lookahead, const struct record_taker *taker,
                        struct record *record)
{
    struct waiting_record *waiting = place_of(lookahead, lookahead->added++);
    *waiting = (struct waiting_record){.record = record};
    if (record->kind == RECORD_SAMPLE)
        TRY(order_walk(lookahead, taker, waiting));
    else if (record->kind == RECORD_MAPPING)
        expect_change(lookahead, record->mapping.pid);
    else if (record->kind == RECORD_NAME && record->name.is_exec)
        expect_change(lookahead, record->name.pid);
    else if (record->kind == RECORD_FORK && record->task.pid != record->task.parent_pid)
        expect_change(lookahead, record->task.pid);

    enum {
        COMMITS_AT_ONCE = 32
    };
    bool is_full = lookahead->added - lookahead->handed_back == PIPELINE_QUEUE_LENGTH;
    return is_full ? hand_back_until(lookahead, taker, lookahead->handed_back + COMMITS_AT_ONCE)
                   : 0;
}

/* A consumer that takes the samples wants the stacks of only a few. */
static int review_load(struct lookahead *lookahead, const struct record *record)
{
    walk_load_resume(&lookahead->load);
    if (record->kind != RECORD_SAMPLE || !walk_load_count(&lookahead->load) ||
        lookahead->options->consumer.take_sample)
        return 0;
    return start_workers(lookahead,
                         walk_load_review(&lookahead->load, clock_read_ns(CLOCK_THREAD_CPUTIME_ID),
                                          lookahead_walk_time(lookahead), lookahead->workers));
}

int lookahead_add(struct lookahead *lookahead, const struct record_taker *taker,
                  struct record *record)
{
    int code = review_load(lookahead, record);
    if (code >= 0)
        code = lookahead->workers ? add_to_queue(lookahead, taker, record)
                                  : taker->take(taker->context, record);
    if (code < 0)
        drop_all(lookahead);
    return code;
}

int lookahead_flush(struct lookahead *lookahead, const struct record_taker *taker)
{
    int code = hand_back_until(lookahead, taker, lookahead->added);
    drop_all(lookahead);
    walk_load_rest(&lookahead->load);
    return code;
}

void lookahead_forget(struct lookahead *lookahead, const struct program *program)
{
    if (lookahead->result_program == program)
        lookahead->result_program = NULL;
    bool is_in_use = false;
    for (uint64_t number = lookahead->handed_back; number < lookahead->added; number++) {
        struct waiting_record *waiting = place_of(lookahead, number);
        if (waiting->program == program) {
            waiting->program = NULL;
            is_in_use = true;
        }
    }
    if (is_in_use)
        walk_pool_settle(lookahead->pool);
}

/* Reading the clock for every walk would add a few percent to it. */
static int walk_in_turn(struct lookahead *lookahead, const struct program *program,
                        const struct record *record)
{
    enum {
        WALKS_PER_TIMING = 7
    };
    struct walk_method method = method_of(lookahead);
    uint64_t start = ++lookahead->walks % WALKS_PER_TIMING ? 0 : clock_now_ns();
    TRY(sample_walk(&method, lookahead->host, program, &record->sample, record->time,
                    &lookahead->walk));
    if (start && program && !walk_needs_its_turn(program, &lookahead->walk))
        lookahead->walk_time += (clock_now_ns() - start) * WALKS_PER_TIMING;
    return 0;
}

int lookahead_add_stack(struct lookahead *lookahead, struct program *program,
                        const struct record *record, struct call_path *path)
{
    const struct walk_result *result =
        program && program == lookahead->result_program ? lookahead->result : NULL;
    if (result && !program_has_providers(program)) {
        TRY(stacks_add_path(lookahead->stacks, &result->path, result->walk.end, path));
        return result->path.nodes.count > 0;
    }
    if (!result)
        TRY(walk_in_turn(lookahead, program, record));
    const struct walk *walk = result ? &result->walk : &lookahead->walk;
    TRY(stacks_add_walk(lookahead->stacks, program, walk, record->time, path));
    return walk->frames.count > 0;
}
