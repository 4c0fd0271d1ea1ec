/* Matches names. A pattern is what --focus and --thread take: a substring, or an extended regular
 * expression. */
#pragma once

#include <regex.h>

#include "base/interner.h"

struct pattern {
    const char *text; /* borrowed; NULL matches everything */
    bool is_regex;
    regex_t regex;
};

/* `text` is treated as a plain substring if it is not a valid regular expression, or if one of
 * `names` contains it literally. So "operator()" and "[libc.so.6]" need no quoting. */
void pattern_init(struct pattern *pattern, const char *text, const struct interner *names);
bool pattern_matches(const struct pattern *pattern, const char *name);
void pattern_deinit(struct pattern *pattern);

bool starts_with_any(const char *text, const char *const *starts, size_t count);
