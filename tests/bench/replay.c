/* replay FILE: reads a perf.data file without inlined frames, and prints as JSON how long that
 * took. The serial time is all that the reading thread did, less the walks that a worker could have
 * made.
 */
#include "base/clock.h"
#include "session/load.h"
#include "session/pipeline/pipeline.h"
#include "unwind/guarded_map.h"

int main(int argc, char **argv)
{
    guarded_maps_allow();
    struct pipeline_totals totals = {0};
    struct perf_data_options options = {.symbols.debug.uses_cache = true, .totals = &totals};
    struct profile *profile;
    uint64_t start = clock_now_ns(), cpu_before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (argc != 2 || profile_load(argv[1], &options, &profile) < 0) {
        fprintf(stderr, "replay: %s\n", argc == 2 ? error_message() : "name one file");
        return 1;
    }
    double wall = (double)(clock_now_ns() - start);
    double cpu = (double)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before);
    printf("{\"wall\": %.6f, \"serial\": %.6f, \"walking\": %.6f, \"workers\": %zu}\n",
           wall / NS_PER_S, (cpu - (double)totals.walking_ns) / NS_PER_S,
           (double)totals.walking_ns / NS_PER_S, totals.workers);
    profile_destroy(profile);
    return 0;
}
