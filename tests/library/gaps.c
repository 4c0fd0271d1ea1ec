/* gaps [starved|unended|forked]: one call of "work" is measured, and another in that way is not. */
#include "tests/library/support.h"

#include <pthread.h>
#include <sys/resource.h>

static ptk_regions *regions;

static void *work(void *unused)
{
    ptk_region_begin(regions, "work");
    ptk_region_end(regions, "work");
    return unused;
}

static void work_without_descriptors(void)
{
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max});
    pthread_t thread;
    if (pthread_create(&thread, NULL, work, NULL) == 0)
        pthread_join(thread, NULL);
    setrlimit(RLIMIT_NOFILE, &usual);
}

static int work_in_child(void *unused)
{
    return work(unused) != NULL;
}

int main(int argc, char **argv)
{
    if (ptk_regions_create(NULL, &regions) < 0)
        return 1;
    work(NULL);
    const char *gap = argc > 1 ? argv[1] : "";
    if (strcmp(gap, "starved") == 0)
        work_without_descriptors();
    if (strcmp(gap, "unended") == 0)
        ptk_region_begin(regions, "work");
    if (strcmp(gap, "forked") == 0)
        status_in_child(work_in_child, NULL);
    return ptk_regions_save(regions, "saved.json") < 0;
}
