#include "model/analysis/elapsed.h"

#include "model/causes/critical_path.h"
#include "model/facts.h"

/* A critical path with more than this in waits that lead nowhere is not relied on. */
#define MOST_UNEXPLAINED 0.25

static const struct wait_facts *facts_of(const struct elapsed *elapsed, size_t sample)
{
    return &elapsed->schedule->causes.of.items[sample];
}

static double length_of(const struct profile_sample *wait)
{
    return (double)wait->weight * NS_PER_US;
}

static enum use use_of_wait(const struct elapsed *elapsed, size_t sample)
{
    static const enum use uses[WAIT_CAUSE_COUNT] = {
        [WAIT_UNKNOWN] = USE_UNEXPLAINED, [WAIT_LOCK] = USE_UNEXPLAINED,
        [WAIT_SLEEP] = USE_SLEEP,         [WAIT_IO] = USE_IO,
        [WAIT_CHILD] = USE_UNEXPLAINED,   [WAIT_DISK] = USE_DISK,
        [WAIT_RUNQUEUE] = USE_RUNQUEUE};
    const struct wait_facts *facts = facts_of(elapsed, sample);
    if (elapsed->profile->samples.items[sample].state == STATE_WAIT_UNKNOWN)
        return USE_UNKNOWN_KIND;
    return facts->is_contention ? USE_LOCK : facts->is_idle ? USE_IDLE : uses[facts->cause];
}

/* The path charges a wait that has a waker only from the wake-up on. By then the child is freeing
 * its memory, or the thread is on its way to a CPU. */
static enum use use_of_charge(const struct elapsed *elapsed, const struct charge *charge)
{
    if (!sample_is_wait(&charge->row))
        return USE_CPU;
    const struct wait_facts *facts = facts_of(elapsed, charge->sample);
    if (facts->has_waker && !charge->row.span)
        return facts->cause == WAIT_CHILD ? USE_CPU : USE_RUNQUEUE;
    return use_of_wait(elapsed, charge->sample);
}

/* Marks the threads that spend nearly all of a long life asleep. */
static int find_timers(const struct elapsed *elapsed, bool *is_timer)
{
    const struct profile *profile = elapsed->profile;
    AUTO_FREE double *lived = calloc(profile->threads.count, sizeof(*lived));
    AUTO_FREE double *slept = calloc(profile->threads.count, sizeof(*slept));
    if (!lived || !slept)
        return error_no_memory();
    vec_each(life, &profile->lives)
        lived[thread_identity(profile, life->thread)] += (double)(life->end - life->start);
    vec_each(sample, &profile->samples)
        if (facts_of(elapsed, sample - profile->samples.items)->cause == WAIT_SLEEP)
            slept[thread_identity(profile, sample->thread)] += length_of(sample);
    for (size_t i = 0; i < profile->threads.count; i++) {
        uint32_t id = thread_identity(profile, i);
        is_timer[i] = lived[id] >= 0.75 * elapsed->ns && slept[id] >= 0.8 * lived[id];
    }
    return 0;
}

/* Which waits are most likely to have held up a run that stood still; the lowest rank first. */
static int rank_of(const struct elapsed *elapsed, size_t id, const bool *is_timer)
{
    const struct profile_sample *wait = &elapsed->profile->samples.items[id];
    const struct wait_facts *facts = facts_of(elapsed, id);
    enum use use = use_of_wait(elapsed, id);
    bool leads_on = facts->has_waker || facts->cause == WAIT_CHILD;
    if (!sample_is_wait(wait) || use == USE_RUNQUEUE)
        return -1;
    if (wait->stalled && !is_timer[wait->thread] && !leads_on)
        return 0;
    if (leads_on)
        return 4;
    if (use == USE_IDLE || use == USE_IO || use == USE_LOCK)
        return 1;
    return use == USE_SLEEP ? 2 : 3;
}

/* In a run that ended by itself, a long sleep that the others came to wait for was on the critical
 * path from its start, although that path could not be followed. */
static bool counts_whole(const struct elapsed *elapsed, size_t id)
{
    const struct profile_sample *wait = &elapsed->profile->samples.items[id];
    return elapsed->path->list.count && facts_of(elapsed, id)->cause == WAIT_SLEEP && !wait->span &&
           length_of(wait) >= elapsed->ns / 10 && wait->stalled >= wait->weight / 10;
}

/* Time in which every thread was blocked goes to the wait that ended it. A thread on a timer ends
 * most such times without being their cause, and the last one may not have ended at all. That time
 * goes to the other waits, by their rank and as far as they were long enough. */
