#include "session/record/recorder.h"

#include <string.h>

#include "base/units.h"
#include "export/ptk/writer.h"
#include "model/facts.h"
#include "model/profile_copy.h"
#include "session/record/command_lines.h"
#include "session/record/handover.h"
#include "session/record/history.h"
#include "session/record/run_facts.h"
#include "session/source/live.h"
#include "session/system/block_io.h"
#include "session/system/system_stats.h"

#define STEP_INTERVAL (50 * NS_PER_MS)
#define CHECKPOINT_INTERVAL (800 * NS_PER_MS)
/* The rings fill up during a checkpoint, so one does not take on many more samples than this. */
#define CHECKPOINT_SAMPLES 8192
/* An attached process has ended and been found gone within this time, unless ptk was held up. */
#define LATE_END (500 * NS_PER_MS)

struct recorder {
    struct recorder_options options;
    const struct target *target;
    struct live_source *source;
    struct profile *profile;            /* the source's */
    struct pipeline *pipeline;          /* likewise */
    struct system_stats *system_stats;  /* NULL after a pause */
    struct block_io *block_io;          /* or NULL */
    struct command_lines command_lines; /* empty without --args */
    struct history *history;            /* or NULL */

    uint64_t next_slow_step, next_checkpoint;
    uint64_t last_exit, last_reading;
    uint64_t drained; /* when the rings were last read */
    bool has_sampled, is_paused, is_stopped;
    struct cpu_time own_time; /* if the target is this process: see run_facts.h */

    struct profile_writer *writer;
    size_t samples_written;
    int write_error;
};

/* Counters in /proc are for whole processes, and mean nothing for all that a CPU ran. Those of this
 * process hold ptk's own work. */
static bool watches_processes(const struct recorder *recorder)
{
    const struct target *target = recorder->target;
    return recorder->system_stats && !target->some_cpus_only && target->kind != TARGET_THREADS &&
           target->kind != TARGET_CPUS && !target->is_self;
}

static int watch_process(const struct recorder *recorder, pid_t pid)
{
    if (!watches_processes(recorder))
        return 0;
    if (live_source_has_switches(recorder->source))
        TRY(system_stats_follow_switches(recorder->system_stats, pid));
    return system_stats_watch(recorder->system_stats, pid);
}

static int admit(void *context, const struct record *record)
{
    struct recorder *recorder = context;
    if (recorder->options.args)
        TRY(command_lines_take(&recorder->command_lines, record));
    if (recorder->system_stats)
        TRY(system_stats_take(recorder->system_stats, record));
    return true;
}

static int process_began(void *context, pid_t pid)
{
    struct recorder *recorder = context;
    if (recorder->options.args)
        TRY(command_lines_begin(&recorder->command_lines, pid));
    return watch_process(recorder, pid);
}

static int task_ending(void *context, const struct task *task, uint64_t time)
{
    struct recorder *recorder = context;
    recorder->last_exit = MAX(recorder->last_exit, time);
    if (watches_processes(recorder) && task_is_alone(task))
        system_stats_forget(recorder->system_stats, task->pid);
    return task_is_alone(task) ? command_lines_end(&recorder->command_lines, task->pid, time) : 0;
}

int recorder_create(const struct recorder_options *options, const struct target *target,
                    struct recorder **recorder)
{
    CLEANUP(cleanup_recorder) struct recorder *created = malloc(sizeof(*created));
    if (!created)
        return error_no_memory();
    *created = (struct recorder){*options, .target = target};
    struct pipeline_options pipeline = {.walker = options->call_graph.walk,
                                        .no_kernel = options->no_kernel,
                                        .deep = options->deep,
                                        .follows_exits = target_follows_children(target) &&
                                                         !options->frugal_interval,
                                        .no_runtimes = options->no_runtimes,
                                        .is_sliced = options->slice_length,
                                        .symbols = options->symbols,
                                        .consumer = {.admit = admit,
                                                     .process_began = process_began,
                                                     .task_ending = task_ending,
                                                     .context = created}};
    TRY(live_source_create(target, pipeline, &created->source));
    created->profile = created->command_lines.profile = live_source_profile(created->source);
    created->pipeline = live_source_pipeline(created->source);
    TRY(live_source_open(created->source, options));
    TRY(run_facts_describe(created->profile, target, options));
    *recorder = TAKE(created);
    return 0;
}

void recorder_destroy(struct recorder *recorder)
{
    if (!recorder)
        return;
    profile_writer_destroy(recorder->writer);
    history_destroy(recorder->history);
    system_stats_destroy(recorder->system_stats);
    block_io_destroy(recorder->block_io);
    command_lines_deinit(&recorder->command_lines);
    live_source_destroy(recorder->source);
    free(recorder);
}

struct profile *recorder_profile(const struct recorder *recorder)
{
    return recorder->profile;
}

struct history *recorder_history(const struct recorder *recorder)
{
    return recorder->history;
}

void recorder_halt(struct recorder *recorder)
{
    live_source_disable(recorder->source, true);
}

