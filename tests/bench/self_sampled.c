/* self_sampled [self]: prints the seconds that a fixed recursion takes, under libptk if asked. */
#include <ptk.h>

#include "base/clock.h"
#include "base/common.h"

static volatile int side = 16;

__attribute__((noinline)) static long paths(int right, int down)
{
    return right && down ? paths(right - 1, down) + paths(right, down - 1) : 1;
}

int main(int argc, UNUSED char **argv)
{
    ptk_sampler *sampler = NULL;
    if (argc > 1 && ptk_sampler_start(NULL, &sampler) < 0)
        return 1;
    uint64_t start = clock_now_ns();
    long count = paths(side, side);
    printf("%f %ld\n", (double)(clock_now_ns() - start) / NS_PER_S, count);
    int code = sampler ? ptk_sampler_save(sampler, "self.ptk") : 0;
    ptk_sampler_destroy(sampler);
    return code < 0;
}
