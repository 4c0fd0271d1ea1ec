/* Turns the content of a chunk into rows of the profile, trusting none of it. */
#pragma once

#include "base/reader.h"
#include "export/ptk/predictor.h"
#include "export/ptk/schema.h"

/* Fails with -EBADMSG if the rows break the format's rules, and then the profile is unusable.
 * `predictor` is NULL for a file of version 1. */
int table_decode(const struct profile_table *table, struct reader content,
                 struct predictor *predictor, struct profile *profile);

/* The limits that can be judged only when every table has been read. */
int tables_check_limits(const struct profile *profile);
