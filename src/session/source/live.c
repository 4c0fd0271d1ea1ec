#include "session/source/live.h"

#include "base/files.h"
#include "base/units.h"
#include "model/facts.h"
#include "pmu/sampling/decode.h"
#include "session/host/live_host.h"
#include "session/run/scheduling.h"
#include "session/source/capturer.h"
#include "session/source/first_samples.h"
#include "session/source/hot_cpus.h"
#include "session/source/plan.h"
#include "session/source/thinning.h"

/* A decoded record that still lies in its ring. */
struct borrowed_record {
    struct record record; /* first, since the pipeline hands back its address */
    struct ring_loan loan;
    const struct stream *stream; /* or NULL */
    uint64_t event_id;
    struct reader counts;
};

struct live_source {
    const struct target *target;
    struct debug_search debug;
    struct profile *profile;
    struct host *host;
    struct pipeline *pipeline;

    struct plan plan;
    struct sampler sampler;
    struct calls calls;
    struct capturer *capturer; /* NULL until a runtime needs it */
    bool is_capturing;
    struct first_samples first_samples;
    uint64_t early_until; /* with one channel, samples and switches come before the run begins */
    struct thinning thinning;
    struct hot_cpus hot_cpus;
    uint64_t switches;       /* since the thinning was reset */
    uint64_t sampled_cycles; /* the sum of the periods of plan.cycles */
    bool is_paused, has_seen_crowd;
    int64_t clock_offset; /* the times of records ignore ptk's time namespace */
    bool may_have_twins;  /* see struct plan */
    struct map owners;    /* which event's records count, by thread, CPU and stream */
    /* Lost records: those that a ring announced, and those that the pipeline was told of. */
    uint64_t announced[CHANNEL_COUNT], reported[CHANNEL_COUNT];
    struct borrowed_record *borrowed; /* a ring of PIPELINE_QUEUE_LENGTH */
    size_t borrowed_count, next_borrowed;
};

DEFINE_CLEANUP(live_source)

int live_source_create(const struct target *target, struct pipeline_options options,
                       struct live_source **source)
{
    CLEANUP(cleanup_live_source) struct live_source *created = malloc(sizeof(*created));
    if (!created)
        return error_no_memory();
    *created = (struct live_source){target, .debug = options.symbols.debug,
                                    .may_have_twins = target->kind == TARGET_PROCESSES};
    if (!(created->borrowed = malloc(PIPELINE_QUEUE_LENGTH * sizeof(*created->borrowed))))
        return error_no_memory();
    long long max_chain = PERF_MAX_STACK_DEPTH;
    file_read_number(&max_chain, "/proc/sys/kernel/perf_event_max_stack");
    options.max_chain = max_chain;
    options.is_own_process = target->is_self;
    TRY(profile_create(&created->profile));
    if (target->left_out[0])
        TRY(profile_add_notice(created->profile, NOTICE_RUN, target->left_out,
                               target->left_out_remedy));
    procfs_clock_offset("self", &created->clock_offset);
    TRY(live_host_create(&created->debug, &created->host));
    TRY(pipeline_create(created->profile, created->host, &options, &created->pipeline));
    *source = TAKE(created);
    return 0;
}

void live_source_destroy(struct live_source *source)
{
    if (!source)
        return;
    capturer_destroy(source->capturer);
    sampler_deinit(&source->sampler);
    pipeline_destroy(source->pipeline);
    host_destroy(source->host);
    calls_deinit(&source->calls);
    plan_deinit(&source->plan);
    map_deinit(&source->owners);
    first_samples_deinit(&source->first_samples);
    profile_destroy(source->profile);
    free(source->borrowed);
    free(source);
}

struct profile *live_source_profile(const struct live_source *source)
{
    return source->profile;
}

struct pipeline *live_source_pipeline(const struct live_source *source)
{
    return source->pipeline;
}

struct sampler *live_source_sampler(struct live_source *source)
{
    return &source->sampler;
}

int live_source_fd(const struct live_source *source)
{
    return source->sampler.poll_fd;
}

