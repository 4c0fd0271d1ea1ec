#include "session/pipeline/pipeline.h"

#include "model/facts.h"
#include "session/pipeline/state.h"

static int task_began(void *context, const struct task *task, enum run_state state, uint64_t time)
{
    struct pipeline *pipeline = context;
    if (pipeline_wants_captures(pipeline))
        TRY(reweigher_note_switch(&pipeline->reweigher, task, SWITCH_BLOCKED, time));
    return follows_waits(pipeline, task) ? waits_task_began(pipeline->waits, task, state, time) : 0;
}

static int task_renaming(void *context, const struct task *task, uint64_t time)
{
    struct pipeline *pipeline = context;
    return follows_waits(pipeline, task) ? waits_book_task(pipeline->waits, task, time) : 0;
}

static int task_ending(void *context, const struct task *task, uint64_t time)
{
    struct pipeline *pipeline = context;
    const struct pipeline_consumer *consumer = &pipeline->options.consumer;
    if (consumer->task_ending)
        TRY(consumer->task_ending(consumer->context, task, time));
    return follows_waits(pipeline, task) ? waits_task_ending(pipeline->waits, task, time) : 0;
}

static int process_began(void *context, pid_t pid)
{
    const struct pipeline_consumer *consumer = &((struct pipeline *)context)->options.consumer;
    return consumer->process_began && pid > 0 ? consumer->process_began(consumer->context, pid) : 0;
}

static void program_changing(void *context, const struct program *program)
{
    lookahead_forget(&((struct pipeline *)context)->lookahead, program);
}

int pipeline_create(struct profile *profile, struct host *host,
                    const struct pipeline_options *options, struct pipeline **pipeline)
{
    CLEANUP(cleanup_pipeline) struct pipeline *created = malloc(sizeof(*created));
    if (!created)
        return error_no_memory();
    *created = (struct pipeline){*options, profile, host, .time_event = -1};
    TRY(namer_create(profile, host, &created->options.symbols, &created->namer));
    TRY(images_init(&created->images, profile, host, created->namer));
    bool may_read_memory = host->threads && options->walker && !options->is_own_process;
    if (may_read_memory && options->walker != walk_frame_pointers)
        TRY(captures_create(host, &created->captures));
    tasks_init(&created->tasks, profile, host, &created->images,
               (struct task_observer){task_began, task_renaming, task_ending, process_began,
                                      program_changing, created},
               (struct provider_process){profile, host, .no_runtimes = options->no_runtimes,
                                         .may_read_memory = may_read_memory,
                                         .captures = created->captures});
    stacks_init(&created->stacks, profile, &created->images, created->namer);
    created->lookahead =
        (struct lookahead){&created->options, host, &created->tasks, .stacks = &created->stacks};
    TRY(lookahead_init(&created->lookahead));
    *pipeline = TAKE(created);
    return 0;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    lookahead_deinit(&pipeline->lookahead);
    waits_destroy(pipeline->waits);
    field_decoder_destroy(pipeline->fields);
    deep_deinit(&pipeline->deep);
    exits_deinit(&pipeline->exits);
    stacks_deinit(&pipeline->stacks);
    tasks_deinit(&pipeline->tasks);
    captures_destroy(pipeline->captures);
    reweigher_deinit(&pipeline->reweigher);
    /* Tasks tell the namer when they release an image, and the namer reads images. */
    namer_destroy(pipeline->namer);
    images_deinit(&pipeline->images);
    vec_deinit(&pipeline->carries);
    map_deinit(&pipeline->throttles);
    free(pipeline);
}

int pipeline_add_fields(struct pipeline *pipeline, uint32_t event, const char *format)
{
    return field_decoder_add(&pipeline->fields, pipeline->profile, pipeline->host, event, format);
}

int pipeline_start(struct pipeline *pipeline, uint64_t origin, const struct wait_options *waits)
{
    pipeline->origin = origin;
    pipeline->time_event = profile_time_event(pipeline->profile);
    if (!waits)
        return 0;
    struct wait_parts parts = {pipeline->profile,
                               pipeline->host,
                               &pipeline->tasks,
                               &pipeline->stacks,
                               .walks = pipeline->options.walker,
                               .no_kernel = pipeline->options.no_kernel};
    return waits_create(&parts, waits, origin, &pipeline->waits);
}

bool pipeline_wants_captures(const struct pipeline *pipeline)
{
    return pipeline->captures && captures_are_wanted(pipeline->captures);
}

void pipeline_expect_captures(struct pipeline *pipeline, uint64_t from)
{
    captures_set_start(pipeline->captures, from);
}

void pipeline_capture(struct pipeline *pipeline, const struct record *record, float stands_for)
{
    captures_make(pipeline->captures, record, stands_for);
}

static int note_health(const struct pipeline *pipeline, uint64_t time)
{
    struct profile *profile = pipeline->profile;
    TRY(fact_set_number(profile, FACT_ELAPSED, NULL,
                        since_origin(pipeline, pipeline->paused_at ?: time)));
    TRY(fact_set_number(profile, FACT_LOST, NULL, pipeline->lost[LOSS_SAMPLES]));
    TRY(fact_set_number(profile, FACT_LOST_RECORDS, NULL, pipeline->lost[LOSS_TASKS]));
    if (pipeline->waits)
        TRY(fact_set_number(profile, FACT_LOST_SWITCHES, NULL, pipeline->lost[LOSS_SWITCHES]));
    TRY(fact_set_number(profile, FACT_THROTTLED, NULL, pipeline->throttle_count));
    return fact_set_number(profile, FACT_THROTTLED_TIME, NULL, pipeline->throttled_ms * NS_PER_MS);
}

