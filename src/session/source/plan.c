#include "session/source/plan.h"

#include <string.h>

#include "base/clock.h"
#include "base/files.h"
#include "model/facts.h"
#include "pmu/events/tracefs.h"
#include "session/record/trigger_list.h"
#include "session/source/many_threads.h"
#include "session/source/ring_sizes.h"

/* Enough to find the callers that functions without a frame hide. */
enum {
    FRAME_POINTER_COPY = 512
};

/* Hits a second of a probe in a busy loop. */
enum {
    PROBE_RATE = 400000
};

struct planner {
    struct plan *plan;
    const struct recorder_options *options;
    const struct target *target;
    struct profile *profile;
    struct pipeline *pipeline;
    struct sampler *sampler;
    struct site_list sites;
    uint64_t frequency;
};

static void planner_deinit(struct planner *planner)
{
    site_list_deinit(&planner->sites);
}

/* Probes at the first site that is still there, and leaves it in `site`. */
static int probe(const struct planner *planner, struct stream *stream, struct event_site *site)
{
    stream->attr.disabled = 1;
    stream->attr.inherit = target_follows_children(planner->target);
    stream->attr.inherit_thread = planner->target->is_self;
    stream->attr.enable_on_exec = planner->target->kind == TARGET_COMMAND;
    ring_prepare_attr(&stream->attr);
    int code = -ESRCH;
    for (size_t i = 0; i < planner->sites.count && code == -ESRCH; i++) {
        *site = planner->sites.items[i];
        bool can_run_there = stream_runs_on(stream, site->cpu);
        code = can_run_there ? sampler_try(planner->sampler, &stream->attr, *site) : -ESRCH;
    }
    return code;
}

static int add_required_stream(const struct planner *planner, struct stream stream)
{
    struct event_site site = {0};
    int code = probe(planner, &stream, &site);
    if (code < 0)
        return event_explain(code, "profile", planner->target->description, &stream.attr, site);
    return vec_push(&planner->sampler->streams, stream);
}

void plan_ask_for_stacks(const struct call_graph *graph, size_t usual_copy, bool kernel_frames,
                         struct perf_event_attr *attr)
{
    bool by_frame_pointers = graph->walk == walk_frame_pointers;
    attr->sample_type &= ~(uint64_t)PERF_SAMPLE_CALLCHAIN;
    if (!graph->walk)
        return;
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = registers_sample_mask(HOST_ISA);
    attr->sample_stack_user = by_frame_pointers ? FRAME_POINTER_COPY : graph->copy_bytes ?: usual_copy;
    /* Only the kernel's chain of frame pointers leads from one of Go's stacks to the other. */
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->exclude_callchain_kernel = !kernel_frames;
}

static void ask_for_stacks(const struct planner *planner, bool kernel_frames,
                           struct perf_event_attr *attr)
{
    plan_ask_for_stacks(&planner->options->call_graph, MAX_STACK_COPY, kernel_frames, attr);
}

static void set_rate(const struct planner *planner, const struct event_spec *event,
                     struct perf_event_attr *attr)
{
    const struct recorder_options *options = planner->options;
    bool takes_each =
        (event->is_tracepoint || attr->type == PERF_TYPE_BREAKPOINT) && !options->frequency;
    attr->freq = !options->period && !takes_each;
    attr->sample_period = attr->freq ? planner->frequency : MAX(options->period, 1);
    /* Asked for the period, a software event ignores a fixed one and samples every occurrence. */
    if (attr->freq || attr->sample_period == 1)
        attr->sample_type |= PERF_SAMPLE_PERIOD;
}

static bool has_fields(const struct event_spec *event)
{
    return event->is_tracepoint && !event->probe;
}

static int plan_stream(const struct planner *planner, struct stream *stream)
{
    const struct event_spec *event = stream->event;
    struct perf_event_attr *attr = &stream->attr;
    /* An event that happens only in the kernel would read as none at all without it. */
    bool may_narrow = !event->scope_given && !event->is_kernel_only;
    if (planner->options->no_kernel && may_narrow && !event->is_tracepoint)
        attr->exclude_kernel = attr->exclude_hv = 1;
    attr->exclude_idle = event->is_clock;
    attr->sample_type = 0;
    if (has_fields(event))
        attr->sample_type |= PERF_SAMPLE_RAW;
    set_rate(planner, event, attr);
    ask_for_stacks(planner, !attr->exclude_kernel && !planner->options->no_kernel, attr);
    struct event_site site = {0};
    int code = probe(planner, stream, &site);
    if ((code == -EACCES || code == -EPERM) && may_narrow && !attr->exclude_kernel) {
        attr->exclude_kernel = attr->exclude_hv = 1;
        ask_for_stacks(planner, false, attr);
        code = probe(planner, stream, &site);
    }
    /* A tracepoint's data may take more rights than its hits. */
    if ((code == -EACCES || code == -EPERM) && attr->sample_type & PERF_SAMPLE_RAW) {
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_RAW;
        code = probe(planner, stream, &site);
    }
    return code < 0 ? event_explain(code, "sample", event->name, attr, site) : 0;
}