bool live_source_has_wakeups(const struct live_source *source)
{
    return source->plan.waits.has_wakeups;
}

bool live_source_has_switches(const struct live_source *source)
{
    return source->plan.has_switches;
}

int live_source_open(struct live_source *source, const struct recorder_options *options)
{
    TRY(plan_open(&source->plan,
                  &(struct plan_parts){options, source->target, source->profile, source->pipeline,
                                       &source->sampler, &source->calls}));
    source->may_have_twins = source->plan.may_have_twins;
    return 0;
}

/* With one channel, a loss is counted among the samples, though it may be of anything. */
static int suspect_other_losses(struct live_source *source, int cpu, bool is_first)
{
    if (is_first)
        TRY(profile_add_notice(source->profile, NOTICE_RUN,
                               "for lack of file descriptors all records shared a buffer, so the "
                               "lost samples may include switches, threads and mappings",
                               "raise 'ulimit -Hn'"));
    TRY(pipeline_take(source->pipeline,
                      &(struct record){RECORD_LOST, .cpu = cpu, .loss.kind = LOSS_SWITCHES}));
    return pipeline_take(source->pipeline,
                         &(struct record){RECORD_LOST, .cpu = cpu, .loss.kind = LOSS_TASKS});
}

static int report_loss(struct live_source *source, enum channel channel, uint64_t total, int cpu)
{
    static const enum loss_kind kinds[CHANNEL_COUNT] = {[CHANNEL_SAMPLES] = LOSS_SAMPLES,
                                                        [CHANNEL_WAIT_STACKS] = LOSS_OTHER,
                                                        [CHANNEL_SWITCHES] = LOSS_SWITCHES,
                                                        [CHANNEL_TASKS] = LOSS_TASKS,
                                                        [CHANNEL_CALLS] = LOSS_OTHER};
    uint64_t more = total - MIN(total, source->reported[channel]);
    if (more && channel == CHANNEL_SAMPLES && source->plan.has_one_channel)
        TRY(suspect_other_losses(source, cpu, !source->reported[channel]));
    source->reported[channel] += more;
    if (channel == CHANNEL_CALLS)
        calls_forget(&source->calls);
    return pipeline_take(source->pipeline,
                         &(struct record){RECORD_LOST, .cpu = cpu, .loss = {kinds[channel], more}});
}

int live_source_count_losses(struct live_source *source)
{
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++) {
        uint64_t total = sampler_count_lost(&source->sampler, channel);
        if (total > source->reported[channel])
            TRY(report_loss(source, channel, total, RECORD_NO_CPU));
    }
    TRY(pipeline_recover(source->pipeline, clock_now_ns()));
    /* Some kernels count drops of their own, of which no ring tells. */
    bool had_room =
        !source->announced[CHANNEL_SAMPLES] && !sampler_was_full(&source->sampler, CHANNEL_SAMPLES);
    return fact_set_number(source->profile, FACT_LOST_WITH_ROOM, NULL,
                           had_room ? source->reported[CHANNEL_SAMPLES] : 0);
}

/* A thread born during an attach may have both inherited an event and been given its own. The first
 * of the two that reports the thread on a CPU is believed, and the other is ignored. */
static int is_from_owner(struct live_source *source, const struct record *record,
                         const struct stream *stream, uint64_t event_id)
{
    const struct task *task = pipeline_find_task(source->pipeline, record->tid);
    if (!task || !task->process)
        return true;
    uint64_t key = pair_key(task->first_thread, record->cpu);
    uint32_t tag = stream - source->sampler.streams.items, id = event_id % INT32_MAX;
    int owner = map_get(&source->owners, key, tag);
    if (owner < 0)
        owner = TRY(map_put(&source->owners, key, tag, id));
    return (uint32_t)owner == id;
}

static bool is_about_target(const struct target *target, const struct record *record)
{
    /* Before Linux 5.13, events cannot follow new threads without following children too. */
    if (target->is_self)
        return (pid_t)(record->kind == RECORD_FORK ? record->task.pid : record->pid) ==
               target->ids.items[0];
    return record->kind != RECORD_FORK || target->kind != TARGET_THREADS;
}

