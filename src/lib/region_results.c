/* The figures of regions, for the caller and as a result of `ptk stat`. */
#include "lib/regions.h"

#include <string.h>

#include "base/clock.h"
#include "base/output.h"
#include "export/stat/formats.h"
#include "pmu/machine.h"
#include "session/stat/selection.h"

static int find_measure(const ptk_regions *regions, const char *name)
{
    if (!name)
        return MEASURE_ELAPSED;
    const struct counter_set *plan = &regions->events.plan;
    for (int by_canonical = 0; by_canonical <= 1; by_canonical++)
        vec_each(counter, &plan->counters)
            if (strcmp(by_canonical ? counter->event->canonical : counter->event->name, name) == 0)
                return counter->refusal ? counter_explain(counter)
                                        : 1 + (int)(counter - plan->counters.items);
    return error_remedy(error_set(ENOENT, "these regions do not count '%s'", name),
                        "name it in the 'events' of ptk_regions_create");
}

static struct ptk_region_summary summarize(const ptk_regions *regions, const struct region_row *row,
                                           size_t measure)
{
    const struct region_figures *figures = &row->figures[measure];
    return (struct ptk_region_summary){.calls = row->figures[MEASURE_ELAPSED].calls.count,
                                       .total = region_figures_total(figures),
                                       .p50 = latency_percentile(&figures->calls, 50),
                                       .p99 = latency_percentile(&figures->calls, 99),
                                       .max = figures->calls.max,
                                       .cost = regions->costs[measure].own,
                                       .coverage = region_figures_coverage(figures)};
}

int ptk_region_summarize(ptk_regions *regions, const char *name, const char *event,
                         struct ptk_region_summary *summary)
{
    AUTO_UNCANCELLABLE;
    REQUIRE(regions);
    REQUIRE(name);
    REQUIRE(summary);
    CLEANUP(region_table_clear) struct region_table table = {0};
    TRY(regions_gather(regions, &table));
    int measure = TRY(find_measure(regions, event));
    int index = interner_find(&table.names, name, strlen(name));
    if (index < 0)
        return error_set(ENOENT, "no region is named '%s'", name);
    const struct region_row *row = &table.rows.items[index];
    struct ptk_region_summary found = summarize(regions, row, measure);
    if (found.calls && !row->figures[measure].calls.count)
        return error_remedy(
            error_set(ENODATA, "'%s' never had a turn on a counter in '%s'", event, name),
            "count fewer events at once");
    return boundary_give(&found, sizeof(found), summary);
}

static int add_region(const ptk_regions *regions, const struct region_row *row,
                      struct stat_result *result)
{
    struct tally empty;
    tally_init(&empty);
    empty.name = row->name;
    TRY(vec_push(&result->regions, empty));
    struct tally *tally = vec_last(&result->regions);
    TRY(measure_add_run(&tally->metrics[METRIC_ELAPSED],
                        (double)summarize(regions, row, MEASURE_ELAPSED).total / NS_PER_S,
                        MEASURE_COUNTED, NAN));
    return tally_derive(tally, &result->arena);
}

int ptk_regions_save(ptk_regions *regions, const char *path)
{
    AUTO_UNCANCELLABLE;
    REQUIRE(regions);
    REQUIRE(path);
    CLEANUP(region_table_clear) struct region_table table = {0};
    TRY(regions_gather(regions, &table));
    CLEANUP(stat_result_deinit) struct stat_result result;
    stat_result_init(&result);
    result.runs = 1;
    vec_each(row, &table.rows)
        TRY(add_region(regions, row, &result));
    CLEANUP(stat_report_deinit) struct stat_report report = {0};
    TRY(stat_report_init(&report, &(struct stat_question){.result = &result}));
    CLEANUP(output_deinit) struct output output = {0};
    TRY(output_open(path, &output));
    TRY(stat_write_json(output.file, &report, &(struct stat_style){0}));
    return output_commit(&output);
}
