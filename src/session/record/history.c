#include "session/record/history.h"

#include <string.h>

#include "base/units.h"
#include "session/record/run_facts.h"

#define SHORTEST_MARK_INTERVAL (100 * NS_PER_MS)
#define LONGEST_MARK_INTERVAL (10 * NS_PER_S)
#define LATE_STEP (400 * NS_PER_MS)
/* The rings are not drained while names are awaited, so each try is brief. */
#define NAMING_TRY (2 * NS_PER_MS)
#define NAMING_PAUSE (5 * NS_PER_MS)
#define NAMING_PATIENCE (10 * NS_PER_S)

enum {
    MOST_MARKS = 60, /* in a slice */
    FEWEST_MARKS = 20,
    PAUSE_PER_COST = 500,
    MOST_ROWS = 1 << 20,
    /* A table is swept once it has this many more rows than it had, and half as many again. */
    FEWEST_TO_SWEEP = 1024,
};

struct mark {
    uint64_t time;
    struct tally tally;
    uint64_t lost_calls;
};

struct history {
    struct history_parts parts;
    struct profile *profile;
    struct pipeline *pipeline;
    uint64_t origin, now;
    VEC(struct mark) marks;
    bool is_asked, was_late, is_stopped;
    uint64_t next_loss_count;
    uint64_t awaits_names_since;      /* 0 unless it does */
    size_t stacks_kept, threads_kept; /* by the latest sweeps */
};

DEFINE_CLEANUP(history)

static uint64_t mark_interval(uint64_t slice_length, unsigned marks)
{
    return MIN(MAX(slice_length / marks, SHORTEST_MARK_INTERVAL), LONGEST_MARK_INTERVAL);
}

int history_create(const struct history_parts *parts, uint64_t origin, uint64_t slice_length,
                   struct history **history)
{
    CLEANUP(cleanup_history) struct history *created = malloc(sizeof(*created));
    if (!created)
        return error_no_memory();
    *created = (struct history){*parts, live_source_profile(parts->source),
                                live_source_pipeline(parts->source), .origin = origin};
    TRY(vec_extend(&created->marks, 1));
    system_stats_set_interval(parts->system_stats, mark_interval(slice_length, MOST_MARKS),
                              mark_interval(slice_length, FEWEST_MARKS));
    *history = TAKE(created);
    return 0;
}

void history_destroy(struct history *history)
{
    if (!history)
        return;
    vec_deinit(&history->marks);
    free(history);
}

static int add_mark(struct history *history, uint64_t time)
{
    return vec_push(&history->marks,
                    (struct mark){time - history->origin, pipeline_tally(history->pipeline, time),
                                  live_source_lost_calls(history->parts.source)});
}

/* A ring tells of a loss only with its next record, which may come after the mark. The events know
 * at once, but a target with many threads has thousands of them. */
static int count_losses(struct history *history)
{
    bool is_due = EXCHANGE(history->is_asked, false) && history->now >= history->next_loss_count;
    if (!EXCHANGE(history->was_late, false) && !is_due)
        return 0;
    uint64_t before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    TRY(live_source_count_losses(history->parts.source));
    uint64_t cost = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before;
    history->next_loss_count = history->now + cost * PAUSE_PER_COST;
    return 0;
}

void history_step_without_mark(struct history *history, uint64_t drained)
{
    history->was_late |= drained - history->origin > history->now + LATE_STEP;
    history->now = drained - history->origin;
}

int history_step(struct history *history, uint64_t drained, uint64_t *next)
{
    struct system_stats *stats = history->parts.system_stats;
    history_step_without_mark(history, drained);
    if (TRY(system_stats_poll(stats, drained))) {
        TRY(count_losses(history));
        TRY(pipeline_checkpoint(history->pipeline, drained - PUBLICATION_DELAY, drained));
        TRY(add_mark(history, drained));
    }
    /* A reading of many processes takes several steps. Other marks can wait for a step. */
    if (system_stats_ask(stats, UINT64_MAX) <= drained)
        *next = MIN(*next, drained + NS_PER_MS);
    return 0;
}

int history_stop(struct history *history, uint64_t end)
{
    end = MAX(end, history->origin + vec_last(&history->marks)->time + 1);
    history->now = end - history->origin;
    history->is_stopped = true;
    return add_mark(history, end);
}

struct live_source *history_source(const struct history *history)
{
    return history->parts.source;
}

uint64_t history_now(const struct history *history)
{
    return history->now;
}

uint64_t history_time_of(const struct history *history, uint64_t on_clock)
{
    return on_clock - MIN(history->origin, on_clock);
}

uint64_t history_on_clock(const struct history *history, uint64_t time)
{
    return history->origin + time;
}

void history_wake_at(const struct history *history, uint64_t time, uint64_t *next)
{
    *next = MIN(*next, history_on_clock(history, time));
}

