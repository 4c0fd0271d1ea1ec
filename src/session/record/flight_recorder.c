#include "session/record/flight_recorder.h"

#include "base/units.h"
#include "model/facts.h"

/* A snapshot goes on for this long after a stall, to show how the program got going again. */
#define AFTERMATH (100 * NS_PER_MS)
/* A stall that has not ended by twice the time to keep, or by this if it is more, is written as it
 * is. That bounds memory, and a deadlock gets its snapshot. */
#define LEAST_PATIENCE (30 * NS_PER_S)
/* In a storm of triggers, the pause between snapshots doubles from the first of these to the
 * second.
 */
#define SHORTEST_PAUSE (500 * NS_PER_MS)
#define LONGEST_PAUSE (3600 * NS_PER_S)
#define SHORTEST_CALM (60 * NS_PER_S)
#define JUDGEMENT_INTERVAL (500 * NS_PER_MS)

void flight_recorder_deinit(struct flight_recorder *flight)
{
    trigger_watch_deinit(&flight->watch);
}

static uint64_t earlier_by(uint64_t time, uint64_t length)
{
    return time - MIN(length, time);
}

static uint64_t patience(const struct flight_recorder *flight)
{
    uint64_t longest = flight->keep;
    vec_each(trigger, flight->watch.triggers)
        longest = MAX(longest, trigger->threshold);
    return MAX(2 * longest, LEAST_PATIENCE);
}

/* How much a snapshot shows before a stall that is about as long as the time to keep, or longer. */
static uint64_t lead(const struct flight_recorder *flight)
{
    return flight->keep / 10;
}

/* The unwritten hit that ended first, or NULL. One that is no longer doubtful is preferred. */
static const struct trigger_hit *first_unwritten(const struct flight_recorder *flight)
{
    const struct trigger_hit *first = NULL;
    vec_each(hit, &flight->watch.hits)
        if (!hit->is_written && (!first || (COMPARE(!!hit->doubtful_site, !!first->doubtful_site)
                                                ?: COMPARE(hit->end, first->end)) < 0))
            first = hit;
    return first;
}

static bool may_trigger(const struct flight_recorder *flight, uint64_t now)
{
    return now >= flight->last_triggered + flight->pause &&
           flight->consumer.wants_triggered(flight->consumer.context);
}

static uint64_t find_start(const struct flight_recorder *flight, uint64_t end, bool is_triggered)
{
    uint64_t start = earlier_by(end, flight->keep);
    vec_each(hit, &flight->watch.hits)
        if (is_triggered && !hit->is_written && hit->end <= end)
            start = MIN(start, earlier_by(hit->start, lead(flight)));
    return history_mark_before(flight->watch.history, start);
}

static int mark_hit(struct profile *slice, struct slice_range range, const struct trigger_hit *hit,
                    bool goes_on)
{
    if ((hit->doubtful_site && !hit->is_confirmed) || hit->end <= range.from ||
        hit->start >= range.to)
        return 0;
    struct profile_trigger row = {earlier_by(hit->start, range.from),
                                  (goes_on ? range.to : MIN(hit->end, range.to)) - range.from,
                                  .tid = hit->tid};
    row.condition = TRY(profile_add_string(slice, hit->trigger->text));
    row.flags = (hit->start < range.from ? TRIGGER_BEGAN_EARLIER : 0) |
                (goes_on || hit->end > range.to ? TRIGGER_GOES_ON : 0) |
                (hit->is_written ? TRIGGER_WAS_WRITTEN : 0);
    return vec_push(&slice->triggers, row);
}

static int mark_hits(struct flight_recorder *flight, struct slice_range range,
                     struct profile *slice)
{
    vec_each(hit, &flight->watch.hits)
        if (!hit->goes_on || !hit->is_written)
            TRY(mark_hit(slice, range, hit, hit->goes_on));
    vec_each(open, &flight->watch.open)
        if (open->trigger && open->end - open->start > open->trigger->threshold &&
            !trigger_watch_has_unwritten(&flight->watch, open))
            TRY(mark_hit(slice, range, open, true));
    return 0;
}

