#include "session/trace/tracer.h"

#include "base/clock.h"
#include "session/trace/streams.h"
#include "session/trace/waiting.h"

/* A thread that a signal kills is gone within this time. */
#define DYING_TIME NS_PER_S

struct tracer {
    const struct trace_options *options;
    call_handler *handler;
    void *context;
    const struct cpu_list *chosen_cpus; /* or NULL for all */

    struct target target; /* the caller's, with CPUs of its own */
    struct recorder_options recorder_options;
    struct pipeline pipeline;
    struct call_formats formats;
    struct event_spec spec;
    struct pairing pairing;
    struct trace_health health;
    uint32_t own_pid;
    uint64_t end, next_settling;
    bool awaits_exec; /* the command is still ptk's own child */
};

static uint64_t since_origin(const struct tracer *tracer, uint64_t time)
{
    return time - MIN(time, tracer->pipeline.origin);
}

static int take_call(void *context, struct call *call)
{
    struct tracer *tracer = context;
    tracer->health.saw_32bit |= call->id.is_32bit;
    if (tracer->awaits_exec || !call_choice_has(&tracer->options->choice, call->id) ||
        (tracer->chosen_cpus && !cpu_list_has(tracer->chosen_cpus, call->cpu)))
        return 0;
    return tracer->handler(tracer->context, call);
}

static int task_ending(void *context, const struct task *task, uint64_t time)
{
    struct tracer *tracer = context;
    /* The kernel takes its events off a process that gains rights, and reports that as an exit.
     * Events on a CPU or a cgroup still see the exec return. */
    if (task->process->thread_count == 1 && pairing_is_in_exec(&tracer->pairing, task->index)) {
        if (!tracer->target.ids.count)
            return 0;
        tracer->health.escaped++;
    }
    return pairing_thread_ended(&tracer->pairing, task->index,
                                since_origin(tracer, MIN(time, tracer->end)));
}

static int take_paths(struct tracer *tracer, const struct task *task, int32_t number,
                      const struct record_sample *sample)
{
    const struct call_format *format;
    TRY(call_formats_get(&tracer->formats, (struct syscall_id){number, false}, &format));
    CLEANUP(call_deinit) struct call copy = {0};
    TRY(call_format_read_paths(format, sample->raw, sample->raw_size, copy.paths));
    return pairing_add_paths(&tracer->pairing, task->index, number, copy.paths);
}

static int add_stack(struct tracer *tracer, const struct task *task,
                     const struct record_sample *sample, uint64_t time, struct call *call)
{
    if (!tracer->pipeline.stacks.walker || tracer->awaits_exec ||
        !call_choice_has(&tracer->options->choice, call->id))
        return 0;
    struct call_path path;
    TRY(stacks_add_user(&tracer->pipeline.stacks, task->process, sample, time, &path));
    call->stack = path.stack;
    call->stack_end = path.end;
    return 0;
}

static int take_sample(struct tracer *tracer, const struct ring *ring,
                       const struct perf_event_header *record)
{
    struct pipeline *pipeline = &tracer->pipeline;
    struct record_origin origin = record_origin(record);
    const struct stream *stream = sampler_stream(&pipeline->sampler, origin.id);
    /* Events start and stop one by one, so only in between does every entry have its return. */
    if (!stream || origin.time < pipeline->origin || origin.time > tracer->end ||
        origin.pid == tracer->own_pid ||
        !TRY(pipeline_claim_record(pipeline, ring, &origin, stream)))
        return 0;
    struct task *task = NULL;
    if (origin.tid)
        TRY(pipeline_find_task(pipeline, &origin, &task));
    tracer->health.outside += !origin.tid;
    if (!task)
        return 0;
    struct record_sample sample;
    TRY(record_read_sample(record, &stream->attr, &sample));
    if (stream->tag < STREAM_ENTRIES)
        return take_paths(tracer, task, (int32_t)stream->tag, &sample);
    struct call call = {.thread = task->thread, .cpu = ring->cpu};
    call.start = call.end = since_origin(tracer, origin.time);
    TRY(trace_stream_read(stream, &tracer->formats.raw, &sample, &call));
    if (stream->tag == STREAM_RETURNS)
        return pairing_return(&tracer->pairing, task->index, &call);
    TRY(add_stack(tracer, task, &sample, origin.time, &call));
    return pairing_enter(&tracer->pairing, task->index, &call);
}

