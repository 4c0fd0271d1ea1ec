#include "model/call_latency.h"

#include <string.h>

#include "model/facts.h"

static uint64_t count_of(const struct profile *profile, const char *name, const char *probe)
{
    uint64_t count;
    return fact_number(profile, name, probe, &count) ? count : 0;
}

static int add_function(struct call_latencies *list, const struct profile *profile,
                        const char *probe)
{
    size_t index = 0;
    while (index < list->count && strcmp(list->items[index].probe, probe) != 0)
        index++;
    TRY(vec_extend(list, index + 1));
    struct call_latency *calls = &list->items[index];
    calls->probe = probe;
    calls->unfinished += count_of(profile, FACT_CALLS_UNFINISHED, probe);
    calls->unmatched += count_of(profile, FACT_CALLS_UNMATCHED, probe);
    calls->lost += count_of(profile, FACT_CALLS_LOST, probe);
    CLEANUP(latency_deinit) struct latency latency = {0};
    TRY(latency_load(profile, FACT_CALL_LATENCY, probe, &latency));
    return latency_merge(&calls->latency, &latency);
}

static int compare_names(const void *left, const void *right)
{
    const struct call_latency *a = left, *b = right;
    return strcmp(a->probe, b->probe);
}

int call_latencies_add(struct call_latencies *list, const struct profile *profile)
{
    CLEANUP(map_deinit) struct map seen = {0};
    vec_each(fact, &profile->facts) {
        if (strcmp(profile_text(profile, fact->name), FACT_CALL_LATENCY) != 0 ||
            map_get(&seen, fact->subject, 0) >= 0)
            continue;
        TRY(map_put(&seen, fact->subject, 0, 0));
        TRY(add_function(list, profile, profile_text(profile, fact->subject)));
    }
    vec_sort(list, compare_names);
    return 0;
}

int call_latency_store(const struct call_latency *calls, struct profile *profile)
{
    TRY(fact_set_number(profile, FACT_CALLS_UNFINISHED, calls->probe, calls->unfinished));
    TRY(fact_set_number(profile, FACT_CALLS_UNMATCHED, calls->probe, calls->unmatched));
    TRY(fact_set_number(profile, FACT_CALLS_LOST, calls->probe, calls->lost));
    return latency_store(profile, FACT_CALL_LATENCY, calls->probe, &calls->latency);
}

void call_latencies_deinit(struct call_latencies *list)
{
    vec_each(calls, list)
        latency_deinit(&calls->latency);
    vec_deinit(list);
}
