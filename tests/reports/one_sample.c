/* one_sample OUTPUT BINARY FUNCTION ADDRESS: writes a profile with one sample at that address, as
 * if it had been recorded on a machine that can run BINARY. */
#include "export/format.h"

static int write_profile(char **words)
{
    CLEANUP(cleanup_profile) struct profile *profile = NULL;
    TRY(profile_create(&profile));
    TRY(profile_add_event(profile, "cpu-clock", UNIT_MICROSECONDS, EVENT_SAMPLED));
    TRY(profile_add_thread(profile, 1, 1, "app", -1));
    int module = TRY(profile_add_module(profile, words[1], NULL, MODULE_USER));
    struct profile_symbol symbol = {0};
    symbol.frame = TRY(profile_add_frame(profile, module, strtoull(words[3], NULL, 16)));
    symbol.function = TRY(profile_add_string(profile, words[2]));
    TRY(profile_add_symbol(profile, symbol));
    struct profile_sample sample = {.weight = 1000, .count = 1};
    sample.stack = TRY(profile_add_stack(profile, 0, symbol.frame));
    TRY(vec_push(&profile->samples, sample));
    const struct format *format;
    TRY(format_by_path(words[0], &format));
    return export_to_path(words[0], format, profile, &(struct export_options){0});
}

int main(int argc, char **argv)
{
    if (argc == 5 && write_profile(argv + 1) >= 0)
        return 0;
    fprintf(stderr, "one_sample: %s\n", error_message());
    return 1;
}
