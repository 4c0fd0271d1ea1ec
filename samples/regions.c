/* Times two steps of a loop. `ptk stat` shows the same regions, and can judge them. */
#include <inttypes.h>
#include <ptk.h>
#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    ptk_regions *regions = NULL;
    if (ptk_regions_create(NULL, &regions) < 0)
        fprintf(stderr, "not measuring: %s\n", ptk_error_message());

    double sum = 0;
    for (int i = 0; i < 1000; i++) {
        char text[32];
        ptk_region_begin(regions, "format");
        snprintf(text, sizeof(text), "%.17g", i / 7.0);
        ptk_region_end(regions, "format");

        ptk_region_begin(regions, "parse");
        sum += strtod(text, NULL);
        ptk_region_end(regions, "parse");
    }

    struct ptk_region_summary parse = {.size = sizeof(parse)};
    if (regions && ptk_region_summarize(regions, "parse", NULL, &parse) == 0)
        printf("sum %.0f; parse: %" PRIu64 " calls, p99 %" PRIu64 " ns\n", sum, parse.calls,
               parse.p99);
    ptk_regions_destroy(regions);
    return 0;
}
