/* parts PROCESSES PAGES: in each process, ten calls of "touch" fault so many pages each. The
 * regions are never destroyed, and the last process saves its own too. */
#include "tests/library/support.h"

#include "tests/fixtures/record/spin.h"

static ptk_regions *regions;

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long process = 1;
    for (; process < number(argv[1]) && fork() != 0; process++)
        wait(NULL);
    if (ptk_regions_create(NULL, &regions) < 0)
        return 1;
    for (int i = 0; i < 10; i++) {
        ptk_region_begin(regions, "memory/touch");
        touch_pages(number(argv[2]) * process);
        ptk_region_end(regions, "memory/touch");
    }
    return ptk_regions_save(regions, "saved.json") < 0;
}
