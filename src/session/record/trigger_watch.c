#include "session/record/trigger_watch.h"

#include "model/causes/longest_waits.h"
#include "session/probes/calls.h"

enum {
    MOST_HITS = 10000,
    MOST_ACQUITTALS = 3, /* after which the waits at a site are taken to be its daily business */
};

void trigger_watch_deinit(struct trigger_watch *watch)
{
    vec_deinit(&watch->hits);
    vec_deinit(&watch->open);
    map_deinit(&watch->open_index);
    map_deinit(&watch->acquittals);
    wait_signs_deinit(&watch->signs);
}

static struct profile *profile_of(const struct trigger_watch *watch)
{
    return live_source_profile(history_source(watch->history));
}

static struct pipeline *pipeline_of(const struct trigger_watch *watch)
{
    return live_source_pipeline(history_source(watch->history));
}

static bool is_hit(const struct trigger_hit *wait)
{
    return wait->trigger && !wait->is_written && wait->end - wait->start > wait->trigger->threshold;
}

static int add_hit(struct trigger_watch *watch, const struct trigger_hit *hit)
{
    if (watch->hits.count < MOST_HITS)
        return vec_push(&watch->hits, *hit);
    watch->overflow += !hit->doubtful_site;
    return 0;
}

/* Frames keep their ids for the whole run, and stacks do not. */
static uint64_t site_of(const struct profile *profile, uint32_t stack)
{
    uint64_t hash = 0;
    for (; stack; stack = profile->stacks.items[stack].parent) {
        uint32_t kind = profile->modules.items[profile_stack_frame(profile, stack)->module].kind;
        if (kind != MODULE_KERNEL && kind != MODULE_MARKER)
            hash = hash_mix(hash, profile->stacks.items[stack].frame);
    }
    return hash | 1;
}

/* A piece that shows nothing leaves the wait as the earlier ones made it. */
static int classify(struct trigger_watch *watch, const struct profile_sample *row,
                    struct trigger_hit *wait)
{
    if (row->state == STATE_RUNQUEUE || row->state == STATE_WAIT_DISK) {
        wait->trigger = trigger_for_cause(watch->triggers,
                                          row->state == STATE_RUNQUEUE ? WAIT_RUNQUEUE : WAIT_DISK);
        return 0;
    }
    watch->signs.profile = profile_of(watch);
    enum wait_sign sign = TRY(wait_sign_of(&watch->signs, row->stack));
    if (sign == SIGN_NONE)
        return 0;
    wait->doubtful_site = sign == SIGN_FUTEX ? site_of(profile_of(watch), row->stack) : 0;
    bool may_be_lock = sign == SIGN_LOCK ||
                       (sign == SIGN_FUTEX && row->wake != WAKE_TIMER &&
                        map_get(&watch->acquittals, wait->doubtful_site, 0) < MOST_ACQUITTALS);
    wait->trigger = may_be_lock ? trigger_for_cause(watch->triggers, WAIT_LOCK) : NULL;
    return 0;
}

static int close_wait(struct trigger_watch *watch, struct trigger_hit *open)
{
    struct trigger_hit wait = *open;
    *open = watch->open.items[--watch->open.count];
    TRY(map_put(&watch->open_index, open->tid, 0, open - watch->open.items));
    map_remove(&watch->open_index, wait.tid, 0);
    return is_hit(&wait) ? add_hit(watch, &wait) : 0;
}

static struct trigger_hit *find_open(const struct trigger_watch *watch, uint32_t tid)
{
    int index = map_get(&watch->open_index, tid, 0);
    return index < 0 ? NULL : &watch->open.items[index];
}

/* Returns false if the row must wait for its names. */
static int take_row(struct trigger_watch *watch, const struct profile_sample *row, bool impatient)
{
    uint32_t tid = profile_of(watch)->threads.items[row->thread].tid;
    struct trigger_hit *open = find_open(watch, tid);
    bool is_single_wait = sample_is_wait(row) && !row->span;
    bool is_next_piece = open && is_single_wait && row->state != STATE_RUNQUEUE &&
                         MAX(open->end, row->time) - MIN(open->end, row->time) <= WAIT_ROUNDING;
    /* The last piece may have been too short for a row, or its record may have been lost. */
    if (open && !is_next_piece && row->time + WAIT_ROUNDING >= open->end) {
        TRY(close_wait(watch, open));
        open = NULL;
    }
    bool may_matter = is_next_piece || (row->wake == WAKE_NOT_YET && !open) ||
                      row->weight * NS_PER_US > trigger_shortest_wait(watch->triggers);
    if (!is_single_wait || !may_matter)
        return true;
    if (!impatient && !pipeline_has_named(pipeline_of(watch), row->stack))
        return false;
    struct trigger_hit alone = {.start = row->time, .tid = tid};
    struct trigger_hit *wait = is_next_piece ? open : &alone;
    wait->end = sample_wait_end(row);
    TRY(classify(watch, row, wait));
    if (row->wake == WAKE_NOT_YET && !open)
        TRY(map_put(&watch->open_index, tid, 0, TRY(vec_push(&watch->open, alone))));
    else if (row->wake != WAKE_NOT_YET && is_next_piece)
        TRY(close_wait(watch, open));
    else if (!is_next_piece && is_hit(&alone))
        TRY(add_hit(watch, &alone));
    return true;
}

