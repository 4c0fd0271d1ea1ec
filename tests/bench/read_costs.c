/* read_costs EVENTS PAPI-NAME...: the ns of one reading of the events, by each way in turn, as JSON
 * with a row for each round; or [] if they cannot be counted. The bare way is read() on a group
 * that was opened by hand. */
#include <ptk.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "pmu/open.h"

#ifdef WITH_PAPI
#include <papi.h>
#endif

enum {
    MOST_EVENTS = 8,
    ROUNDS = 201,
    CALLS = 1000,
};

enum way {
    WAY_BARE,
    WAY_PTK,
    WAY_REGION,
    WAY_PAPI,
    WAY_COUNT
};

static int leader = -1;
static UNUSED int papi_set = -1;
static ptk_counters *counters;
static ptk_regions *regions;

static int open_bare(const char *names)
{
    CLEANUP(event_list_deinit) struct event_list events = {0};
    TRY(event_list_parse(&events, names));
    vec_each(event, &events) {
        struct perf_event_attr attr = event->encodings.items->attr;
        attr.read_format = events.count > 1 ? PERF_FORMAT_GROUP : 0;
        attr.disabled = leader < 0;
        int fd = TRY(event_open(&attr, SITE_THIS_THREAD, leader));
        leader = leader < 0 ? fd : leader;
    }
    return ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
}

static bool open_papi(UNUSED char **names)
{
#ifdef WITH_PAPI
    if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&papi_set))
        return false;
    for (; *names; names++)
        if (PAPI_add_named_event(papi_set, *names))
            return false;
    return PAPI_start(papi_set) == PAPI_OK;
#else
    return false;
#endif
}

static double time_calls(enum way way)
{
    uint64_t values[MOST_EVENTS + 1], start = clock_now_ns();
    bool failed = false;
    for (int i = 0; i < CALLS; i++) {
        if (way == WAY_BARE)
            failed |= read(leader, values, sizeof(values)) <= 0;
        else if (way == WAY_PTK)
            failed |= ptk_counters_read(counters, values, MOST_EVENTS) < 0;
        else if (way == WAY_REGION)
            failed |= ptk_region_begin(regions, "empty") || ptk_region_end(regions, "empty");
#ifdef WITH_PAPI
        else
            failed |= PAPI_read(papi_set, (long long *)values) != PAPI_OK;
#endif
    }
    if (failed)
        exit(1);
    return (double)(clock_now_ns() - start) / CALLS;
}

int main(int argc, char **argv)
{
    if (argc < 2 || open_bare(argv[1]) < 0 || ptk_counters_open(argv[1], &counters) < 0 ||
        ptk_regions_create(&(struct ptk_regions_options){16, argv[1]}, &regions) < 0)
        return puts("[]"), 0;
    enum way ways = open_papi(argv + 2) ? WAY_COUNT : WAY_PAPI;
    for (int round = 0; round < ROUNDS; round++) {
        for (enum way way = 0; way < ways; way++)
            printf("%s%.1f", way ? ", " : round ? "], [" : "[[", time_calls(way));
    }
    puts("]]");
    return 0;
}