int pipeline_checkpoint(struct pipeline *pipeline, uint64_t settled, uint64_t time)
{
    TRY(reweigher_flush(&pipeline->reweigher, pipeline->profile, since_origin(pipeline, time)));
    if (pipeline->waits)
        TRY(waits_checkpoint(pipeline->waits, settled, false));
    return note_health(pipeline, time);
}

int pipeline_catch_up(struct pipeline *pipeline, uint64_t settled, uint64_t time)
{
    TRY(reweigher_flush(&pipeline->reweigher, pipeline->profile, UINT64_MAX));
    if (pipeline->waits)
        TRY(waits_checkpoint(pipeline->waits, settled, true));
    return note_health(pipeline, time);
}

int pipeline_pause(struct pipeline *pipeline, uint64_t time)
{
    pipeline->paused_at = time;
    TRY(reweigher_flush(&pipeline->reweigher, pipeline->profile, UINT64_MAX));
    return pipeline->waits ? waits_pause(pipeline->waits, time) : 0;
}

int pipeline_resume(struct pipeline *pipeline, uint64_t time)
{
    pipeline->origin += time - EXCHANGE(pipeline->paused_at, 0);
    return pipeline->waits ? waits_resume(pipeline->waits, pipeline->origin, time) : 0;
}

int pipeline_stop(struct pipeline *pipeline, uint64_t time)
{
    TRY(pipeline_poll_exits(pipeline, time, NULL));
    TRY(note_health(pipeline, time));
    TRY(reweigher_flush(&pipeline->reweigher, pipeline->profile, UINT64_MAX));
    if (!pipeline->options.is_sliced)
        TRY(reweigher_report(&pipeline->reweigher, pipeline->profile));
    if (pipeline->options.deep) {
        pipeline->host->threads->release(pipeline->host, true);
        TRY(deep_report(&pipeline->deep, pipeline->profile));
    }
    namer_hurry(pipeline->namer);
    TRY(namer_exchange(pipeline->namer, 0));
    return tasks_finish(&pipeline->tasks, pipeline->paused_at ?: time);
}

int pipeline_await_names(struct pipeline *pipeline, uint64_t timeout)
{
    int left = TRY(namer_exchange(pipeline->namer, timeout));
    TRY(images_close_idle(&pipeline->images, false));
    return left;
}

int pipeline_save_memory(struct pipeline *pipeline, struct memory_saving saving)
{
    return namer_save_memory(pipeline->namer, saving);
}

int pipeline_finish(struct pipeline *pipeline)
{
    TRY(namer_finish(pipeline->namer));
    if (!pipeline->waits)
        return 0;
    TRY(waits_checkpoint(pipeline->waits, 0, false));
    return waits_finish(pipeline->waits, pipeline->profile);
}

int pipeline_finish_copy(struct pipeline *pipeline, struct profile *copy)
{
    TRY(namer_explain(pipeline->namer, copy));
    return pipeline->waits ? waits_finish(pipeline->waits, copy) : 0;
}

int pipeline_take_stacks(struct pipeline *pipeline, struct stack_table *table)
{
    TRY(stack_table_take(table, pipeline->profile));
    stacks_forget_paths(&pipeline->stacks);
    TRY(reweigher_keep_stacks(&pipeline->reweigher, table, pipeline->profile));
    TRY(deep_keep_stacks(&pipeline->deep, table, pipeline->profile));
    if (pipeline->waits)
        TRY(waits_keep_stacks(pipeline->waits, table));
    stack_table_rewind(table);
    return 0;
}

bool pipeline_has_named(const struct pipeline *pipeline, uint32_t stack)
{
    return !stacks_await_names(&pipeline->stacks, stack, false);
}

const struct task *pipeline_find_task(const struct pipeline *pipeline, uint32_t tid)
{
    return tasks_find(&pipeline->tasks, tid);
}

const struct task *pipeline_task_at(const struct pipeline *pipeline, size_t index)
{
    return tasks_at(&pipeline->tasks, index);
}

size_t pipeline_count_live_threads(const struct pipeline *pipeline)
{
    return tasks_count_threads(&pipeline->tasks);
}

const struct space *pipeline_address_space(const struct pipeline *pipeline, uint32_t tid)
{
    const struct task *task = tasks_find(&pipeline->tasks, tid);
    return task && task->process ? program_space(task_program(task)) : NULL;
}

struct pipeline_totals pipeline_totals(const struct pipeline *pipeline)
{
    struct pipeline_totals totals = {.live_processes = tasks_count_processes(&pipeline->tasks),
                                     .running_ns =
                                         pipeline->waits ? waits_running_time(pipeline->waits) : 0};
    totals.workers = pipeline->lookahead.workers;
    totals.walking_ns = lookahead_walk_time(&pipeline->lookahead);
    for (enum loss_kind kind = 0; kind < LOSS_KINDS; kind++)
        totals.lost[kind] = pipeline->lost[kind];
    return totals;
}
