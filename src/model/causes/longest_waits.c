#include "model/causes/longest_waits.h"

#include "base/key_totals.h"
#include "model/causes/blame.h"
#include "model/causes/critical_path.h"

/* Shorter waits often lack a stack, and the summary says how much of their time does. */
#define SHORTEST_UNJUDGED (10 * NS_PER_MS)

/* How a thread's waits at one site add up. */
struct habit {
    uint64_t ns;
    size_t count;
};

struct finder {
    const struct schedule *schedule;
    VEC(bool) is_shown;    /* by sample: the options keep it */
    VEC(bool) is_critical; /* by sample: most of it is on the critical path */
    VEC(struct habit) habits;
    struct map habit_index; /* of the present track, by site */
    struct map marked;      /* a snapshot's stalls, by their last microsecond and their tid */
};

static void finder_deinit(struct finder *finder)
{
    vec_deinit(&finder->is_shown);
    vec_deinit(&finder->is_critical);
    vec_deinit(&finder->habits);
    map_deinit(&finder->habit_index);
    map_deinit(&finder->marked);
}

static int mark_shown(struct finder *finder, const struct view_options *options)
{
    TRY(vec_extend(&finder->is_shown, finder->schedule->profile->samples.count));
    if (!options->thread && !options->focus && !options->time.from && !options->time.to) {
        vec_each(shown, &finder->is_shown)
            *shown = true;
        return 0;
    }
    CLEANUP(view_deinit) struct view view = {0};
    TRY(view_init(&view, finder->schedule->profile,
                  &(struct view_options){VIEW_WAIT, .thread = options->thread,
                                         .focus = options->focus, .time = options->time,
                                         .with_entries = true}));
    vec_each(entry, &view.entries)
        finder->is_shown.items[entry->sample] = true;
    return 0;
}

static int mark_critical(struct finder *finder, const struct charges *path)
{
    const struct profile *profile = finder->schedule->profile;
    TRY(vec_extend(&finder->is_critical, profile->samples.count));
    if (!path->list.count || critical_path_bides_time(path))
        return 0;
    vec_each(charge, &path->list)
        if (charge->sample >= 0)
            finder->is_critical.items[charge->sample] =
                charge->ns / NS_PER_US >= profile->samples.items[charge->sample].weight / 2;
    return 0;
}

static int add_habits(struct finder *finder, const struct slots *waits)
{
    vec_each(wait, waits) {
        const struct profile_sample *sample = slot_sample(finder->schedule, wait);
        uint32_t site = slot_facts(finder->schedule, wait)->site;
        int index = map_get(&finder->habit_index, site, 0);
        if (index < 0)
            index = TRY(map_put(&finder->habit_index, site, 0,
                                TRY(vec_push(&finder->habits, (struct habit){0}))));
        if (sample->state == STATE_RUNQUEUE)
            continue;
        finder->habits.items[index].ns += sample->weight * NS_PER_US;
        finder->habits.items[index].count +=
            sample->wake == WAKE_NOT_YET ? 0 : MAX(sample->pooled, 1);
    }
    return 0;
}

static bool is_marked(const struct finder *finder, const struct slot *wait)
{
    const struct profile_sample *sample = slot_sample(finder->schedule, wait);
    uint32_t tid = finder->schedule->profile->threads.items[sample->thread].tid;
    uint64_t end = sample_wait_end(sample) / NS_PER_US;
    return map_get(&finder->marked, end, tid) >= 0 || map_get(&finder->marked, end + 1, tid) >= 0;
}

static bool is_stall(const struct finder *finder, const struct track *track,
                     const struct slot *wait)
{
    enum {
        OFTEN = 8
    };
    const struct wait_facts *facts = slot_facts(finder->schedule, wait);
    if (facts->is_contention || facts->cause == WAIT_DISK || is_marked(finder, wait))
        return true;
    if (facts->is_idle)
        return false;
    if (finder->is_critical.items[wait->sample] || facts->is_for_reply)
        return facts->cause != WAIT_CHILD || !facts->has_waker;
    const struct habit *habit =
        &finder->habits.items[map_get(&finder->habit_index, facts->site, 0)];
    uint64_t half_life = (track->end - track->start) / 2;
    if (facts->cause == WAIT_RUNQUEUE)
        return track->asleep < half_life;
    bool is_unexplained =
        facts->cause == WAIT_UNKNOWN || (facts->cause == WAIT_LOCK && !facts->has_waker);
    if (is_unexplained && track->unoccupied + track->asleep >= half_life)
        return false;
    if (facts->cause == WAIT_SLEEP)
        return MAX(track->asleep, habit->ns) < half_life;
    bool never_ended = wait->end + NS_PER_MS > track->end; /* or only by the exit */
    return facts->cause != WAIT_CHILD && habit->ns < half_life && !never_ended &&
           (facts->cause != WAIT_LOCK || (habit->count < OFTEN && track->unoccupied < half_life));
}