static int take_sample(struct live_source *source, const struct stream *stream,
                       struct record *record)
{
    if (stream->channel == CHANNEL_CALLS)
        return calls_take(&source->calls, stream, record);
    if (stream_traces_wakeups(stream))
        return wakeups_decode(&source->plan.wakeups, record)
                   ? pipeline_take(source->pipeline, record)
                   : 0;
    const struct space *space =
        source->calls.mends_stacks ? pipeline_address_space(source->pipeline, record->tid) : NULL;
    if (space)
        TRY(calls_mend_stack(&source->calls, record->tid, space, &record->sample));
    if (stream->event && stream->event == source->plan.cycles)
        source->sampled_cycles += record->sample.period;
    record->sample.precedes_wait = stream->channel == CHANNEL_WAIT_STACKS;
    record->event = record->sample.precedes_wait ? RECORD_NO_EVENT : stream->tag;
    return pipeline_take(source->pipeline, record);
}

static int take_record(struct live_source *source, struct borrowed_record *borrowed)
{
    struct record *record = &borrowed->record;
    const struct ring *ring = borrowed->loan.ring;
    const struct stream *stream = borrowed->stream;
    uint64_t id = borrowed->event_id;
    if (record->kind == RECORD_LOST)
        return report_loss(source, ring->channel,
                           source->announced[ring->channel] += record->loss.count, ring->cpu);
    /* A wake-up may come twice without harm, and under another thread's id. */
    if (!stream || !is_about_target(source->target, record) ||
        (source->may_have_twins && !stream_traces_wakeups(stream) &&
         !TRY(is_from_owner(source, record, stream, id))))
        return 0;
    bool may_be_first = stream->is_one_shot || source->first_samples.taken.count;
    if (record->kind == RECORD_SAMPLE && may_be_first &&
        !TRY(first_samples_weigh(&source->first_samples, &source->sampler, id, borrowed->counts,
                                 record)))
        return 0;
    if (record->time < source->early_until &&
        (record->kind == RECORD_SAMPLE || record->kind == RECORD_SWITCH))
        return 0;
    if (record->kind == RECORD_SAMPLE)
        return take_sample(source, stream, record);
    if (record->kind == RECORD_SWITCH && record->switched != SWITCH_IN) {
        source->switches++;
        hot_cpus_note_switch(&source->hot_cpus, record->cpu);
    }
    bool is_throttle = record->kind == RECORD_THROTTLE || record->kind == RECORD_UNTHROTTLE;
    return is_throttle && stream->channel != CHANNEL_SAMPLES
               ? 0
               : pipeline_take(source->pipeline, record);
}

static int take_and_return(void *context, struct record *record)
{
    struct live_source *source = context;
    struct borrowed_record *borrowed = (struct borrowed_record *)record;
    int code = take_record(source, borrowed);
    ring_loan_return(&borrowed->loan);
    source->borrowed_count--;
    return code;
}

static int decode(const struct sampler *sampler, const struct perf_event_header *header,
                  struct borrowed_record *borrowed)
{
    struct record *record = &borrowed->record;
    const struct perf_event_attr *attr = &sampler->streams.items[0].attr;
    bool is_decoded = record_decode_plain_switch(header, record, &borrowed->event_id);
    if (!is_decoded)
        borrowed->event_id = record_event_id(header, attr);
    const struct stream *stream = borrowed->stream = sampler_stream(sampler, borrowed->event_id);
    if (!stream && header->type != PERF_RECORD_LOST)
        *record = (struct record){.kind = RECORD_OTHER};
    else if (!is_decoded)
        return record_decode(header, stream ? &stream->attr : attr, record, &borrowed->counts);
    return 0;
}