static int prepare_fields(const struct planner *planner, const struct stream *stream)
{
    if (stream->attr.sample_type & PERF_SAMPLE_RAW) {
        AUTO_CLOSE int tracefs = TRY(tracefs_open());
        AUTO_FREE char *format = NULL;
        TRY(tracefs_read_format(tracefs, stream->event->canonical, &format));
        return pipeline_add_fields(planner->pipeline, stream->tag, format);
    }
    char message[384];
    snprintf(message, sizeof(message), "this user may not read the fields of '%s'", stream->name);
    return profile_add_notice(planner->profile, NOTICE_RUN, message,
                              "run ptk as root, or lower kernel.perf_event_paranoid to -1");
}

/* The kernel suits the period to the rate so far, and for events that come in bursts a sample's
 * weight is then far from what it stands for. */
static int note_rough_totals(const struct planner *planner, const struct stream *stream)
{
    uint32_t type = stream->attr.type;
    if (!planner->options->frequency || stream->event->is_clock ||
        (type != PERF_TYPE_SOFTWARE && type != PERF_TYPE_TRACEPOINT &&
         type != PERF_TYPE_BREAKPOINT))
        return 0;
    char message[384];
    snprintf(message, sizeof(message),
             "with -F, the totals of '%s' are estimates that may be several times off",
             stream->name);
    return profile_add_notice(planner->profile, NOTICE_RUN, message,
                              "take every Nth with -c N instead, or count with 'ptk stat'");
}

/* On a hybrid CPU, the chosen CPUs may all be of another kind of core. */
static bool serves_target(const struct planner *planner, const struct event_encoding *encoding)
{
    vec_each(cpu, &planner->target->cpus)
        if (!encoding->cpus.count || cpu_list_has(&encoding->cpus, *cpu))
            return true;
    return false;
}

static int add_event(const struct planner *planner, const struct event_spec *event)
{
    enum {
        SHORTEST_TIMER_NS = 10000
    };
    struct profile *profile = planner->profile;
    if (event->is_clock && planner->options->period && planner->options->period < SHORTEST_TIMER_NS)
        return error_remedy(error_set(EINVAL, "the period of '%s' is in ns, and at least %d",
                                      event->name, SHORTEST_TIMER_NS),
                            "-c 1000000 takes a sample each millisecond; -F sets a rate instead");
    if (event->is_uncore)
        return error_remedy(
            error_set(EINVAL, "cannot sample '%s': it belongs to no thread", event->name),
            "count it with 'ptk stat -a'");
    struct stream stream = {0};
    vec_each(encoding, &event->encodings) {
        if (!serves_target(planner, encoding))
            continue;
        stream = (struct stream){
            .attr = encoding->attr,
            .channel = CHANNEL_SAMPLES,
            .name = event->name,
            .event = event,
            .cpus = &encoding->cpus,
            .tag = profile->events.count,
            .rate = event->probe ? PROBE_RATE / MAX(planner->options->period, 1) : 0};
        TRY(plan_stream(planner, &stream));
        TRY(vec_push(&planner->sampler->streams, stream));
    }
    TRY(note_rough_totals(planner, &stream));
    int id = TRY(profile_add_event(
        profile, event->name, event->is_clock ? UNIT_MICROSECONDS : UNIT_COUNT, EVENT_SAMPLED));
    if (!stream.event)
        return error_set(ENOENT, "cannot sample '%s': its PMU is on none of these CPUs",
                         event->name);
    if (has_fields(event))
        TRY(prepare_fields(planner, &stream));
    if (profile_time_event(profile) == id) {
        uint64_t rate = stream.attr.sample_period;
        planner->plan->waits.sees_kernel = !stream.attr.exclude_kernel;
        planner->plan->cycles = event->is_clock ? NULL : event;
        if (event->is_clock)
            planner->plan->waits.interval = stream.attr.freq ? NS_PER_S / rate : rate;
    }
    struct profile_event *added = &profile->events.items[id];
    *(stream.attr.freq ? &added->frequency : &added->period) = stream.attr.sample_period;
    return 0;
}