static int share_stalls(struct elapsed *elapsed)
{
    enum {
        RANKS = 5
    };
    const struct profile *profile = elapsed->profile;
    const struct profile_sample *samples = profile->samples.items;
    AUTO_FREE bool *is_timer = calloc(profile->threads.count, sizeof(*is_timer));
    if (!is_timer)
        return error_no_memory();
    TRY(find_timers(elapsed, is_timer));
    TRY(vec_extend(&elapsed->stalled, profile->samples.count));
    double *stalled = elapsed->stalled.items, left = elapsed->all_waiting;
    double room[RANKS] = {0}, filled[RANKS];
    for (size_t i = 0; i < elapsed->stalled.count; i++) {
        int rank = rank_of(elapsed, i, is_timer);
        if (rank < 0)
            continue;
        stalled[i] = is_timer[samples[i].thread] ? 0 : (double)samples[i].stalled * NS_PER_US;
        left -= stalled[i];
        room[rank] += MAX(length_of(&samples[i]) - stalled[i], 0);
    }
    for (size_t rank = 0; rank < RANKS; rank++) {
        filled[rank] = left > 0 && room[rank] > 0 ? MIN(left / room[rank], 1) : 0;
        left -= filled[rank] * room[rank];
    }
    for (size_t i = 0; i < elapsed->stalled.count; i++) {
        int rank = rank_of(elapsed, i, is_timer);
        if (rank == 0 && counts_whole(elapsed, i))
            stalled[i] = length_of(&samples[i]);
        else if (rank >= 0)
            stalled[i] += filled[rank] * MAX(length_of(&samples[i]) - stalled[i], 0);
    }
    return 0;
}

/* The time that the threads were not blocked, or were waiting for a disk, in ns. */
struct activity {
    double running, runqueue, disk, all;
};

static struct activity add_up(struct elapsed *elapsed)
{
    const struct profile *profile = elapsed->profile;
    struct activity sum = {0};
    double kernel = 0;
    vec_each(life, &profile->lives) {
        sum.running += (double)life->in_state[STATE_RUNNING];
        sum.runqueue += (double)life->in_state[STATE_RUNQUEUE];
        sum.disk += (double)life->in_state[STATE_WAIT_DISK];
        kernel += (double)life->kernel;
    }
    sum.all = sum.running + sum.runqueue + sum.disk;
    elapsed->kernel_part = sum.running > 0 ? kernel / sum.running : 0;
    uint64_t user, system;
    if (fact_number(profile, FACT_USER, NULL, &user) &&
        fact_number(profile, FACT_SYSTEM, NULL, &system) && user + system)
        elapsed->kernel_part = (double)system / (double)(user + system);
    return sum;
}

/* What is not a standstill is divided by what the active threads were doing, so threads that only
 * wait for other threads add nothing. */
static int share_by_totals(struct elapsed *elapsed, struct activity activity)
{
    TRY(share_stalls(elapsed));
    double *shares = elapsed->shares, still = 0;
    for (size_t i = 0; i < elapsed->stalled.count; i++) {
        double share = elapsed->stalled.items[i] / elapsed->ns;
        if (share > 0 && use_of_wait(elapsed, i) != USE_DISK) {
            shares[use_of_wait(elapsed, i)] += share;
            still += share;
        }
    }
    for (enum use use = 0; use < USE_COUNT && still > 1; use++)
        shares[use] /= still;
    double scale = activity.all > 0 ? MAX(1 - still, 0) / activity.all : 0;
    shares[USE_CPU] = activity.running * scale;
    shares[USE_DISK] = activity.disk * scale;
    shares[USE_RUNQUEUE] = activity.runqueue * scale;
    return 0;
}

/* The path is relied on unless it is stuck in waits that lead nowhere. A wait for a pipe or a lock
 * whose waker was not found may do that too, so it must not outlast the standstills. */
static void share_by_path(struct elapsed *elapsed)
{
    double shares[USE_COUNT] = {0}, unsure = 0;
    vec_each(charge, &elapsed->path->list) {
        enum use use = use_of_charge(elapsed, charge);
        shares[use] += (double)charge->ns / elapsed->ns;
        if ((use == USE_IO || use == USE_IDLE || use == USE_LOCK) &&
            charge->row.wake <= WAKE_NOT_YET)
            unsure += (double)charge->ns;
    }
    double unexplained = shares[USE_UNEXPLAINED] + shares[USE_UNKNOWN_KIND] +
                         MAX(unsure - elapsed->all_waiting, 0) / elapsed->ns;
    elapsed->is_by_path =
        unexplained <= MOST_UNEXPLAINED && !critical_path_bides_time(elapsed->path);
    for (size_t i = 0; i < USE_COUNT && elapsed->is_by_path; i++)
        elapsed->shares[i] = shares[i];
}

/* Marks the threads that matter: all of them, or those with a hundredth of the critical path. */
static int find_relevant(const struct elapsed *elapsed, bool *is_relevant)
{
    const struct profile *profile = elapsed->profile;
    AUTO_FREE double *on_path = calloc(profile->threads.count, sizeof(*on_path));
    if (!on_path)
        return error_no_memory();
    vec_each(charge, &elapsed->path->list)
        on_path[thread_identity(profile, charge->row.thread)] += (double)charge->ns;
    for (size_t i = 0; i < profile->threads.count; i++)
        is_relevant[i] =
            !elapsed->is_by_path || on_path[thread_identity(profile, i)] >= elapsed->ns / 100;
    return 0;
}

