#include "session/record/trigger_watch.h"

#include <string.h>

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

/* Whether the innermost Python function is not one of the library's ways to wait for work. Then the
 * program itself is taking a lock, or else reading from a SimpleQueue. */
static bool is_in_own_python(const struct profile *profile, uint32_t stack)
{
    static const char *const library[] = {"(threading.py)", "(queue.py)", "(concurrent/",
                                          "(multiprocessing/", NULL};
    for (; stack; stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame = profile_stack_frame(profile, stack);
        const char *name =
            frame->symbol_count
                ? profile_text(profile, profile_frame_symbol(profile, frame, 0)->function)
                : "";
        if (!strstr(name, ".py)") && !strstr(name, " (<string>)"))
            continue;
        const char *const *file = library;
        while (*file && !strstr(name, *file))
            file++;
        return !*file;
    }
    return false;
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
    wait->is_python_lock = sign == SIGN_FUTEX && is_in_own_python(profile_of(watch), row->stack);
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
    wait.goes_on = false;
    wait.doubtful_site = wait.is_confirmed ? 0 : wait.doubtful_site;
    bool was_given_up = wait.is_written && wait.trigger && !wait.doubtful_site;
    return is_hit(&wait) || was_given_up ? add_hit(watch, &wait) : 0;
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
    bool is_blocked = row->state != STATE_RUNQUEUE;
    bool is_next_piece = open && is_blocked &&
                         MAX(open->end, row->time) - MIN(open->end, row->time) <= WAIT_ROUNDING;
    if (open && is_blocked && !is_next_piece && row->time >= open->end) {
        TRY(close_wait(watch, open));
        open = NULL;
    }
    bool may_matter = is_next_piece || (row->wake == WAKE_NOT_YET && !open) ||
                      row->weight * NS_PER_US > trigger_shortest_wait(watch->triggers);
    if (!may_matter)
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

/* Each mark adds a piece to every wait that goes on. One that got none is over, though its last
 * piece never came: its thread was killed, that piece was too short for a row, or a record was
 * lost. */
static int close_stale_waits(struct trigger_watch *watch)
{
    uint64_t mark = history_mark_before(watch->history, UINT64_MAX);
    if (EXCHANGE(watch->checked_mark, mark) == mark)
        return 0;
    for (size_t i = watch->open.count; i--;)
        if (watch->open.items[i].end + 2 * PUBLICATION_DELAY < mark)
            TRY(close_wait(watch, &watch->open.items[i]));
    return 0;
}

int trigger_watch_update(struct trigger_watch *watch, bool impatient)
{
    const struct profile *profile = profile_of(watch);
    TRY(take_slow_calls(watch));
    if (!trigger_shortest_wait(watch->triggers))
        return true;
    for (; watch->seen < profile->samples.count; watch->seen++) {
        const struct profile_sample *row = &profile->samples.items[watch->seen];
        if (sample_is_wait(row) && !row->span && !TRY(take_row(watch, row, impatient)))
            return false;
    }
    TRY(close_stale_waits(watch));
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

bool trigger_watch_has_unwritten(const struct trigger_watch *watch, const struct trigger_hit *open)
{
    vec_each(hit, &watch->hits)
        if (!hit->is_written && hit->tid == open->tid && hit->start == open->start)
            return true;
    return false;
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

/* The slice's longest waits, which are worked out when first needed. */
struct judge {
    struct run_history history;
    uint64_t from;
    bool is_ready;
    struct stalls stalls;
    struct map habits; /* by site: whether a thread seldom waited there */
};

static void judge_deinit(struct judge *judge)
{
    stalls_deinit(&judge->stalls);
    run_history_deinit(&judge->history);
    map_deinit(&judge->habits);
}

static bool is_listed(const struct judge *judge, const struct trigger_hit *hit)
{
    const struct profile *slice = judge->history.profile;
    uint64_t middle = hit->end - (hit->end - MAX(hit->start, judge->from)) / 2 - judge->from;
    vec_each(stall, &judge->stalls)
        if (stall->start <= middle && middle < stall->end && stall->facts.cause == WAIT_LOCK &&
            slice->threads.items[slice->samples.items[stall->sample].thread].tid == hit->tid)
            return true;
    return false;
}

/* Whether the thread had spent most of its time before this wait on other things than such waits.
 * That also holds for a stall so long that the report would take it for idleness. */
static bool had_seldom_waited(const struct judge *judge, const struct trigger_hit *hit)
{
    enum {
        LEAST_US = 20000
    };
    const struct profile *slice = judge->history.profile;
    uint64_t all = 0, alike = 0;
    vec_each(row, &slice->samples) {
        if (judge->from + row->time + WAIT_ROUNDING >= hit->start ||
            slice->threads.items[row->thread].tid != hit->tid ||
            slice->events.items[row->event].unit != UNIT_MICROSECONDS)
            continue;
        const struct wait_facts *facts =
            &judge->history.schedule.causes.of.items[row - slice->samples.items];
        /* A thread that has only just started may have spent long on these. */
        if (facts->cause == WAIT_RUNQUEUE || facts->is_contention)
            continue;
        all += row->weight;
        alike += facts->cause == WAIT_LOCK ? row->weight : 0;
    }
    return all >= LEAST_US && alike < all / 2;
}

static int is_stall(struct judge *judge, const struct trigger_hit *hit)
{
    enum {
        MOST_STALLS = 200
    };
    if (hit->is_confirmed || hit->end <= judge->from)
        return hit->is_confirmed;
    if (!EXCHANGE(judge->is_ready, true))
        TRY(stalls_find(&judge->history, &(struct view_options){0}, MOST_STALLS, &judge->stalls));
    bool listed = is_listed(judge, hit);
    if (listed || !hit->is_python_lock)
        return listed;
    int habit = map_get(&judge->habits, hit->doubtful_site, 0);
    return habit >= 0
               ? habit
               : map_put(&judge->habits, hit->doubtful_site, 0, had_seldom_waited(judge, hit));
}

int trigger_watch_judge(struct trigger_watch *watch, const struct profile *slice, uint64_t from,
                        uint64_t to)
{
    CLEANUP(judge_deinit) struct judge judge = {{.profile = slice}, .from = from};
    CLEANUP(map_deinit) struct map judged = {0};
    size_t kept = 0;
    vec_each(hit, &watch->hits) {
        uint64_t site = hit->doubtful_site;
        if (site && (hit->end <= to || hit->goes_on)) {
            bool stalls = TRY(is_stall(&judge, hit));
            int acquittals = MAX(map_get(&watch->acquittals, site, 0), 0);
            if (stalls || map_get(&judged, site, 0) < 0)
                TRY(map_put(&watch->acquittals, site, 0, stalls ? 0 : acquittals + 1));
            TRY(map_put(&judged, site, 0, 0));
            if (!stalls)
                continue;
            hit->doubtful_site = 0;
        }
        watch->hits.items[kept++] = *hit;
    }
    watch->hits.count = kept;
    vec_each(open, &watch->open)
        if (open->is_python_lock && !open->is_confirmed && open->trigger &&
            open->end - open->start > open->trigger->threshold)
            open->is_confirmed = TRY(is_stall(&judge, open));
    return 0;
}
