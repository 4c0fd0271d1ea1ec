/* starved USE STEP: fails the first allocation of a use of libptk, then the one STEP later, and so
 * on until the use needs no more. Each must end in success or ENOMEM, and leave nothing behind. */
#include "tests/library/support.h"

#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#include "tests/fixtures/record/spin.h"

static atomic_long countdown, blocks;

#if !IS_SANITIZED
#define EXPORTED __attribute__((visibility("default")))
void *__libc_realloc(void *block, size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

static int is_refused(void)
{
    if (--countdown != 0)
        return 0;
    errno = ENOMEM;
    return 1;
}

static void *counted(void *block)
{
    blocks += block != NULL;
    return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORTED void *realloc(void *block, size_t size)
{
    if (is_refused())
        return NULL;
    blocks -= block != NULL;
    return counted(__libc_realloc(block, size));
}

EXPORTED void *malloc(size_t size)
{
    return is_refused() ? NULL : counted(__libc_realloc(NULL, size));
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return is_refused() ? NULL : counted(__libc_calloc(count, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return is_refused() ? NULL : counted(__libc_memalign(alignment, size));
}

EXPORTED void free(void *block)
{
    blocks -= block != NULL;
    __libc_free(block);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif

static int use_counters(void)
{
    ptk_counters *counters;
    uint64_t values[2];
    int code = ptk_counters_open("faults,task-clock", &counters);
    code = code ?: ptk_counters_read(counters, values, 2);
    ptk_counters_destroy(counters);
    return code;
}

static int use_regions(void)
{
    ptk_regions *regions;
    int code = ptk_regions_create(&(struct ptk_regions_options){16, "faults"}, &regions);
    code = code ?: ptk_region_begin(regions, "a") ?: ptk_region_end(regions, "a");
    code = code ?: ptk_regions_save(regions, "starved.json");
    ptk_regions_destroy(regions);
    return code;
}

/* Without inlined calls, whose many allocations would make the test slow. */
static int use_sampler(void)
{
    uint64_t flags = PTK_SAMPLER_NO_KERNEL | PTK_SAMPLER_NO_INLINE;
    ptk_sampler *sampler;
    struct ptk_sampler_options options = {sizeof(options), flags, .call_graph = "dwarf,4096"};
    int code = ptk_sampler_start(&options, &sampler);
    spin(code ? 0 : 2);
    code = code ?: ptk_sampler_save(sampler, "starved.ptk") ?: ptk_sampler_stop(sampler);
    code = code ?: ptk_sampler_save(sampler, "starved.folded");
    char *warnings = NULL;
    code = code ?: ptk_sampler_warnings(sampler, &warnings);
    free(warnings);
    ptk_sampler_destroy(sampler);
    return code;
}

/* A save that succeeds must have lost no bytes, however its buffer failed to grow. */
static int use_save(void)
{
    static ptk_sampler *sampler;
    static struct stat first;
    if (!sampler &&
        (ptk_sampler_start(NULL, &sampler) < 0 || (spin(5), ptk_sampler_stop(sampler) < 0)))
        return -EINVAL;
    int code = ptk_sampler_save(sampler, "starved.svg");
    struct stat saved;
    if (code < 0 || stat("starved.svg", &saved) < 0)
        return code ?: -ENOENT;
    first = first.st_size ? first : saved;
    return saved.st_size == first.st_size ? 0 : -EBADMSG;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    int (*use)(void) = strcmp(argv[1], "counters") == 0  ? use_counters
                       : strcmp(argv[1], "regions") == 0 ? use_regions
                       : strcmp(argv[1], "save") == 0    ? use_save
                                                         : use_sampler;
    /* The C library keeps some of what a first use allocates. */
    if (use() < 0)
        return fprintf(stderr, "%s\n", ptk_error_message()), 1;
    long refusals = 0, faults = 0, left = 0;
    for (long turn = 1; left <= 0; turn += number(argv[2])) {
        long before = blocks, descriptors = count_descriptors();
        countdown = turn;
        int code = use();
        left = atomic_exchange(&countdown, 0);
        refusals += code < 0;
        if ((code == 0 || code == -ENOMEM || code == -EAGAIN) && blocks <= before &&
            count_descriptors() == descriptors)
            continue;
        fprintf(stderr, "allocation %ld: code %d, %ld blocks left: %s\n", turn, code,
                blocks - before, ptk_error_message());
        faults++;
    }
    printf("%ld\n", refusals);
    return faults > 0;
}