/* The thread that makes an exec comes out of it with its process's id. */
static int take_name(struct tracer *tracer, const struct perf_event_header *record)
{
    struct record_name name;
    TRY(record_read_name(record, &name));
    if (!name.is_exec)
        return 0;
    tracer->awaits_exec = false;
    const struct tasks *tasks = &tracer->pipeline.tasks;
    const struct task *leader = tasks_find(tasks, name.tid);
    if (!leader || leader->process)
        return 0;
    vec_each(task, &tasks->all)
        if ((*task)->process && (uint32_t)(*task)->process->pid == name.pid &&
            pairing_is_in_exec(&tracer->pairing, (*task)->index))
            return pairing_move(&tracer->pairing, (*task)->index, leader->index);
    return 0;
}

static int take_record(void *context, const struct ring *ring,
                       const struct perf_event_header *record)
{
    struct tracer *tracer = context;
    if (record->type == PERF_RECORD_SAMPLE)
        return take_sample(tracer, ring, record);
    if (record->type == PERF_RECORD_LOST && ring->channel == CHANNEL_SAMPLES)
        return pairing_records_lost(&tracer->pairing);
    if (record->type == PERF_RECORD_COMM)
        TRY(take_name(tracer, record));
    return pipeline_take_record(&tracer->pipeline, ring, record);
}

static int open_pipeline(struct tracer *tracer)
{
    struct pipeline *pipeline = &tracer->pipeline;
    tracer->recorder_options = (struct recorder_options){.call_graph = tracer->options->call_graph,
                                                         .symbols = tracer->options->symbols};
    pipeline->options = &tracer->recorder_options;
    pipeline->target = &tracer->target;
    TRY(profile_create(&pipeline->profile));
    TRY(call_formats_init(&tracer->formats));
    TRY(trace_streams_open(pipeline, tracer->options, &tracer->formats, &tracer->spec));
    return pipeline_init_tasks(pipeline,
                               (struct task_observer){.ending = task_ending, .context = tracer});
}

int tracer_create(const struct trace_options *options, const struct target *target,
                  call_handler *handler, void *context, struct tracer **tracer)
{
    CLEANUP(cleanup_tracer) struct tracer *created = malloc(sizeof(*created));
    if (!created)
        return error_no_memory();
    *created = (struct tracer){.options = options,
                               .handler = handler,
                               .context = context,
                               .chosen_cpus = target->some_cpus_only ? &target->cpus : NULL,
                               .target = *target,
                               .formats = CALL_FORMATS_EMPTY,
                               .pairing = {.handler = take_call, .context = created},
                               .own_pid = getpid(),
                               .end = UINT64_MAX,
                               .awaits_exec = target->kind == TARGET_COMMAND};
    /* A call may return on another CPU than it began on, so all are watched. */
    created->target.cpus = (struct cpu_list){0};
    TRY(cpu_list_online(&created->target.cpus));
    int code = open_pipeline(created);
    if (code < 0)
        return error_prefix(trace_explain_rights(code, target), "cannot trace system calls");
    *tracer = TAKE(created);
    return 0;
}

void tracer_destroy(struct tracer *tracer)
{
    if (!tracer)
        return;
    pipeline_deinit(&tracer->pipeline);
    pairing_deinit(&tracer->pairing);
    call_formats_deinit(&tracer->formats);
    cpu_list_deinit(&tracer->target.cpus);
    free(tracer->spec.filter);
    free(tracer);
}

int tracer_start(struct tracer *tracer)
{
    struct pipeline *pipeline = &tracer->pipeline;
    if (tracer->target.kind != TARGET_COMMAND)
        TRY(pipeline_attach(pipeline));
    /* A command is traced from before its exec, so that this first call is whole too. */
    sampler_switch(&pipeline->sampler, CHANNEL_SAMPLES, true);
    pipeline->origin = clock_now_ns();
    return 0;
}