static int start_system_stats(struct recorder *recorder, uint64_t origin)
{
    TRY(system_stats_start(recorder->profile, origin, &recorder->system_stats));
    if (recorder->target->kind == TARGET_COMMAND)
        TRY(watch_process(recorder, recorder->target->ids.items[0]));
    const struct task *task;
    for (size_t i = 0; (task = pipeline_task_at(recorder->pipeline, i)); i++)
        if (task_is_live_thread(task))
            TRY(watch_process(recorder, task->pid));
    return 0;
}

static int pause_at(struct recorder *recorder, uint64_t time)
{
    recorder->is_paused = true;
    TRY(pipeline_pause(recorder->pipeline, time));
    TRY(run_facts_add_own_time(&recorder->own_time, recorder->profile));
    if (recorder->system_stats)
        TRY(system_stats_finish(recorder->system_stats, time));
    system_stats_destroy(TAKE(recorder->system_stats));
    return 0;
}

static int start(void *context)
{
    struct recorder *recorder = context;
    bool attaches = recorder->target->kind != TARGET_COMMAND;
    recorder->has_sampled = !recorder->options.starts_paused;
    if (attaches)
        TRY(live_source_attach(recorder->source));
    if (recorder->options.block_io)
        TRY(block_io_start(recorder->profile, &recorder->block_io));
    if (recorder->target->is_self)
        TRY(run_facts_subtract_own_time(&recorder->own_time));
    uint64_t origin = recorder->drained = clock_now_ns();
    TRY(fact_set_number(recorder->profile, FACT_STARTED, NULL, clock_read_ns(CLOCK_REALTIME)));
    TRY(live_source_start(recorder->source, origin, attaches && recorder->has_sampled));
    TRY(start_system_stats(recorder, origin));
    const struct history_parts parts = {recorder->source, recorder->system_stats,
                                        &recorder->command_lines};
    if (recorder->options.slice_length)
        TRY(history_create(&parts, origin, recorder->options.slice_length, &recorder->history));
    recorder->next_checkpoint = origin + CHECKPOINT_INTERVAL;
    return recorder->has_sampled ? 0 : pause_at(recorder, origin);
}

static void append_to_file(struct recorder *recorder)
{
    if (recorder->writer && !recorder->write_error)
        recorder->write_error = MIN(
            profile_writer_append(recorder->writer, recorder->profile, recorder->samples_written),
            0);
    recorder->samples_written = recorder->profile->samples.count;
}

int recorder_write_to(struct recorder *recorder, FILE *out)
{
    TRY(profile_writer_create(out, &recorder->writer));
    append_to_file(recorder);
    return 0;
}

int recorder_close_file(struct recorder *recorder)
{
    append_to_file(recorder);
    int code =
        recorder->write_error ? recorder->write_error : profile_writer_finish(recorder->writer);
    return code < 0 ? error_set(code, "%s", strerror(-code)) : 0;
}

static int limit_timed_samples(struct recorder_options *options, struct profile *profile)
{
    size_t most = options->most_timed_samples;
    if (!options->keep_times || !most || profile->samples.count <= most)
        return 0;
    options->keep_times = false;
    char message[128];
    snprintf(message, sizeof(message), "samples were summed, without their times, after %s of them",
             format_count(most).text);
    return profile_add_notice(profile, NOTICE_RUN, message, "save and restart more often");
}

/* Brings the file up to date, after which the samples are needed only as sums. */
static int checkpoint(struct recorder *recorder)
{
    uint64_t drained = recorder->drained;
    recorder->next_checkpoint = drained + CHECKPOINT_INTERVAL;
    TRY(pipeline_checkpoint(recorder->pipeline, drained - PUBLICATION_DELAY, drained));
    append_to_file(recorder);
    TRY(limit_timed_samples(&recorder->options, recorder->profile));
    const struct profile *profile = recorder->profile;
    if (recorder->options.keep_times ||
        (!profile->untimed && profile->samples.count < recorder->options.times_for_verdict))
        return 0;
    TRY(profile_sum_samples(recorder->profile));
    recorder->samples_written = recorder->profile->samples.count;
    return 0;
}

static int take_slow_step(struct recorder *recorder, uint64_t now)
{
    TRY(pipeline_await_names(recorder->pipeline, 0));
    if (recorder->is_paused || recorder->history)
        return 0;
    bool has_many =
        recorder->profile->samples.count > recorder->samples_written + CHECKPOINT_SAMPLES;
    bool is_due = has_many || now >= recorder->next_checkpoint;
    if (recorder->system_stats && (!recorder->options.no_waits || is_due))
        TRY(system_stats_poll(recorder->system_stats, recorder->last_reading = now));
    if (recorder->block_io)
        TRY(block_io_drain(recorder->block_io));
    return is_due ? checkpoint(recorder) : 0;
}

static bool have_all_exited(const struct recorder *recorder)
{
    const struct target *target = recorder->target;
    return target->ids.count && !target->is_self && recorder->last_exit &&
           !pipeline_count_live_threads(recorder->pipeline);
}