static int note_gaps(struct flight_recorder *flight, struct slice_range range,
                     struct profile *slice)
{
    char message[160];
    uint64_t missed = EXCHANGE(flight->missed, 0) + EXCHANGE(flight->watch.overflow, 0);
    snprintf(message, sizeof(message),
             "%s more waits or calls met a trigger since the previous snapshot, and are marked in "
             "none",
             format_count(missed).text);
    if (missed)
        TRY(profile_add_notice(slice, NOTICE_RUN, message,
                               "raise the trigger's time, so that it is met less often"));
    if (!range.from || range.to - range.from >= flight->keep)
        return 0;
    snprintf(message, sizeof(message),
             "only the last %s were kept, since more would have taken too much memory",
             format_duration(range.to - range.from).text);
    return profile_add_notice(slice, NOTICE_RUN, message, "lower -F, or use --no-waits");
}

static int describe(struct flight_recorder *flight, struct slice_range range, const char *reason,
                    struct profile *slice)
{
    TRY(fact_set_text(slice, FACT_SLICE_REASON, NULL, reason));
    TRY(mark_hits(flight, range, slice));
    vec_each(hit, &flight->watch.hits)
        hit->is_written |= !hit->doubtful_site && hit->start >= range.from && hit->end <= range.to;
    return note_gaps(flight, range, slice);
}

/* The history must be complete up to `end`. */
static int cut(struct flight_recorder *flight, uint64_t end, bool is_triggered,
               struct slice_range *range, struct profile **slice)
{
    TRY(trigger_watch_update(&flight->watch, true));
    *range = (struct slice_range){.from = find_start(flight, end, is_triggered), .to = end};
    TRY(history_slice(flight->watch.history, *range, slice));
    TRY(trigger_watch_judge(&flight->watch, *slice, range->from, end));
    /* A wait that turned out to be no stall may have made the slice longer. */
    uint64_t start = find_start(flight, end, is_triggered);
    if (start == range->from)
        return 0;
    profile_destroy(TAKE(*slice));
    range->from = start;
    return history_slice(flight->watch.history, *range, slice);
}

static int take_requested(struct flight_recorder *flight, uint64_t end)
{
    CLEANUP(cleanup_profile) struct profile *slice = NULL;
    struct slice_range range;
    flight->requested = 0;
    TRY(cut(flight, end, false, &range, &slice));
    TRY(describe(flight, range, "signal", slice));
    return flight->consumer.take(flight->consumer.context, TAKE(slice));
}

static void lengthen_pause(struct flight_recorder *flight, uint64_t now)
{
    bool was_calm = !flight->last_triggered ||
                    now - flight->last_triggered > MAX(4 * flight->pause, SHORTEST_CALM);
    flight->pause = was_calm ? 0 : MIN(MAX(2 * flight->pause, SHORTEST_PAUSE), LONGEST_PAUSE);
    flight->last_triggered = now;
}

static int take_triggered(struct flight_recorder *flight, uint64_t end)
{
    CLEANUP(cleanup_profile) struct profile *slice = NULL;
    struct slice_range range;
    uint64_t now = history_now(flight->watch.history);
    TRY(cut(flight, end, true, &range, &slice));
    flight->next_judgement = now + JUDGEMENT_INTERVAL;
    const struct trigger_hit *first = first_unwritten(flight);
    if (!first || first->doubtful_site || first->end > end)
        return 0;
    TRY(describe(flight, range, "trigger", slice));
    vec_each(hit, &flight->watch.hits)
        hit->is_written |= hit->end <= end;
    lengthen_pause(flight, now);
    return flight->consumer.take(flight->consumer.context, TAKE(slice));
}

/* Threads that were caught by the same stall as the first began to wait before it ended. Returns
 * when the last of them got going, or 0 while some still wait. */
static uint64_t end_of_stall(const struct flight_recorder *flight, const struct trigger_hit *first)
{
    uint64_t since = earlier_by(first->start, first->end - first->start), end = first->end;
    bool is_patient = history_now(flight->watch.history) < first->start + patience(flight);
    if (is_patient && trigger_watch_oldest_open(&flight->watch, since, false) < first->end)
        return 0;
    /* The waits of a pool's threads overlap without end. */
    vec_each(hit, &flight->watch.hits)
        if (!hit->is_written && hit->start < first->end &&
            (!hit->doubtful_site || hit->end < first->end + AFTERMATH))
            end = MAX(end, hit->end);
    return end;
}

