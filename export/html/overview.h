/* What the page says about the run as a whole: `Overview` in overview.js. */
#pragma once

#include "base/text.h"
#include "model/profile.h"

int overview_add(json_t *about, const struct profile *profile);