static const struct mark *find_mark(const struct history *history, uint64_t time)
{
    const struct mark *mark = vec_last(&history->marks);
    while (mark > history->marks.items && mark->time > time)
        mark--;
    return mark;
}

uint64_t history_mark_before(const struct history *history, uint64_t time)
{
    return find_mark(history, time)->time;
}

uint64_t history_await_mark(struct history *history, uint64_t time, uint64_t *next)
{
    const struct mark *mark = find_mark(history, time);
    if (mark->time < time && mark < vec_last(&history->marks))
        mark++;
    if (mark->time >= time || history->is_stopped)
        return mark->time;
    history->is_asked = true;
    system_stats_ask(history->parts.system_stats, history->origin + time);
    history_wake_at(history, MAX(time, history->now + NS_PER_MS), next);
    return 0;
}

bool history_is_full(const struct history *history)
{
    return history->profile->samples.count > MOST_ROWS;
}

int history_complete(struct history *history, uint64_t mark, uint64_t *next)
{
    uint64_t now = history->now, drained = history->origin + now;
    if (history->is_stopped)
        return true;
    if (now <= mark + PUBLICATION_DELAY) {
        history_wake_at(history, mark + 2 * PUBLICATION_DELAY, next);
        return false;
    }
    history->awaits_names_since = history->awaits_names_since ?: now;
    if (TRY(pipeline_await_names(history->pipeline, NAMING_TRY)) &&
        now < history->awaits_names_since + NAMING_PATIENCE) {
        history_wake_at(history, now + NAMING_TRY + NAMING_PAUSE, next);
        return false;
    }
    history->awaits_names_since = 0;
    TRY(pipeline_catch_up(history->pipeline, drained - PUBLICATION_DELAY, drained));
    return true;
}

static int note_missing_names(const struct history *history, struct profile *slice)
{
    if (history->is_stopped || !TRY(pipeline_await_names(history->pipeline, 0)))
        return 0;
    return profile_add_notice(slice, NOTICE_RUN,
                              "symbols were still being read, so some frames may have no name, and "
                              "some waits may be missing",
                              "'ptk symbolize' names the frames");
}

static int note_lost_calls(uint64_t count, struct profile *slice)
{
    char message[128];
    snprintf(message, sizeof(message),
             "%s records of probed calls were lost, so slow calls may have gone unseen",
             format_count(count).text);
    return count ? profile_add_notice(slice, NOTICE_RUN, message,
                                      "probe a function that is called less often")
                 : 0;
}

int history_slice(struct history *history, struct slice_range range, struct profile **slice)
{
    CLEANUP(cleanup_profile) struct profile *made = NULL;
    range.takes_later = history->is_stopped && range.to == history->now;
    TRY(system_stats_name_file_systems(history->parts.system_stats));
    TRY(pipeline_slice(history->pipeline, range, &made));
    TRY(run_facts_narrow(made, range.from, range.to, range.takes_later));
    TRY(note_missing_names(history, made));
    if (!history->is_stopped)
        TRY(live_source_note_multiplexing(history->parts.source, made));
    const struct mark *first = find_mark(history, range.from), *last = find_mark(history, range.to);
    TRY(note_lost_calls(last->lost_calls - first->lost_calls, made));
    TRY(pipeline_finish_slice(history->pipeline, &first->tally, &last->tally, made));
    *slice = TAKE(made);
    return 0;
}

static int sweep_threads(struct history *history, uint64_t since)
{
    CLEANUP(thread_sweep_deinit) struct thread_sweep sweep;
    TRY(thread_sweep_begin(&sweep, history->profile));
    for (int pass = 0; pass < 2; pass++) {
        if (pass)
            thread_sweep_compact(&sweep, history->profile);
        pipeline_sweep_threads(history->pipeline, &sweep, since);
        command_lines_sweep_threads(history->parts.command_lines, &sweep);
    }
    live_source_forget_threads(history->parts.source);
    return 0;
}

static bool is_worth_a_sweep(size_t count, size_t kept)
{
    return count > kept + MAX(kept / 2, FEWEST_TO_SWEEP);
}

int history_forget(struct history *history, uint64_t mark)
{
    struct profile *profile = history->profile;
    const struct mark *oldest = find_mark(history, mark);
    history->marks.count -= oldest - history->marks.items;
    memmove(history->marks.items, oldest, history->marks.count * sizeof(*oldest));
    TRY(profile_drop_before(profile, mark));
    if (history->is_stopped)
        return 0;
    if (is_worth_a_sweep(profile->stacks.count, history->stacks_kept)) {
        TRY(pipeline_sweep_stacks(history->pipeline));
        history->stacks_kept = profile->stacks.count;
    }
    if (is_worth_a_sweep(profile->threads.count, history->threads_kept)) {
        TRY(sweep_threads(history, mark));
        history->threads_kept = profile->threads.count;
    }
    return 0;
}
