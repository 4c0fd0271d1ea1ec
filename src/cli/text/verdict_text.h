/* The verdict, as text and as JSON. */
#pragma once

#include <jansson.h>

#include "base/screen.h"
#include "model/analysis/verdict.h"
#include "model/causes/run_history.h"

/* Prints nothing if there is no verdict. With `profile_path`, adds a command that shows the cause.
 */
int verdict_print(const struct screen *screen, const struct profile *profile,
                  const char *profile_path);
/* The same for a verdict that is known already. */
int verdict_print_given(const struct screen *screen, const struct verdict *verdict,
                        const struct profile *profile, const char *profile_path);
/* Adds "verdict" to a report. */
int verdict_add_json(json_t *report, struct run_history *history);
