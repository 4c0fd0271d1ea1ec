#include "cli/inputs.h"

#include <string.h>

#include "cli/messages.h"
#include "cli/options.h"
#include "export/format.h"

int input_choose(const char *option_i, char **operands, const char **path)
{
    if (operands[0] && (option_i || operands[1]))
        return error_remedy(error_set(EUSAGE, "this command reads one input, and got more"),
                            "merge them first with 'ptk export INPUT... -o merged.ptk'");
    *path = option_i ? option_i : operands[0];
    return 0;
}

void input_warn(const struct profile *profile)
{
    vec_each(notice, &profile->notices) {
        if (notice->kind != NOTICE_INPUT)
            continue;
        say("%s", profile_text(profile, notice->message));
        if (notice->remedy)
            say("%s", profile_text(profile, notice->remedy));
    }
}

int input_load(const char *path, struct profile **profile)
{
    int code = import_from_path(path ? path : "profile.ptk", profile);
    if (code == -ENOENT && !path)
        return error_remedy(code, "make it with 'ptk record -- PROGRAM', or name another input "
                                  "('-' is standard input)");
    TRY(code);
    input_warn(*profile);
    return 0;
}
