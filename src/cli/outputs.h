/* The options that shape output files. */
#pragma once

#include "cli/options.h"
#include "export/format.h"

/* Fills a struct flame_options, which starts as in EXPORT_DEFAULTS. */
extern const struct option_spec flame_option_specs[];