static void note_if_unjudged(const struct wait_facts *facts, uint64_t length, struct stalls *stalls)
{
    if (facts->cause != WAIT_UNKNOWN || facts->is_idle || length < SHORTEST_UNJUDGED)
        return;
    stalls->unjudged++;
    stalls->longest_unjudged = MAX(stalls->longest_unjudged, length);
}

static int add_track(struct finder *finder, const struct track *track, struct stalls *stalls)
{
    const struct schedule *schedule = finder->schedule;
    map_deinit(&finder->habit_index);
    finder->habits.count = 0;
    TRY(add_habits(finder, &track->waits));
    TRY(add_habits(finder, &track->pools));
    bool is_shown = false;
    vec_each(wait, &track->waits) {
        is_shown |= finder->is_shown.items[wait->sample];
        if (slot_sample(schedule, wait)->wake == WAKE_NOT_YET && wait < vec_last(&track->waits) &&
            wait[1].start == wait->end)
            continue;
        if (!EXCHANGE(is_shown, false))
            continue;
        uint64_t start = track_wait_start(schedule, track, wait);
        if (is_stall(finder, track, wait))
            TRY(vec_push(stalls, (struct stall){start, wait->end, .sample = wait->sample}));
        else
            note_if_unjudged(slot_facts(schedule, wait), wait->end - start, stalls);
    }
    return 0;
}

static int compare_stalls(const void *left, const void *right)
{
    const struct stall *a = left, *b = right;
    int order = COMPARE(b->end - b->start, a->end - a->start);
    return order ? order : COMPARE(a->sample, b->sample);
}

static void keep_longest(struct stalls *stalls, size_t limit)
{
    vec_sort(stalls, compare_stalls);
    stalls->count = MIN(stalls->count, limit);
}

/* Leaves only the charges of the thread that has most of them, and returns one of its rows. */
static int keep_heaviest_thread(const struct profile *profile, struct charges *charges)
{
    CLEANUP(key_totals_deinit) struct key_totals threads = {0};
    uint32_t heaviest = 0;
    vec_each(charge, &charges->list)
        if (TRY(key_totals_add(&threads, thread_identity(profile, charge->row.thread), charge->ns)))
            heaviest = charge->row.thread;
    vec_each(charge, &charges->list)
        if (thread_identity(profile, charge->row.thread) != thread_identity(profile, heaviest))
            charge->ns = 0;
    return (int)heaviest;
}

int stall_explain(const struct schedule *schedule, struct stall *stall)
{
    const struct profile *profile = schedule->profile;
    const struct profile_sample *wait = &profile->samples.items[stall->sample];
    stall->facts = schedule->causes.of.items[stall->sample];
    TRY(hot_path_find(profile, &(struct charge){*wait, .ns = 1}, 1, &stall->path));
    if (!stall->facts.has_waker)
        return 0;
    CLEANUP(charges_deinit) struct charges charges;
    charges_init(&charges, schedule, 0, 0);
    TRY(blame_charge_wait(&charges, thread_identity(profile, wait->thread), stall->start,
                          stall->end));
    size_t known = 0;
    vec_each(charge, &charges.list)
        if (charge->row.stack != charges.unknown_waker)
            charges.list.items[known++] = *charge;
    charges.list.count = known;
    stall->is_traced = charges.inferred < (stall->end - stall->start) / 2;
    stall->holder = charges.list.count ? (uint32_t)TRY(keep_heaviest_thread(profile, &charges))
                                       : stall->facts.waker;
    /* Another wait's stack is a fair guess in a sum, but not for one holder. */
    vec_each(charge, &charges.list)
        if (profile_stack_ends_in(profile, charge->row.stack, INFERRED))
            charge->row.stack = 0;
    return hot_path_find(profile, charges.list.items, charges.list.count, &stall->holder_path);
}

int stalls_find(struct run_history *history, const struct view_options *options, size_t limit,
                struct stalls *stalls)
{
    TRY(schedule_check(history->profile));
    TRY(run_history_build(history));
    const struct schedule *schedule = &history->schedule;
    CLEANUP(finder_deinit) struct finder finder = {.schedule = schedule};
    TRY(mark_shown(&finder, options));
    vec_each(trigger, &history->profile->triggers)
        TRY(map_put(&finder.marked, trigger->end / NS_PER_US, trigger->tid, 0));
    TRY(mark_critical(&finder, &history->path));
    vec_each(track, &schedule->tracks) {
        TRY(add_track(&finder, track, stalls));
        if (stalls->count / 2 > limit)
            keep_longest(stalls, limit);
    }
    keep_longest(stalls, limit);
    vec_each(stall, stalls)
        TRY(stall_explain(schedule, stall));
    return 0;
}

void stalls_deinit(struct stalls *stalls)
{
    vec_each(stall, stalls) {
        hot_path_deinit(&stall->path);
        hot_path_deinit(&stall->holder_path);
    }
    vec_deinit(stalls);
}
