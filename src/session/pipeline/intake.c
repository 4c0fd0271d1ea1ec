/* Takes one record into the profile. */
#include "session/pipeline/state.h"

/* The kernel goes on sampling a thread while it exits. But user code under the id of one that has
 * ended is a new thread's, whose fork was lost. */
static int find_running_task(struct pipeline *pipeline, const struct record *record,
                             struct task **task)
{
    *task = tasks_find(&pipeline->tasks, record->tid);
    bool is_in_user_code = record->kind == RECORD_SAMPLE && record->sample.mode == MODE_USER;
    if (*task && ((*task)->process || !is_in_user_code))
        return 0;
    return tasks_discover(&pipeline->tasks, (pid_t)record->pid, (pid_t)record->tid, NULL,
                          record->time, task);
}

int pipeline_add_stack(struct pipeline *pipeline, const struct task *task,
                       const struct record *record, struct call_path *path)
{
    struct program *program = task_program(task);
    if (pipeline->captures && !record->sample.precedes_wait)
        captures_note_sample(pipeline->captures, task->pid);
    bool has_frames = TRY(lookahead_add_stack(&pipeline->lookahead, program, record, path));
    if (program && program_is_read_late(program))
        pipeline->prompt_until = record->time + PROMPT_SPELL;
    if (program && has_frames && program_is_loading(program))
        program_set_loading(program, false);
    return 0;
}

static int add_sample_row(struct pipeline *pipeline, const struct task *task,
                          const struct record *record, struct call_path path)
{
    struct profile *profile = pipeline->profile;
    const struct record_sample *sample = &record->sample;
    enum unit unit = profile->events.items[record->event].unit;
    struct profile_sample row = {.time = since_origin(pipeline, record->time),
                                 .weight = sample->period,
                                 .thread = task->thread,
                                 .stack = path.stack,
                                 .count = 1,
                                 .event = record->event,
                                 .cpu = record->cpu,
                                 .end = path.end};
    if (unit == UNIT_MICROSECONDS) {
        TRY(vec_extend(&pipeline->carries, (size_t)record->event + 1));
        uint64_t *carry = &pipeline->carries.items[record->event];
        row.weight = (sample->period + *carry) / NS_PER_US;
        *carry = (sample->period + *carry) % NS_PER_US;
    }
    if (follows_waits(pipeline, task))
        TRY(waits_take_sample(pipeline->waits, task, record,
                              (int)record->event == pipeline->time_event));
    if (sample->raw)
        row.details = TRY(field_decoder_take(pipeline->fields, profile, record->event, sample));
    struct pending_sample pending = {row, task->pid, sample->mode == MODE_KERNEL,
                                     reweigher_burst(&pipeline->reweigher, task, record->time),
                                     .outcome = stacks_latest_outcome(&pipeline->stacks)};
    return reweigher_add(&pipeline->reweigher, profile, &pending,
                         sample->period > 1 && !sample->raw);
}

static int take_sample(struct pipeline *pipeline, const struct record *record)
{
    struct task *task;
    TRY(find_running_task(pipeline, record, &task));
    const struct pipeline_options *options = &pipeline->options;
    if (options->consumer.take_sample)
        return options->consumer.take_sample(options->consumer.context, task, record);
    bool has_row = record->event != RECORD_NO_EVENT;
    bool is_wait_stack = record->sample.precedes_wait && follows_waits(pipeline, task);
    if (!has_row && !is_wait_stack)
        return 0;
    struct call_path path;
    TRY(pipeline_add_stack(pipeline, task, record, &path));
    bool is_replaced =
        has_row && options->deep && path.end == END_COPY_FULL &&
        TRY(deep_replace(&pipeline->deep, pipeline->host, &pipeline->stacks, task, record, &path));
    /* A wait keeps its kernel frames until they have told what kind of wait it is. */
    if (!is_replaced && (!options->no_kernel || !path.stack || is_wait_stack))
        path.stack = TRY(stacks_add_kernel(&pipeline->stacks, path.stack, &record->sample));
    if (has_row)
        TRY(add_sample_row(pipeline, task, record, path));
    if (is_wait_stack && stacks_latest_outcome(&pipeline->stacks).is_incomplete)
        waits_rely_on_looks(pipeline->waits, task, path);
    else if (is_wait_stack)
        waits_expect(pipeline->waits, task, path);
    return 0;
}

