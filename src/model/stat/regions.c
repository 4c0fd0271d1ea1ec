#include "model/stat/regions.h"

#include <string.h>

const char *const call_suffixes[CALL_STATISTIC_COUNT] = {".p50", ".p99", ".max"};

const char *call_suffix_of(const char *name)
{
    const char *dot = strrchr(name, '.');
    for (size_t i = 0; dot && i < CALL_STATISTIC_COUNT; i++)
        if (strcasecmp(dot, call_suffixes[i]) == 0)
            return call_suffixes[i];
    return "";
}

static const struct measure *find_measure(const struct measure_list *list,
                                          const struct measure *like)
{
    vec_each(measure, list)
        if (strcmp(measure->canonical, like->canonical) == 0 &&
            strcmp(measure->scope ?: "", like->scope ?: "") == 0)
            return measure;
    return NULL;
}

static int add_like(struct measure_list *list, const struct measure *like, struct arena *arena)
{
    struct measure added = *like;
    added.values = (struct series){0};
    const char **texts[] = {&added.name,   &added.canonical, &added.unit,   &added.scope,
                            &added.source, &added.filter,    &added.reason, &added.remedy};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (*texts[i] && !(*texts[i] = arena_printf(arena, "%s", *texts[i])))
            return -ENOMEM;
    return vec_push(list, added);
}

static int pad(struct measure *measure, size_t runs)
{
    while (measure->values.count < runs)
        TRY(vec_push(&measure->values, NAN));
    return 0;
}

/* `is_first` says that no part of this run had the region before. `part` may be NULL. */
static int add_value(struct measure *sum, const struct measure *part, size_t run, bool is_first)
{
    bool has_value = part && measure_has_value(part) && part->values.count;
    double value = has_value ? part->values.items[0] : NAN;
    TRY(pad(sum, run + 1));
    double *slot = &sum->values.items[run];
    const char *suffix = call_suffix_of(sum->name);
    if (!is_first && isnan(value) != isnan(*slot) && !sum->reason)
        sum->reason = "not every part of the program that has this region counted it";
    if (is_first || isnan(value + *slot)) {
        *slot = is_first ? value : NAN;
    } else {
        sum->is_upper_bound |= suffix[0] && suffix != call_suffixes[CALL_MAX] && value != *slot;
        *slot = suffix[0] ? MAX(*slot, value) : *slot + value;
    }
    if (has_value) {
        sum->status = MAX(sum->status, part->status);
        sum->coverage = fmin(sum->coverage, part->coverage);
    }
    return 0;
}

static int add_list(struct stat_result *result, struct measure_list *sums,
                    const struct measure_list *parts, bool is_first)
{
    vec_each(part, parts)
        if (!find_measure(sums, part))
            TRY(add_like(sums, part, &result->arena));
    vec_each(sum, sums)
        TRY(add_value(sum, find_measure(parts, sum), result->runs, is_first));
    return 0;
}

static int find_region(struct stat_result *result, const char *name)
{
    vec_each(region, &result->regions)
        if (strcmp(region->name, name) == 0)
            return (int)(region - result->regions.items);
    struct tally empty;
    tally_init(&empty);
    empty.name = arena_printf(&result->arena, "%s", name);
    return empty.name ? vec_push(&result->regions, empty) : -ENOMEM;
}

int regions_add_part(struct stat_result *result, const struct stat_result *part)
{
    vec_each(warning, &part->warnings)
        TRY(stat_result_warn(result, "%s", *warning));
    vec_each(theirs, &part->regions) {
        int index = TRY(find_region(result, theirs->name));
        struct tally *ours = &result->regions.items[index];
        struct measure *elapsed = &ours->metrics[METRIC_ELAPSED];
        bool is_first = elapsed->values.count <= result->runs;
        if (!measure_has_value(&theirs->metrics[METRIC_ELAPSED]))
            elapsed->reason = REGION_MISSED_CALLS;
        TRY(add_value(elapsed, &theirs->metrics[METRIC_ELAPSED], result->runs, is_first));
        TRY(add_list(result, &ours->events, &theirs->events, is_first));
        TRY(add_list(result, &ours->per_call, &theirs->per_call, is_first));
    }
    return 0;
}

static int settle(struct measure *measure, size_t runs)
{
    TRY(pad(measure, runs));
    bool has_value = false;
    vec_each(value, &measure->values)
        has_value |= !isnan(*value);
    if (!has_value && measure_has_value(measure))
        measure->status = MEASURE_NOT_COUNTED;
    return 0;
}

int regions_end_run(struct stat_result *result)
{
    vec_each(region, &result->regions) {
        struct measure *elapsed = &region->metrics[METRIC_ELAPSED];
        TRY(settle(elapsed, result->runs + 1));
        if (measure_has_value(elapsed) &&
            isnan(elapsed->values.items[0] + *vec_last(&elapsed->values)))
            TRY(stat_result_warn(result,
                                 "some runs lack the region '%s'; its figures are of the rest",
                                 region->name));
        vec_each(measure, &region->events)
            TRY(settle(measure, result->runs + 1));
        vec_each(measure, &region->per_call)
            TRY(settle(measure, result->runs + 1));
    }
    return 0;
}
