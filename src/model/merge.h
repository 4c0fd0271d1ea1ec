/* Adds profiles together. */
#pragma once

#include "model/profile.h"

/* Adds `part` to `sum`, which began as a new profile and was filled by this function alone.
 *
 * Events of one name become one event, and times of different units are converted. Every run's
 * time starts at zero. Counts and durations among the facts add up; a fact that is not the same in
 * every part, or that some part did not measure, is dropped, and so are readings. Fails if the
 * weights of `part` cannot be compared with those before; after any failure `sum` is good only for
 * destroying. */
int profile_merge(struct profile *sum, const struct profile *part);
