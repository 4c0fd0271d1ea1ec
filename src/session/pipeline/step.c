/* What a live target needs between batches of records. */
#include "model/facts.h"
#include "session/pipeline/state.h"

/* The time joins the samples of a clock that sees the kernel. Otherwise only the wall view has it.
 */
static int book_exit(void *context, const struct exit_time *exit)
{
    struct pipeline *pipeline = context;
    struct profile *profile = pipeline->profile;
    struct call_path path = {TRY(stacks_add_kernel_function(&pipeline->stacks, 0, "[exit]")),
                             END_NOT_WALKED};
    bool is_cpu_sample = pipeline->time_event >= 0 &&
                         profile->events.items[pipeline->time_event].unit == UNIT_MICROSECONDS &&
                         !fact_text(profile, FACT_KERNEL_UNSEEN, NULL);
    if (is_cpu_sample)
        TRY(vec_push(&profile->samples,
                     (struct profile_sample){.time = since_origin(pipeline, exit->start),
                                             .weight = exit->running / NS_PER_US,
                                             .thread = exit->thread,
                                             .stack = path.stack,
                                             .event = pipeline->time_event,
                                             .cpu = NO_CPU,
                                             .end = path.end}));
    return pipeline->waits ? waits_book_exit(pipeline->waits, exit, path, is_cpu_sample) : 0;
}

int pipeline_poll_exits(struct pipeline *pipeline, uint64_t now, uint64_t *next)
{
    bool is_busy =
        TRY(exits_poll(&pipeline->exits, pipeline->host, now, next, book_exit, pipeline));
    if (is_busy && pipeline->waits)
        waits_excuse_stall(pipeline->waits, now);
    return 0;
}

int pipeline_recover(struct pipeline *pipeline, uint64_t now)
{
    enum {
        PAUSE_PER_COST = 10
    };
    if (!EXCHANGE(pipeline->needs_recovery, false))
        return 0;
    uint64_t before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    const struct task *task;
    for (size_t i = 0; (task = tasks_at(&pipeline->tasks, i)); i++) {
        if (!task_is_live_thread(task))
            continue;
        if (pipeline->host->threads->has_ended(task->tid)) {
            if (follows_waits(pipeline, task))
                waits_task_vanished(pipeline->waits, task, now);
            TRY(tasks_end_unreported(&pipeline->tasks, task, now));
        } else if (task->tid == task->pid) {
            TRY(tasks_add_missing_mappings(&pipeline->tasks, task));
        }
    }
    uint64_t cost = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before;
    pipeline->next_recovery = now + cost * PAUSE_PER_COST;
    return 0;
}

uint64_t pipeline_last_wanted_sample(const struct pipeline *pipeline)
{
    return pipeline->waits ? waits_last_wanted_sample(pipeline->waits) : 0;
}

int pipeline_step(struct pipeline *pipeline, uint64_t now, uint64_t *next)
{
    pipeline->host->threads->release(pipeline->host, false);
    /* A child's samples get captures only once its fork has been taken. */
    if (pipeline->captures && captures_expect_subscribers(pipeline->captures, now))
        *next = MIN(*next, now + NS_PER_MS);
    if (images_are_in_the_way(&pipeline->images))
        TRY(pipeline_await_names(pipeline, 0));
    if (now < pipeline->prompt_until)
        *next = MIN(*next, now + PROMPT_INTERVAL);
    TRY(pipeline_poll_exits(pipeline, now, next));
    if (now >= pipeline->next_recovery)
        TRY(pipeline_recover(pipeline, now));
    return pipeline->waits && !pipeline->paused_at ? waits_look(pipeline->waits, now, next) : 0;
}
