/* What --focus and --thread take: text that a name contains, or an extended regular expression. */
#pragma once

#include <regex.h>

#include "base/interner.h"

struct pattern {
    const char *text; /* borrowed; NULL matches everything */
    bool is_regex;
    regex_t regex;
};

/* `text` is taken literally when it is no valid expression or occurs as it stands in one of
 * `names`, so that "operator()" and "[libc.so.6]" need no quoting. */
void pattern_init(struct pattern *pattern, const char *text, const struct interner *names);
bool pattern_matches(const struct pattern *pattern, const char *name);
void pattern_deinit(struct pattern *pattern);
