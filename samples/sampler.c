/* Profiles a recursion, and writes the profile and its flame graph. */
#include <ptk.h>
#include <stdio.h>

static long paths(int right, int down)
{
    return right && down ? paths(right - 1, down) + paths(right, down - 1) : 1;
}

int main(void)
{
    ptk_sampler *sampler;
    if (ptk_sampler_start(NULL, &sampler) < 0)
        return fprintf(stderr, "%s\n", ptk_error_message()), 1;

    printf("%ld paths\n", paths(14, 14));

    int failed = ptk_sampler_stop(sampler) < 0 || ptk_sampler_save(sampler, "self.ptk") < 0 ||
                 ptk_sampler_save(sampler, "self.svg") < 0;
    if (failed)
        fprintf(stderr, "%s\n", ptk_error_message());
    ptk_sampler_destroy(sampler);
    return failed;
}