static int take_switch(struct pipeline *pipeline, const struct record *record)
{
    if (!pipeline->waits || (pid_t)record->tid <= 0)
        return 0;
    struct task *task;
    TRY(find_running_task(pipeline, record, &task));
    if (pipeline_wants_captures(pipeline))
        TRY(reweigher_note_switch(&pipeline->reweigher, task, record->switched, record->time));
    return follows_waits(pipeline, task) ? waits_switch(pipeline->waits, task, record) : 0;
}

static int take_wakeup(struct pipeline *pipeline, const struct record *record)
{
    const struct task *task = tasks_find(&pipeline->tasks, record->wakeup.tid);
    return task && follows_waits(pipeline, task) ? waits_wakeup(pipeline->waits, task, record) : 0;
}

static int take_exit(struct pipeline *pipeline, const struct record *record)
{
    const struct task *task = tasks_find(&pipeline->tasks, record->task.tid);
    if (pipeline->options.follows_exits && task && task_is_alone(task))
        TRY(exits_follow(&pipeline->exits, task, MAX(record->time, pipeline->origin)));
    return tasks_exit(&pipeline->tasks, &record->task, record->time);
}

static int take_throttle(struct pipeline *pipeline, const struct record *record)
{
    uint32_t now = since_origin(pipeline, record->time) / NS_PER_MS % INT32_MAX;
    if (record->kind == RECORD_THROTTLE) {
        pipeline->throttle_count++;
        return map_put(&pipeline->throttles, record->throttled, 0, now);
    }
    int since = map_get(&pipeline->throttles, record->throttled, 0);
    if (since >= 0 && now > (uint32_t)since)
        pipeline->throttled_ms += now - since;
    map_remove(&pipeline->throttles, record->throttled, 0);
    return 0;
}

/* A recording is read faster than its frames are named, and it can wait. A live target cannot. */
static int limit_open_images(struct pipeline *pipeline)
{
    if (pipeline->host->threads || !images_are_piling_up(&pipeline->images))
        return 0;
    while (TRY(pipeline_await_names(pipeline, NS_PER_S)))
        continue;
    return 0;
}

int pipeline_take(struct pipeline *pipeline, const struct record *record)
{
    const struct pipeline_consumer *consumer = &pipeline->options.consumer;
    if (consumer->admit && !TRY(consumer->admit(consumer->context, record)))
        return 0;
    switch (record->kind) {
    case RECORD_SAMPLE:
        return take_sample(pipeline, record);
    case RECORD_SWITCH:
        return take_switch(pipeline, record);
    case RECORD_WAKEUP:
        return take_wakeup(pipeline, record);
    case RECORD_MAPPING:
        TRY(limit_open_images(pipeline));
        return tasks_map(&pipeline->tasks, &record->mapping, record->time);
    case RECORD_NAME:
        return tasks_rename(&pipeline->tasks, &record->name, record->time);
    case RECORD_FORK:
        return tasks_fork(&pipeline->tasks, &record->task, record->time);
    case RECORD_EXIT:
        return take_exit(pipeline, record);
    case RECORD_THROTTLE:
    case RECORD_UNTHROTTLE:
        return take_throttle(pipeline, record);
    case RECORD_LOST:
        pipeline->lost[record->loss.kind] += record->loss.count;
        pipeline->needs_recovery |= record->loss.kind == LOSS_TASKS;
        if (record->loss.kind == LOSS_SWITCHES && pipeline->waits)
            waits_records_lost(pipeline->waits, record->cpu);
        return 0;
    default:
        return 0;
    }
}

int pipeline_queue(struct pipeline *pipeline, const struct record_taker *taker,
                   struct record *record)
{
    return lookahead_add(&pipeline->lookahead, taker, record);
}

int pipeline_flush(struct pipeline *pipeline, const struct record_taker *taker)
{
    return lookahead_flush(&pipeline->lookahead, taker);
}

bool pipeline_offer_errand(struct pipeline *pipeline, struct errand errand)
{
    return pipeline->lookahead.workers && walk_pool_offer_errand(pipeline->lookahead.pool, errand);
}
