/* Says which part of a longer run a profile is, and which stalls are marked in it. */
#pragma once

#include <jansson.h>

#include "base/screen.h"
#include "model/profile.h"

/* Prints nothing for the profile of a whole run. */
int slice_print(const struct screen *screen, const struct profile *profile);
/* Describes the first marked stall, or gives "" if there is none. */
void slice_cause(const struct profile *profile, char *text, size_t size);
/* Null for the profile of a whole run. */
json_t *slice_json(const struct profile *profile);