int tracer_fd(const struct tracer *tracer)
{
    return tracer->pipeline.sampler.poll_fd;
}

int tracer_step(struct tracer *tracer)
{
    uint64_t now = clock_now_ns();
    TRY(sampler_drain(&tracer->pipeline.sampler, take_record, tracer));
    if (now >= tracer->next_settling) {
        tracer->next_settling = now + DYING_TIME / 4;
        TRY(pairing_settle(&tracer->pairing, since_origin(tracer, now - MIN(now, DYING_TIME))));
    }
    return MIN(tracer_await_names(tracer, 0), 0);
}

struct waiter {
    uint32_t caller;
    struct call call;
};

struct waiter_list {
    struct waiter *items;
    size_t count, capacity;
};

/* Only for threads that were named: on a whole machine nearly all are idle. */
static int find_waiters(const struct tracer *tracer, struct waiter_list *waiters)
{
    if (tracer->target.kind != TARGET_PROCESSES && tracer->target.kind != TARGET_THREADS)
        return 0;
    vec_each(task, &tracer->pipeline.tasks.all) {
        struct waiter waiter = {
            (*task)->index, {.thread = (*task)->thread, .cpu = NO_CPU, .outcome = CALL_UNFINISHED}};
        if ((*task)->process && !pairing_has_seen(&tracer->pairing, waiter.caller) &&
            waiting_call_read((*task)->tid, &waiter.call))
            TRY(vec_push(waiters, waiter));
    }
    return 0;
}

int tracer_stop(struct tracer *tracer)
{
    struct sampler *sampler = &tracer->pipeline.sampler;
    uint64_t looked = since_origin(tracer, clock_now_ns());
    AUTO_VEC struct waiter_list waiters = {0};
    TRY(find_waiters(tracer, &waiters));
    tracer->end = clock_now_ns();
    sampler_switch(sampler, CHANNEL_SAMPLES, false);
    sampler_switch(sampler, CHANNEL_TASKS, false);
    TRY(sampler_drain(sampler, take_record, tracer));
    tracer->health.lost = sampler_final_lost(sampler, CHANNEL_SAMPLES);
    tracer->health.lost_tasks = sampler_final_lost(sampler, CHANNEL_TASKS);
    if (tracer->health.lost > sampler->lost[CHANNEL_SAMPLES])
        TRY(pairing_records_lost(&tracer->pairing));
    /* With no record up to the end, such a call was entered before the start. */
    vec_each(waiter, &waiters) {
        waiter->call.end = looked;
        if (!tracer->health.lost && !pairing_has_seen(&tracer->pairing, waiter->caller))
            TRY(take_call(tracer, &waiter->call));
    }
    TRY(pairing_finish(&tracer->pairing, since_origin(tracer, tracer->end)));
    tracer->health.survivors = tracer->pipeline.tasks.live_processes;
    return tasks_finish(&tracer->pipeline.tasks, tracer->end);
}

bool tracer_has_named(const struct tracer *tracer, uint32_t stack)
{
    const struct profile_stack *stacks = tracer->pipeline.profile->stacks.items;
    for (; stack; stack = stacks[stack].parent)
        if (namer_is_pending(tracer->pipeline.namer, stacks[stack].frame))
            return false;
    return true;
}

int tracer_await_names(struct tracer *tracer, uint64_t timeout)
{
    return namer_exchange(tracer->pipeline.namer, timeout);
}

int tracer_finish_names(struct tracer *tracer)
{
    return namer_finish(tracer->pipeline.namer);
}

const struct profile *tracer_profile(const struct tracer *tracer)
{
    return tracer->pipeline.profile;
}

int tracer_signature(struct tracer *tracer, struct syscall_id id,
                     const struct signature **signature)
{
    const struct call_format *format;
    TRY(call_formats_get(&tracer->formats, id, &format));
    *signature = &format->signature;
    return 0;
}

struct trace_health tracer_health(const struct tracer *tracer)
{
    return tracer->health;
}
