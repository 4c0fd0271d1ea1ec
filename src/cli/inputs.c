#include "cli/inputs.h"

#include <string.h>

#include "base/units.h"
#include "cli/messages.h"
#include "cli/options/options.h"
#include "model/facts.h"
#include "model/weight_scale.h"
#include "session/load.h"

int input_choose(const char *option_i, char **operands, const char **path)
{
    if (operands[0] && (option_i || operands[1]))
        return error_remedy(error_set(EUSAGE, "this command reads one input, and got more"),
                            "merge them first with 'ptk export INPUT... -o merged.ptk'");
    *path = option_i ? option_i : operands[0];
    return 0;
}

int input_match_scales(struct profile *a, struct profile *b)
{
    if (TRY(weight_scales_match(a, b)))
        say("to keep the fractions, the weights of every input were multiplied by %s",
            format_count(weight_scale_of(a)).text);
    return 0;
}

void input_warn(const struct profile *profile)
{
    vec_each(notice, &profile->notices)
        if (notice->kind == NOTICE_INPUT)
            say_problem(profile_text(profile, notice->message),
                        profile_text(profile, notice->remedy));
}

void input_warn_of_loss(const struct profile *profile)
{
    if (fact_text(profile, FACT_SKIPPED, NULL))
        say(SKIPPED_PREFIX "%s", fact_text(profile, FACT_SKIPPED, NULL));
    uint64_t lost, taken = 0;
    if (!fact_number(profile, FACT_LOST, NULL, &lost) || !lost)
        return;
    vec_each(sample, &profile->samples)
        taken += sample->state == STATE_RUNNING ? sample->count : 0;
    if (lost >= taken / 100)
        say("the recording lost %s samples (%s), so its totals are too low",
            format_count(lost).text, format_share(lost, taken + lost).text);
}

bool view_needs_times(const struct view_options *view)
{
    return view->time.from || view->time.to || view_kind_follows_wakeups(view->kind);
}

int input_load(const char *path, const struct debug_settings *debug, bool needs_times,
               struct profile **profile)
{
    TRY(debug_settings_check(debug));
    struct perf_data_options options = {debug_settings_options(debug), .needs_times = needs_times};
    int code = profile_load(path ? path : "profile.ptk", &options, profile);
    if (code == -ENOENT && !path && access("perf.data", F_OK) == 0)
        return error_remedy(code, "to read the recording of perf that is here, add '-i perf.data'");
    if (code == -ENOENT && !path)
        return error_remedy(code, "make it with 'ptk record -- PROGRAM', or name another input "
                                  "('-' is standard input)");
    TRY(code);
    input_warn(*profile);
    return 0;
}