static int add_default_event(const struct planner *planner, const char *name)
{
    struct event_list *events = &planner->plan->default_events;
    event_list_deinit(events);
    planner->sampler->streams.count = 0;
    TRY(event_list_parse(events, name));
    return add_event(planner, &events->items[0]);
}

static int add_events(const struct planner *planner)
{
    const struct event_list *events = planner->options->events;
    if (!events || !events->count) {
        int code = add_default_event(planner, "cycles");
        return code < 0 && code != -ENOMEM ? add_default_event(planner, "cpu-clock") : code;
    }
    vec_each(event, events)
        TRY(add_event(planner, event));
    return 0;
}

static int add_trigger_streams(const struct planner *planner, struct calls *calls)
{
    const struct trigger_list *triggers = planner->options->triggers;
    planner->plan->waits.longest_pooled = trigger_shortest_wait(triggers);
    vec_each(trigger, triggers) {
        if (trigger->cause)
            continue;
        struct stream pair[2];
        for (size_t i = 0; i < COUNT_OF(pair); i++) {
            const struct event_spec *event = &triggers->probes.items[trigger->probe + i];
            pair[i] = (struct stream){event->encodings.items[0].attr, CHANNEL_CALLS, event->name,
                                      .event = event};
            TRY(plan_stream(planner, &pair[i]));
        }
        TRY(calls_plan_trigger(calls, planner->sampler, pair, trigger, trigger->threshold));
    }
    return 0;
}

static int note_kernel_sight(const struct planner *planner)
{
    const struct stream *first = &planner->sampler->streams.items[0];
    if (!first->attr.exclude_kernel || first->event->is_tracepoint)
        return 0;
    char why[64];
    snprintf(why, sizeof(why), "kernel.perf_event_paranoid is %d", paranoid_level());
    return fact_set_text(planner->profile, FACT_KERNEL_UNSEEN, NULL,
                         planner->options->no_kernel ? "--no-kernel"
                         : first->event->scope_given ? "the event is limited to user code"
                                                     : why);
}

/* Without the tracepoint, wakers are inferred. A program that samples itself does without it, since
 * closing it would hold that program up. */
static int add_wakeup_stream(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct stream wakeups;
    struct event_site site;
    plan->waits.has_wakeups = !planner->target->is_self &&
                              wakeups_plan(&plan->wakeups, &wakeups) == 0 &&
                              probe(planner, &wakeups, &site) == 0;
    return plan->waits.has_wakeups ? vec_push(&planner->sampler->streams, wakeups) : 0;
}

static int add_wait_streams(const struct planner *planner)
{
    struct plan *plan = planner->plan;
    if (planner->options->no_waits)
        return 0;
    if (planner->target->some_cpus_only)
        return profile_add_notice(
            planner->profile, NOTICE_RUN,
            "waits were not recorded: a thread on another CPU would look idle",
            "leave out -C to see them");
    struct stream switches = {
        .attr = ring_dummy_attr(), .channel = CHANNEL_SWITCHES, .name = "context switches"};
    switches.attr.context_switch = 1;
    TRY(add_required_stream(planner, switches));
    plan->has_switches = plan->waits.seeks_wakers = true;
    plan->waits.frugal_interval = planner->options->frugal_interval;
    plan->waits.start_margin = SAMPLER_LAST_REPEAT;

    struct stream stacks = {.channel = CHANNEL_WAIT_STACKS, .name = "context-switches"};
    stacks.attr = (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                           .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                           .sample_period = 1,
                                           .exclude_idle = 1};
    ask_for_stacks(planner, true, &stacks.attr);
    struct event_site site;
    plan->waits.has_wait_stacks =
        planner->options->call_graph.walk && probe(planner, &stacks, &site) == 0;
    if (!plan->waits.has_wait_stacks)
        return 0;
    TRY(vec_push(&planner->sampler->streams, stacks));
    return add_wakeup_stream(planner);
}