static int take_slow_calls(struct trigger_watch *watch)
{
    struct calls *calls = live_source_calls(history_source(watch->history));
    vec_each(call, &calls->slow) {
        struct trigger_hit hit = {call->trigger, history_time_of(watch->history, call->start),
                                  history_time_of(watch->history, call->end), .tid = call->tid};
        TRY(add_hit(watch, &hit));
    }
    calls->slow.count = 0;
    return 0;
}

/* A thread that is killed while it waits leaves a wait without a last piece. */
static int close_waits_of_ended(struct trigger_watch *watch)
{
    for (size_t i = watch->open.count; i--;) {
        struct trigger_hit *open = &watch->open.items[i];
        const struct task *task = pipeline_find_task(pipeline_of(watch), open->tid);
        if (!task || (!task->process &&
                      history_time_of(watch->history, task->ended) <= open->end + WAIT_ROUNDING)) {
            open->goes_on = open->end + WAIT_ROUNDING >= history_now(watch->history);
            TRY(close_wait(watch, open));
        }
    }
    return 0;
}

int trigger_watch_update(struct trigger_watch *watch, bool impatient)
{
    const struct profile *profile = profile_of(watch);
    TRY(take_slow_calls(watch));
    if (!trigger_shortest_wait(watch->triggers) || watch->seen == profile->samples.count)
        return true;
    bool has_waits = false;
    for (; watch->seen < profile->samples.count; watch->seen++) {
        const struct profile_sample *row = &profile->samples.items[watch->seen];
        has_waits |= sample_is_wait(row);
        if (!TRY(take_row(watch, row, impatient)))
            return false;
    }
    if (has_waits)
        TRY(close_waits_of_ended(watch));
    return true;
}

void trigger_watch_rewind(struct trigger_watch *watch)
{
    watch->seen = profile_of(watch)->samples.count;
    watch->signs.by_stack.count = 0;
}

int trigger_watch_give_up(struct trigger_watch *watch, uint64_t time)
{
    vec_each(open, &watch->open) {
        if (open->start >= time || !is_hit(open))
            continue;
        open->goes_on = true;
        TRY(add_hit(watch, open));
        open->is_written = true;
    }
    return 0;
}

bool trigger_watch_is_open(const struct trigger_watch *watch, const struct trigger_hit *hit)
{
    const struct trigger_hit *open = find_open(watch, hit->tid);
    return open && open->start == hit->start;
}

uint64_t trigger_watch_oldest_open(const struct trigger_watch *watch, uint64_t since,
                                   bool with_doubtful)
{
    uint64_t call = calls_oldest_open(live_source_calls(history_source(watch->history)),
                                      history_on_clock(watch->history, since));
    uint64_t oldest = call == UINT64_MAX ? call : history_time_of(watch->history, call);
    vec_each(open, &watch->open)
        if (open->trigger && !open->is_written && open->start >= since &&
            (with_doubtful || !open->doubtful_site))
            oldest = MIN(oldest, open->start);
    return oldest;
}

static bool is_listed(const struct stalls *stalls, const struct profile *slice, uint64_t from,
                      const struct trigger_hit *hit)
{
    uint64_t middle = hit->end - (hit->end - MAX(hit->start, from)) / 2 - from;
    vec_each(stall, stalls)
        if (stall->start <= middle && middle < stall->end && stall->facts.cause == WAIT_LOCK &&
            slice->threads.items[slice->samples.items[stall->sample].thread].tid == hit->tid)
            return true;
    return false;
}

int trigger_watch_judge(struct trigger_watch *watch, const struct profile *slice, uint64_t from,
                        uint64_t to)
{
    enum {
        MOST_STALLS = 200
    };
    CLEANUP(run_history_deinit) struct run_history history = {.profile = slice};
    CLEANUP(stalls_deinit) struct stalls stalls = {0};
    CLEANUP(map_deinit) struct map judged = {0};
    size_t kept = 0;
    vec_each(hit, &watch->hits) {
        uint64_t site = hit->doubtful_site;
        if (site && hit->end <= to) {
            if (!history.is_built)
                TRY(stalls_find(&history, &(struct view_options){0}, MOST_STALLS, &stalls));
            bool is_stall = hit->end > from && is_listed(&stalls, slice, from, hit);
            int acquittals = MAX(map_get(&watch->acquittals, site, 0), 0);
            if (is_stall || map_get(&judged, site, 0) < 0)
                TRY(map_put(&watch->acquittals, site, 0, is_stall ? 0 : acquittals + 1));
            TRY(map_put(&judged, site, 0, 0));
            if (!is_stall)
                continue;
            hit->doubtful_site = 0;
        }
        watch->hits.items[kept++] = *hit;
    }
    watch->hits.count = kept;
    return 0;
}