static int step(void *context, uint64_t *next)
{
    struct recorder *recorder = context;
    recorder->drained = clock_now_ns();
    TRY(live_source_step(recorder->source, next));
    TRY(command_lines_step(&recorder->command_lines, recorder->drained - PUBLICATION_DELAY,
                           recorder->pipeline, next));
    /* Each wake-up costs the target a little, so the slow work is done at any that is near its
     * time.
     */
    bool is_calm = recorder->options.no_waits && !recorder->block_io;
    uint64_t now = clock_now_ns(), interval = is_calm ? 2 * STEP_INTERVAL : STEP_INTERVAL;
    interval = MAX(interval, recorder->options.frugal_interval);
    if (now + interval / 2 >= recorder->next_slow_step) {
        recorder->next_slow_step = now + interval;
        TRY(take_slow_step(recorder, now));
    }
    *next = MIN(*next, recorder->next_slow_step);
    if (!recorder->history)
        return 0;
    /* It may take a second until the run is stopped, and that time belongs in no profile. */
    if (have_all_exited(recorder) && target_is_gone(recorder->target)) {
        history_step_without_mark(recorder->history, recorder->drained);
        return 0;
    }
    recorder->last_reading = recorder->drained;
    return history_step(recorder->history, recorder->drained, next);
}

/* ptk may have been stopped or asleep when the target ended. The run then ends where the target
 * did, unless something was still being recorded. */
static uint64_t end_of_run(const struct recorder *recorder, const struct launch *command,
                           uint64_t now)
{
    const struct target *target = recorder->target;
    if (!have_all_exited(recorder))
        return now;
    if (target->kind == TARGET_COMMAND)
        return command && command->ended_at ? MIN(MAX(command->ended_at, recorder->last_exit), now)
                                            : now;
    bool is_late = recorder->history || now > recorder->last_exit + LATE_END;
    return !command && is_late && target_is_gone(target) ? recorder->last_exit : now;
}

static int stop(void *context, const struct launch *command)
{
    struct recorder *recorder = context;
    uint64_t now = clock_now_ns();
    recorder->is_stopped = true;
    recorder_halt(recorder);
    TRY(live_source_drain(recorder->source));
    TRY(live_source_count_losses(recorder->source));
    TRY(command_lines_step(&recorder->command_lines, now, NULL, NULL));
    uint64_t end = end_of_run(recorder, command, now);
    if (recorder->system_stats)
        TRY(system_stats_finish(recorder->system_stats, MAX(end, recorder->last_reading)));
    if (recorder->block_io)
        TRY(block_io_finish(recorder->block_io));
    TRY(run_facts_conclude(recorder->profile, recorder->target, command,
                           pipeline_totals(recorder->pipeline).live_processes));
    TRY(pipeline_stop(recorder->pipeline, end));
    if (recorder->history)
        TRY(history_stop(recorder->history, end));
    /* Freeing the rings takes a while, which the naming threads can use. */
    return live_source_close(recorder->source);
}

struct run_engine recorder_engine(struct recorder *recorder)
{
    return (struct run_engine){
        recorder, recorder->pipeline, live_source_fd(recorder->source), start, step, stop};
}

int recorder_pause(struct recorder *recorder)
{
    if (recorder->is_paused)
        return 0;
    live_source_disable(recorder->source, false);
    uint64_t now = clock_now_ns();
    TRY(live_source_drain(recorder->source));
    return pause_at(recorder, now);
}

/* The run's clock stands still during a pause. The machine's counters do not, so their readings are
 * dropped, unless the run has yet to begin. */
int recorder_resume(struct recorder *recorder)
{
    if (!recorder->is_paused)
        return 0;
    TRY(live_source_drain(recorder->source));
    TRY(run_facts_subtract_own_time(&recorder->own_time));
    recorder->is_paused = false;
    uint64_t now = recorder->drained = clock_now_ns();
    profile_drop_rows(recorder->profile, TABLE_BIT(TABLE_READINGS));
    if (!EXCHANGE(recorder->has_sampled, true))
        TRY(system_stats_start(recorder->profile, now, &recorder->system_stats));
    return live_source_resume(recorder->source, now);
}

int recorder_catch_up(struct recorder *recorder)
{
    TRY(live_source_count_losses(recorder->source));
    return pipeline_catch_up(recorder->pipeline, recorder->drained - PUBLICATION_DELAY,
                             recorder->drained);
}

int recorder_copy_profile(struct recorder *recorder, struct profile **copy)
{
    CLEANUP(cleanup_profile) struct profile *profile = NULL;
    TRY(profile_copy(recorder->profile, &profile));
    struct cpu_time own_time = recorder->own_time;
    if (!recorder->is_paused)
        TRY(run_facts_add_own_time(&own_time, profile));
    TRY(pipeline_finish_copy(recorder->pipeline, profile));
    *copy = TAKE(profile);
    return 0;
}

int recorder_hand_over(struct recorder *recorder, struct handover *handover)
{
    handover->names_to_come = 0;
    if (!recorder->is_stopped) {
        handover->names_to_come = TRY(pipeline_await_names(recorder->pipeline, 0));
        TRY(checkpoint(recorder));
    }
    return handover_fill(handover, recorder->profile, recorder->pipeline);
}