static int add_task_stream(const struct planner *planner)
{
    struct stream tasks = {.attr = ring_dummy_attr(), .channel = CHANNEL_TASKS, .name = "tasks"};
    tasks.attr.task = tasks.attr.comm = tasks.attr.comm_exec = 1;
    tasks.attr.mmap = tasks.attr.mmap2 = tasks.attr.build_id = 1;
    /* A uprobe needs this on some event of the thread (see pmu/events/probe.c), and here it is
     * free. */
    vec_each(stream, &planner->sampler->streams)
        if (stream->event)
            tasks.attr.sample_type |= stream->event->encodings.items->attr.sample_type;
    return add_required_stream(planner, tasks);
}

static int choose_frequency(struct planner *planner)
{
    planner->frequency = planner->options->frequency;
    if (planner->frequency || planner->options->period)
        return 0;
    long long most = DEFAULT_FREQUENCY;
    file_read_number(&most, "/proc/sys/kernel/perf_event_max_sample_rate");
    planner->frequency = MIN(most, DEFAULT_FREQUENCY);
    if (planner->frequency == DEFAULT_FREQUENCY)
        return 0;
    char message[96];
    snprintf(message, sizeof(message), "sampled at %lld Hz, the most that this kernel allows",
             most);
    return profile_add_notice(planner->profile, NOTICE_RUN, message,
                              "raise kernel.perf_event_max_sample_rate");
}

/* The oldest of the new threads come first, and the younger have most likely inherited events. */
static int give_up_on_new_threads(const struct planner *planner)
{
    sampler_end_trials(planner->sampler);
    return profile_add_notice(planner->profile, NOTICE_RUN,
                              "threads kept starting during the attach and file descriptors ran "
                              "short, so a few of those threads may be missing",
                              "raise 'ulimit -Hn', or attach once they have started");
}

/* A thread born while events are being opened may have inherited none, so look again until no new
 * one shows. One that inherited them and gets its own too is told apart by its records' ids. */
static int open_sites(struct planner *planner)
{
    enum {
        MOST_ROUNDS = 8
    };
    CLEANUP(map_deinit) struct map opened = {0};
    for (int round = 0; round < MOST_ROUNDS; round++) {
        size_t before = opened.count;
        vec_each(site, &planner->sites) {
            if (map_get(&opened, site->pid, site->cpu) >= 0)
                continue;
            if (round && planner->profile && !many_threads_have_room(planner->sampler))
                return give_up_on_new_threads(planner);
            TRY(sampler_open_site(planner->sampler, *site));
            TRY(map_put(&opened, site->pid, site->cpu, 0));
            if (round && planner->plan)
                planner->plan->may_have_twins = true;
        }
        if (opened.count == before || planner->target->kind != TARGET_PROCESSES)
            break;
        TRY(target_sites(planner->target, true, &planner->sites));
    }
    sampler_end_trials(planner->sampler);
    return 0;
}

int plan_open(struct plan *plan, const struct plan_parts *parts)
{
    const struct recorder_options *options = parts->options;
    struct sampler *sampler = parts->sampler;
    CLEANUP(planner_deinit)
    struct planner planner = {
        plan, options, parts->target, parts->profile, parts->pipeline, sampler, {0}, 0};
    TRY(target_sites(parts->target, true, &planner.sites));
    TRY(choose_frequency(&planner));
    TRY(add_events(&planner));
    TRY(note_kernel_sight(&planner));
    TRY(calls_plan(parts->calls, sampler, options->slice_length, parts->profile));
    if (options->triggers)
        TRY(add_trigger_streams(&planner, parts->calls));
    TRY(add_wait_streams(&planner));
    TRY(add_task_stream(&planner));
    TRY(ring_sizes_open(sampler, &parts->target->cpus, options, parts->profile));
    if (options->call_graph.walk && options->call_graph.walk != walk_frame_pointers)
        TRY(fact_set_number(parts->profile, FACT_STACK_COPY, NULL,
                            sampler->streams.items[0].attr.sample_stack_user));
    TRY(target_sites(parts->target, true, &planner.sites));
    TRY(many_threads_adapt(plan, parts, &planner.sites));
    return open_sites(&planner);
}

int plan_add_task_stream(const struct target *target, struct sampler *sampler)
{
    CLEANUP(planner_deinit) struct planner planner = {.target = target, .sampler = sampler};
    TRY(target_sites(target, true, &planner.sites));
    return add_task_stream(&planner);
}

int plan_open_sites(const struct target *target, struct sampler *sampler)
{
    CLEANUP(planner_deinit) struct planner planner = {.target = target, .sampler = sampler};
    TRY(target_sites(target, true, &planner.sites));
    return open_sites(&planner);
}

void plan_deinit(struct plan *plan)
{
    event_list_deinit(&plan->default_events);
}
