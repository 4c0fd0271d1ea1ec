#include "base/pattern.h"

#include <string.h>

void pattern_init(struct pattern *pattern, const char *text, const struct interner *names)
{
    *pattern = (struct pattern){.text = text};
    if (!text)
        return;
    vec_each(name, &names->strings)
        if (strstr(name->text, text))
            return;
    pattern->is_regex = regcomp(&pattern->regex, text, REG_EXTENDED | REG_NOSUB) == 0;
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
    if (pattern->is_regex)
        return regexec(&pattern->regex, name, 0, NULL, 0) == 0;
    return !pattern->text || strstr(name, pattern->text);
}

void pattern_deinit(struct pattern *pattern)
{
    if (pattern->is_regex)
        regfree(&pattern->regex);
    pattern->is_regex = false;
}

bool starts_with_any(const char *text, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strncmp(text, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}