enum {
    BINS = 1000
};

/* Adds the wait's density to the bins that it covers, as steps up and down between them. */
static void add_to_bins(const struct elapsed *elapsed, const struct profile_sample *wait,
                        double *steps)
{
    double scale = BINS / elapsed->ns, span = (double)(wait->span ?: wait->weight) * NS_PER_US;
    double edges[] = {(double)wait->time * scale, ((double)wait->time + span) * scale};
    double density = span > 0 ? length_of(wait) / span : 0;
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        double edge = MIN(edges[i], BINS), step = i ? -density : density;
        size_t bin = (size_t)edge;
        steps[bin] += step * (1 - (edge - (double)bin));
        steps[bin + 1] += step * (edge - (double)bin);
    }
}

/* The holder of a contended lock is at work, so neither method shows the lock. It gets the share of
 * the run in which some thread waited for it, but less if many others could work meanwhile. */
static int add_contention(struct elapsed *elapsed, struct activity activity)
{
    const struct profile *profile = elapsed->profile;
    AUTO_FREE bool *is_relevant = calloc(profile->threads.count, sizeof(*is_relevant));
    if (!is_relevant)
        return error_no_memory();
    TRY(find_relevant(elapsed, is_relevant));
    double waited = 0, steps[BINS + 2] = {0}, level = 0, lasted = 0;
    vec_each(wait, &profile->samples) {
        const struct wait_facts *facts = facts_of(elapsed, wait - profile->samples.items);
        if (!facts->is_contention ||
            (!is_relevant[wait->thread] && !(facts->has_waker && is_relevant[facts->waker])))
            continue;
        waited += length_of(wait);
        add_to_bins(elapsed, wait, steps);
    }
    for (size_t bin = 0; bin < BINS; bin++) {
        level += steps[bin];
        lasted += MIN(level, 1) / BINS;
    }
    if (!schedule_is_possible(profile))
        lasted = waited / elapsed->ns;
    double *shares = elapsed->shares, busy = 1 - shares[USE_IDLE];
    double working = activity.all + (shares[USE_SLEEP] + shares[USE_IO]) * elapsed->ns;
    double lock = MIN(lasted, busy * MIN(waited / MAX(working, 1), 1));
    if (lock <= shares[USE_LOCK])
        return 0;
    double scale = (busy - lock) / (busy - shares[USE_LOCK]);
    for (enum use use = 0; use < USE_COUNT; use++)
        shares[use] *= use == USE_IDLE ? 1 : scale;
    shares[USE_LOCK] = lock;
    return 0;
}

int elapsed_init(struct elapsed *elapsed, struct run_history *history, uint64_t ns,
                 uint64_t all_waiting)
{
    *elapsed = (struct elapsed){.profile = history->profile,
                                .ns = (double)ns,
                                .all_waiting = (double)MIN(all_waiting, ns),
                                .schedule = &history->schedule,
                                .path = &history->path};
    TRY(run_history_build(history));
    struct activity activity = add_up(elapsed);
    if (history->path.list.count)
        share_by_path(elapsed);
    if (!elapsed->is_by_path)
        TRY(share_by_totals(elapsed, activity));
    return add_contention(elapsed, activity);
}

void elapsed_deinit(struct elapsed *elapsed)
{
    vec_deinit(&elapsed->stalled);
}

static uint64_t evidence_in_totals(const struct elapsed *elapsed, enum use use, size_t id,
                                   int time_event)
{
    const struct profile_sample *sample = &elapsed->profile->samples.items[id];
    if (!sample_is_wait(sample))
        return use == USE_CPU && sample->event == time_event ? sample->weight : 0;
    if (use_of_wait(elapsed, id) != use)
        return 0;
    return use == USE_DISK || use == USE_LOCK || use == USE_RUNQUEUE
               ? sample->weight
               : (uint64_t)elapsed->stalled.items[id];
}

int elapsed_evidence(const struct elapsed *elapsed, enum use use, struct charge_list *evidence)
{
    const struct profile *profile = elapsed->profile;
    int time_event = profile_time_event(profile);
    bool is_busy_time = use == USE_IDLE;
    use = is_busy_time ? USE_CPU : use;
    if (elapsed->is_by_path && use != USE_LOCK && !is_busy_time) {
        vec_each(charge, &elapsed->path->list)
            if (use_of_charge(elapsed, charge) == use &&
                (use != USE_CPU || charge->row.event == time_event))
                TRY(vec_push(evidence, *charge));
        return 0;
    }
    for (size_t id = 0; id < profile->samples.count; id++) {
        uint64_t weight = evidence_in_totals(elapsed, use, id, time_event);
        if (weight)
            TRY(vec_push(evidence,
                         (struct charge){profile->samples.items[id], (int)id, .ns = weight}));
    }
    return 0;
}