static int queue_record(void *context, const struct ring_loan *loan)
{
    struct live_source *source = context;
    /* Without workers each record comes back at once, and one place serves them all. */
    if (!source->borrowed_count++)
        source->next_borrowed = 0;
    struct borrowed_record *borrowed =
        &source->borrowed[source->next_borrowed++ % PIPELINE_QUEUE_LENGTH];
    struct record *record = &borrowed->record;
    TRY(decode(&source->sampler, loan->record, borrowed));
    borrowed->loan = *loan;
    record->cpu = loan->ring->cpu;
    record->time += source->clock_offset;
    /* Mending changes a stack in its turn, so it cannot be walked ahead. */
    if (source->calls.mends_stacks)
        return take_and_return(source, record);
    return pipeline_queue(source->pipeline, &(struct record_taker){take_and_return, source},
                          record);
}

static int update_capturer(struct live_source *source)
{
    bool is_wanted = pipeline_wants_captures(source->pipeline);
    if (EXCHANGE(source->is_capturing, is_wanted) == is_wanted)
        return 0;
    if (!source->capturer)
        TRY(capturer_create(&source->sampler, source->pipeline, source->clock_offset,
                            &source->capturer));
    capturer_set_active(source->capturer, is_wanted);
    pipeline_expect_captures(source->pipeline, is_wanted ? clock_now_ns() : UINT64_MAX);
    return 0;
}

int live_source_drain(struct live_source *source)
{
    int code = sampler_lend(&source->sampler, queue_record, source);
    int flushed = pipeline_flush(source->pipeline, &(struct record_taker){take_and_return, source});
    source->borrowed_count = 0;
    sampler_settle(&source->sampler);
    return code < 0 ? code : flushed;
}

static void watch_for_crowd(struct live_source *source)
{
    enum {
        CROWD = 500 /* threads */
    };
    if (!source->target->is_self && pipeline_count_live_threads(source->pipeline) >= CROWD &&
        !EXCHANGE(source->has_seen_crowd, true))
        scheduling_outweigh_crowd();
}

int live_source_step(struct live_source *source, uint64_t *next)
{
    watch_for_crowd(source);
    hot_cpus_avoid(&source->hot_cpus, clock_now_ns());
    TRY(live_source_drain(source));
    TRY(update_capturer(source));
    uint64_t now = clock_now_ns();
    if (source->plan.waits.has_wait_stacks && !source->is_paused) {
        struct switch_load load = {source->switches, pipeline_last_wanted_sample(source->pipeline),
                                   &source->hot_cpus.used};
        thinning_update(&source->thinning, &source->sampler, &load, now);
        *next = MIN(*next, thinning_next_burst(&source->thinning));
    }
    *next = MIN(*next, sampler_next_repeat(&source->sampler));
    return pipeline_step(source->pipeline, now, next);
}

static int announce_threads(struct live_source *source, pid_t pid)
{
    CLEANUP(id_list_deinit) struct id_list tids = {0};
    if (procfs_list_threads(pid, &tids) == -ENOMEM)
        return -ENOMEM;
    vec_each(tid, &tids) {
        struct thread_status status;
        if (!target_has_thread(source->target, *tid) || procfs_thread_status(*tid, &status) < 0 ||
            status.state == 'Z')
            continue;
        TRY(pipeline_take(source->pipeline,
                          &(struct record){RECORD_NAME, clock_now_ns(),
                                           .name = {pid, *tid, status.name, .existed = true}}));
        if (source->plan.has_one_channel)
            TRY(live_source_drain(source));
    }
    return 0;
}

/* Changes are recorded from before /proc is read, so none falls in between. Samples start after it,
 * since opening many files would overflow their rings. */
int live_source_attach(struct live_source *source)
{
    source->early_until = source->plan.has_one_channel ? UINT64_MAX : 0;
    sampler_set_enabled(&source->sampler,
                        source->plan.has_one_channel ? CHANNEL_SAMPLES : CHANNEL_TASKS, true);
    CLEANUP(id_list_deinit) struct id_list pids = {0};
    TRY(target_processes(source->target, &pids));
    vec_each(pid, &pids)
        TRY(announce_threads(source, *pid));
    sampler_set_enabled(&source->sampler, CHANNEL_CALLS, true);
    return live_source_drain(source);
}

