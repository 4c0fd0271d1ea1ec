/* Counts the page faults and the CPU time of touching fresh memory. */
#include <inttypes.h>
#include <ptk.h>
#include <stdio.h>

static volatile char memory[1 << 20];

int main(void)
{
    ptk_counters *counters;
    uint64_t before[2], after[2];
    if (ptk_counters_open("page-faults,task-clock", &counters) < 0 ||
        ptk_counters_read(counters, before, 2) < 0)
        return fprintf(stderr, "%s\n", ptk_error_message()), 1;

    for (size_t i = 0; i < sizeof(memory); i += 4096)
        memory[i] = 1;

    if (ptk_counters_read(counters, after, 2) < 0)
        return fprintf(stderr, "%s\n", ptk_error_message()), 1;
    printf("%" PRIu64 " faults in %" PRIu64 " ns\n", after[0] - before[0], after[1] - before[1]);
    ptk_counters_destroy(counters);
    return 0;
}
