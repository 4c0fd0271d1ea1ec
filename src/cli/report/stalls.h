/* The longest waits, as `ptk report --waits` and the report's JSON give them. */
#pragma once

#include <jansson.h>

#include "base/screen.h"
#include "model/causes/run_history.h"
#include "model/view/view.h"

/* Fails if the profile holds no wake-ups. */
int stalls_print(const struct screen *screen, const struct profile *profile,
                 const struct view_options *options, size_t limit);
/* Adds "longest_waits" and "wakeup_method", which are null if the profile holds no wake-ups. */
int stalls_add_json(json_t *report, struct run_history *history, const struct view_options *options,
                    size_t limit);