static void set_samples_enabled(struct live_source *source, bool is_on)
{
    sampler_set_enabled(&source->sampler, CHANNEL_SAMPLES, is_on);
    sampler_set_enabled(&source->sampler, CHANNEL_WAIT_STACKS, is_on);
    source->is_paused = !is_on;
}

/* Switches are recorded from before the pipeline asks for the threads' states, and for as long as
 * there are samples. */
int live_source_start(struct live_source *source, uint64_t time, bool enables)
{
    source->early_until = MIN(source->early_until, time);
    if (source->plan.waits.frugal_interval)
        source->thinning = (struct thinning){.is_frugal = true, .window_start = time};
    if (enables)
        sampler_set_enabled(&source->sampler, CHANNEL_SWITCHES, true);
    TRY(pipeline_start(source->pipeline, time,
                       source->plan.has_switches ? &source->plan.waits : NULL));
    if (enables)
        set_samples_enabled(source, true);
    return 0;
}

int live_source_resume(struct live_source *source, uint64_t time)
{
    source->thinning = (struct thinning){0};
    source->switches = 0;
    sampler_set_enabled(&source->sampler, CHANNEL_SWITCHES, true);
    TRY(pipeline_resume(source->pipeline, time));
    set_samples_enabled(source, true);
    return 0;
}

void live_source_disable(struct live_source *source, bool for_good)
{
    set_samples_enabled(source, false);
    sampler_set_enabled(&source->sampler, CHANNEL_SWITCHES, false);
    if (for_good)
        sampler_set_enabled(&source->sampler, CHANNEL_TASKS, false);
}

void live_source_forget_threads(struct live_source *source)
{
    map_deinit(&source->owners);
}

uint64_t live_source_lost_calls(const struct live_source *source)
{
    return source->reported[CHANNEL_CALLS];
}

struct calls *live_source_calls(struct live_source *source)
{
    return &source->calls;
}

/* With more events than counters, each is on for part of the time only. */
int live_source_note_multiplexing(const struct live_source *source, struct profile *profile)
{
    const struct sampler *sampler = &source->sampler;
    uint64_t whole = 0, part = 0;
    vec_each(stream, &sampler->streams) {
        if (stream->channel != CHANNEL_SAMPLES || stream->attr.type == PERF_TYPE_SOFTWARE ||
            stream->event->is_tracepoint || source->target->kind != TARGET_COMMAND)
            continue;
        whole = whole ? whole : stream_running_time(vec_last(&sampler->streams));
        part += stream_running_time(stream);
        if (stream[1].event == stream->event)
            continue;
        char message[256];
        snprintf(message, sizeof(message),
                 "'%s' had a counter for only %s of the time, and its weights are not scaled up",
                 stream->name, format_share(part, whole).text);
        if (EXCHANGE(part, 0) < whole - whole / 20)
            TRY(profile_add_notice(profile, NOTICE_RUN, message,
                                   "sample fewer hardware events at once"));
    }
    return 0;
}

/* The cycles after a thread's last sample are in no sample, and for short threads that is most. */
static int note_cycles(const struct live_source *source)
{
    if (!source->plan.cycles)
        return 0;
    uint64_t counted = 0;
    vec_each(stream, &source->sampler.streams)
        counted += stream->event == source->plan.cycles ? stream_count(stream) : 0;
    TRY(fact_set_number(source->profile, FACT_COUNTED_CYCLES, NULL, counted));
    return fact_set_number(source->profile, FACT_SAMPLED_CYCLES, NULL, source->sampled_cycles);
}

int live_source_close(struct live_source *source)
{
    TRY(note_cycles(source));
    TRY(live_source_note_multiplexing(source, source->profile));
    TRY(calls_finish(&source->calls, source->reported[CHANNEL_CALLS], source->profile));
    capturer_destroy(TAKE(source->capturer));
    wakeups_close_sampler(&source->sampler);
    return 0;
}
