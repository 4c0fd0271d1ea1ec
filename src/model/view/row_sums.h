/* Sums up a breakdown's rows straight from the profile's stacks, for a view that has no call tree.
 * For breakdown.c only. */
#pragma once

#include "model/view/breakdown.h"

/* `label_rows` has the row of each of the view's labels, or -1 for one that is no step of a call
 * path. The cost of the samples that have no step at all is added to `stackless`. */
int row_sums_add(struct breakdown *breakdown, const int *label_rows, struct cost *stackless);