/* Returns the mark at which the snapshot of a trigger should end, or 0 if none is due yet. */
static uint64_t await_trigger(struct flight_recorder *flight, uint64_t *next)
{
    struct history *history = flight->watch.history;
    uint64_t now = history_now(history);
    const struct trigger_hit *first = first_unwritten(flight);
    if (!first || (first->doubtful_site && now < flight->next_judgement) ||
        !may_trigger(flight, now))
        return 0;
    uint64_t end = end_of_stall(flight, first);
    /* After a pause, the snapshot also covers what happened in it. */
    uint64_t due = MAX(end + AFTERMATH, flight->last_triggered + flight->pause);
    if (first->doubtful_site)
        due = MAX(due, flight->next_judgement);
    return end ? history_await_mark(history, due, next) : 0;
}

static void drop_hits_before(struct flight_recorder *flight, uint64_t time)
{
    size_t kept = 0;
    vec_each(hit, &flight->watch.hits) {
        if (hit->end > time)
            flight->watch.hits.items[kept++] = *hit;
        else
            flight->missed += !hit->is_written && !hit->doubtful_site;
    }
    flight->watch.hits.count = kept;
}

/* The oldest moment that a snapshot may still need. */
static uint64_t find_horizon(const struct flight_recorder *flight, uint64_t now)
{
    uint64_t oldest = now, since = earlier_by(now, patience(flight) + flight->keep);
    if (may_trigger(flight, now)) {
        oldest = MIN(oldest, trigger_watch_oldest_open(&flight->watch, since, true));
        vec_each(hit, &flight->watch.hits)
            oldest = hit->is_written ? oldest : MIN(oldest, hit->start);
    }
    const struct trigger_hit *first = may_trigger(flight, now) ? first_unwritten(flight) : NULL;
    uint64_t end = MIN(flight->requested ?: now, first ? first->end : now);
    /* A wait for a CPU is seen only once it is over, and any other wait a mark after its start. */
    uint64_t unseen = 0;
    vec_each(trigger, flight->watch.triggers)
        unseen = MAX(unseen, 2 * trigger->threshold);
    return MIN(earlier_by(end, MAX(flight->keep, unseen)), earlier_by(oldest, lead(flight)));
}

static int forget(struct flight_recorder *flight, uint64_t now)
{
    struct history *history = flight->watch.history;
    bool is_full = history_is_full(history);
    if (now < flight->next_forgetting && !is_full)
        return 0;
    flight->next_forgetting = now + MAX(flight->keep / 8, AFTERMATH);
    TRY(trigger_watch_update(&flight->watch, true));
    uint64_t horizon = find_horizon(flight, now), oldest = history_mark_before(history, 0);
    if (is_full)
        horizon = MAX(horizon, oldest + (now - oldest) / 4);
    horizon = history_mark_before(history, horizon);
    if (horizon == oldest)
        return 0;
    drop_hits_before(flight, horizon);
    TRY(history_forget(history, horizon));
    trigger_watch_rewind(&flight->watch);
    return 0;
}

int flight_recorder_step(struct flight_recorder *flight, bool is_requested, uint64_t *next)
{
    struct history *history = flight->watch.history;
    uint64_t now = history_now(history);
    if (is_requested && !flight->requested)
        flight->requested = now + 1;
    bool has_seen_all = TRY(trigger_watch_update(&flight->watch, false));
    if (has_seen_all)
        TRY(trigger_watch_give_up(&flight->watch, earlier_by(now, patience(flight))));
    uint64_t requested =
        flight->requested ? history_await_mark(history, flight->requested, next) : 0;
    uint64_t triggered = has_seen_all ? await_trigger(flight, next) : 0;
    if ((requested || triggered) && flight->consumer.has_room(flight->consumer.context) &&
        TRY(history_complete(history, MAX(requested, triggered), next))) {
        if (triggered)
            TRY(take_triggered(flight, triggered));
        if (requested)
            TRY(take_requested(flight, requested));
    }
    return has_seen_all || history_is_full(history) ? forget(flight, now) : 0;
}

int flight_recorder_finish(struct flight_recorder *flight, struct profile **last)
{
    struct history *history = flight->watch.history;
    uint64_t end = history_now(history), never = UINT64_MAX;
    TRY(trigger_watch_update(&flight->watch, true));
    flight->next_judgement = 0;
    for (uint64_t due; (due = await_trigger(flight, &never)) && due < end;) {
        TRY(take_triggered(flight, due));
        flight->next_judgement = 0;
    }
    if (flight->requested)
        TRY(take_requested(flight, history_await_mark(history, flight->requested, &never)));
    struct slice_range range;
    TRY(cut(flight, end, may_trigger(flight, end), &range, last));
    drop_hits_before(flight, range.from);
    return describe(flight, range, "end", *last);
}
