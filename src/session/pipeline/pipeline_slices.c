#include "session/pipeline/pipeline_slices.h"

#include "model/facts.h"
#include "session/pipeline/state.h"
#include "session/waits/slice_ledger.h"

struct tally pipeline_tally(const struct pipeline *pipeline, uint64_t time)
{
    const struct reweigher *reweigher = &pipeline->reweigher;
    struct tally tally = {{[TALLY_LOST_SAMPLES] = pipeline->lost[LOSS_SAMPLES],
                           [TALLY_LOST_RECORDS] = pipeline->lost[LOSS_TASKS],
                           [TALLY_LOST_SWITCHES] = pipeline->lost[LOSS_SWITCHES],
                           [TALLY_THROTTLES] = pipeline->throttle_count,
                           [TALLY_THROTTLED_NS] = pipeline->throttled_ms * NS_PER_MS,
                           [TALLY_DEEP_REPLACED] = pipeline->deep.replaced,
                           [TALLY_CAPTURED] = reweigher->captured,
                           [TALLY_DROPPED] = reweigher->dropped,
                           [TALLY_INCOMPLETE] = reweigher->incomplete,
                           [TALLY_UNREAD] = (uint64_t)reweigher->unread,
                           [TALLY_COVERED] = (uint64_t)reweigher->covered}};
    if (pipeline->waits) {
        tally.of[TALLY_STANDSTILL_NS] = waits_standstill(pipeline->waits, time);
        tally.of[TALLY_BLOCKED_NS] = waits_ledger(pipeline->waits)->blocked;
        tally.of[TALLY_WITHOUT_STACK_NS] = waits_ledger(pipeline->waits)->blocked_without_stack;
    }
    return tally;
}

int pipeline_slice(struct pipeline *pipeline, struct slice_range range, struct profile **slice)
{
    struct profile *profile = pipeline->profile;
    if (pipeline->options.deep)
        TRY(deep_report(&pipeline->deep, profile));
    TRY(namer_explain(pipeline->namer, profile));
    profile->lives.count = 0;
    if (pipeline->waits)
        TRY(slice_ledger_list_lives(waits_ledger(pipeline->waits), profile));
    int code = profile_slice(profile, range, slice);
    profile->lives.count = 0;
    return code;
}

int pipeline_finish_slice(const struct pipeline *pipeline, const struct tally *first,
                          const struct tally *last, struct profile *slice)
{
    static const char *const facts[TALLY_FACT_COUNT] = {
        [TALLY_LOST_SAMPLES] = FACT_LOST,           [TALLY_LOST_RECORDS] = FACT_LOST_RECORDS,
        [TALLY_LOST_SWITCHES] = FACT_LOST_SWITCHES, [TALLY_THROTTLES] = FACT_THROTTLED,
        [TALLY_THROTTLED_NS] = FACT_THROTTLED_TIME, [TALLY_STANDSTILL_NS] = FACT_ALL_WAITING,
        [TALLY_DEEP_REPLACED] = FACT_DEEP_REPLACED};
    uint64_t own[TALLY_COUNT], known;
    for (enum tally_item item = 0; item < TALLY_COUNT; item++)
        own[item] = last->of[item] - MIN(first->of[item], last->of[item]);
    if (fact_number(slice, FACT_ELAPSED, NULL, &known))
        own[TALLY_STANDSTILL_NS] = MIN(own[TALLY_STANDSTILL_NS], known);
    for (enum tally_item item = 0; item < TALLY_FACT_COUNT; item++)
        if (fact_number(slice, facts[item], NULL, &known))
            TRY(fact_set_number(slice, facts[item], NULL, own[item]));
    if (fact_number(slice, FACT_LOST_WITH_ROOM, NULL, &known))
        TRY(fact_set_number(slice, FACT_LOST_WITH_ROOM, NULL, MIN(known, own[TALLY_LOST_SAMPLES])));
    const struct reweigher captures = {.captured = own[TALLY_CAPTURED],
                                       .dropped = own[TALLY_DROPPED],
                                       .incomplete = own[TALLY_INCOMPLETE],
                                       .unread = (double)own[TALLY_UNREAD],
                                       .covered = (double)own[TALLY_COVERED]};
    TRY(reweigher_report(&captures, slice));
    if (pipeline->waits)
        TRY(slice_ledger_finish(waits_ledger(pipeline->waits), own[TALLY_BLOCKED_NS],
                                own[TALLY_WITHOUT_STACK_NS], slice));
    return facts_drop_outdated(slice);
}

int pipeline_sweep_stacks(struct pipeline *pipeline)
{
    CLEANUP(stack_table_deinit) struct stack_table table = {0};
    TRY(pipeline_take_stacks(pipeline, &table));
    vec_each(sample, &pipeline->profile->samples)
        TRY(stack_table_keep(&table, pipeline->profile, &sample->stack));
    return 0;
}

void pipeline_sweep_threads(struct pipeline *pipeline, struct thread_sweep *sweep, uint64_t since)
{
    tasks_sweep_threads(&pipeline->tasks, sweep);
    exits_sweep_threads(&pipeline->exits, sweep);
    vec_each(pending, &pipeline->reweigher.pending)
        thread_sweep_visit(sweep, &pending->row.thread);
    if (pipeline->waits)
        waits_sweep_threads(pipeline->waits, sweep, since);
}
